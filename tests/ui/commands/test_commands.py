"""The palette, the menus and the list of shortcuts."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.ui.driver import LEFT
from ullage import __version__
from ullage.domain.modes import Mode
from ullage.ui.actions import add_action
from ullage.ui.commands.menus import MenuBar
from ullage.ui.commands.palette import folded, match_cost


def run(app, query, keys="Ctrl+K"):
    app.press(keys)
    app.send(query)


async def from_menu(app, *path):
    await app.click("Menu")
    for text in path:
        menu = await app.until(QApplication.activePopupWidget)
        chosen = next(action for action in menu.actions() if action.text() == text)
        QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(chosen).center())
        await app.until(lambda menu=menu: QApplication.activePopupWidget() is not menu)


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("set", "Settings", "Reset"),
        ("nc", "New conversation", "Once more"),
        ("conv new", "New conversation", "Convert and renew"),
        ("sdbr", "Sidebar", "Spend and budgets or more"),
        ("CAFE", "Café menu", "The café"),
        ("登录", "登录页面", "修复登录"),
    ],
)
def test_the_closer_fit_comes_first(query, better, worse):
    assert match_cost(folded(query), folded(better)) < match_cost(folded(query), folded(worse))


@given(st.text(), st.data())
def test_any_part_of_a_name_finds_it_and_a_letter_that_it_lacks_does_not(text, data):
    name = folded(text.replace("§", ""))
    part = name[data.draw(st.slices(len(name)).filter(lambda cut: cut.step in (None, 1)))]

    assert match_cost(part, name) is not None
    assert match_cost(part + "§", name) is None


async def test_the_palette_reaches_modes_models_effort_conversations_and_settings(
    launch, provider, home
):
    provider.configure(home)
    provider.configure(home, "other")
    app = await launch()
    run(app, "mode plan")
    assert app.state.conversation.mode is Mode.PLAN
    run(app, "model oth", keys="Ctrl+Shift+P")
    await app.sees("Model: other")
    run(app, "effort")
    await app.click("Effort: Low")
    await app.sees("Model: other · Low")
    run(app, "effort high")
    await app.sees("Model: other · High")
    provider.script("Done.")
    await app.ask("Mend the <b>parser</b>")
    assert provider.requests[-1].body["reasoning_effort"] == "high"

    run(app, "new conv")
    await app.until(lambda: app.state.is_new)
    run(app, "parser")
    await app.sees("Done.")
    run(app, "dollars day")
    await app.ready("Dollars each day")


async def test_the_palette_shows_keys_moves_by_arrows_and_leaves_the_draft_alone(app):
    done = []
    for name in ("Zebra one", "Zebra two", "Zebra off"):
        action = add_action(app.window, "View", name, lambda name=name: done.append(name), "F8")
    action.setEnabled(False)
    app.type("draft")
    app.press("Home")

    run(app, "qqqq")
    assert "Nothing matches" in app.text
    app.press("Ctrl+A")
    app.type("zebra")
    assert "Zebra one F8" in app.text
    app.press("Up")
    app.press("Return")

    assert done == ["Zebra two"]
    assert app.draft == "draft"
    assert app.find("Message").hasFocus()


async def test_the_menus_edit_what_has_the_focus_and_give_help(app):
    app.type("words")
    await from_menu(app, "Edit", "Select all")
    await from_menu(app, "Edit", "Cut")
    assert (app.draft, QApplication.clipboard().text()) == ("", "words")

    await from_menu(app, "Help", "About Ullage")
    await app.sees(f"Version {__version__}")
    await app.click("Close")
    await from_menu(app, "Help", "Keyboard shortcuts")
    await app.sees("Command palette\nCtrl+K")


async def test_no_two_actions_share_their_keys(app, provider):
    provider.script("Hello.")
    await app.ask("Hi")

    keys = Counter(k.toString() for action in app.window.actions() for k in action.shortcuts())

    assert [each for each, count in keys.items() if count > 1] == []


async def test_the_menu_bar_has_the_roles_and_takes_in_later_actions(app):
    bar = MenuBar(app.window)
    later = add_action(app.window, "Conversation", "Setup of the options", print)

    def listed():
        return [action for menu in bar.actions() for action in menu.menu().actions()]

    await app.until(lambda: later in listed())
    plain = QAction.MenuRole.NoRole
    roles = {a.text(): a.menuRole().name for a in listed() if a.text() and a.menuRole() != plain}
    assert roles == {
        "Settings…": "PreferencesRole",
        "Quit": "QuitRole",
        "About Ullage": "AboutRole",
    }
