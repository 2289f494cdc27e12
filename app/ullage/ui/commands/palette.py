"""The command palette: its sheet, its fuzzy matching, and the items that it offers."""

import unicodedata
from collections.abc import Callable, Coroutine, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.domain.effort import effort_name, offered_efforts
from ullage.ui.app_state import AppState
from ullage.ui.commands.menus import actions_by_menu, keys_of
from ullage.ui.composer.model_picker import switch_model
from ullage.ui.conversations import open_conversation
from ullage.ui.line_list import ListLine
from ullage.ui.query_sheet import QuerySheet
from ullage.ui.settings.config_sync import save
from ullage.ui.tasks import TaskRunner
from ullage.ui.wording import project_name
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from ullage.agent.api import Agent, Conversation

# No one scrolls past this many results, when another letter would narrow them.
_MAX_RESULTS = 60
_QUERY_CHARS = 200


@record
class PaletteItem:
    text: str
    icon: str
    act: Callable[[], object]
    note: str = ""


def palette_items(window: QWidget, state: AppState) -> Iterator[PaletteItem]:
    actions = [action for listed in actions_by_menu(window).values() for action in listed]
    # Cut, Paste and the like are seldom looked for here.
    actions.sort(key=lambda action: action.shortcutContext() is Qt.ShortcutContext.WidgetShortcut)
    for action in filter(QAction.isEnabled, actions):
        yield PaletteItem(action.text(), "chevron-right", action.trigger, keys_of(action))
    if state.agent and state.conversation:
        yield from _for_conversation(window, state, state.agent, state.conversation)
    if state.agent:
        yield from _settings(state, state.agent)
    for each in state.summaries:
        act = partial(_spawn, state.tasks, open_conversation, state, each.id)
        yield PaletteItem(each.title, "conversation", act, project_name(each.workspace))


def _for_conversation(
    window: QWidget, state: AppState, agent: "Agent", front: "Conversation"
) -> Iterator[PaletteItem]:
    from ullage.ui.settings.descriptions import MODE_NAMES

    for mode, name in MODE_NAMES.items():
        act = partial(front.set_mode, mode)
        yield _option(f"Mode: {name}", "shield", act, is_current=mode is front.mode)
    chosen = front.choice.chosen
    if (info := agent.catalog.describe(chosen.model)) and (
        efforts := offered_efforts(info.reasoning)
    ):
        for effort in (None, *efforts):
            act = partial(_spawn, state.tasks, front.set_effort, effort)
            text = f"Reasoning effort: {effort_name(effort)}"
            yield _option(text, "spark", act, is_current=effort == chosen.effort)
    for model in agent.catalog.models():
        act = partial(switch_model, window, state, model.id)
        yield _option(f"Model: {model.name}", "spark", act, is_current=model.id == chosen.model)


def _settings(state: AppState, agent: "Agent") -> Iterator[PaletteItem]:
    from ullage.ui.settings.descriptions import THEMES
    from ullage.ui.settings.form import Setting
    from ullage.ui.settings.page import SECTIONS

    for theme, name in THEMES.items():
        act = partial(_spawn, state.tasks, save, state, {("appearance", "theme"): theme})
        is_current = theme == agent.config.appearance.theme
        yield _option(f"Theme: {name}", "computer", act, is_current=is_current)
    for name, section in SECTIONS.items():
        go = partial(state.page_wanted.emit, f"settings/{name}")
        yield PaletteItem(f"Settings: {name}", section.icon, go)
        for rows in section.groups.values():
            titles = (each.title for each in rows if isinstance(each, Setting))
            yield from (
                PaletteItem(f"Settings: {title}", section.icon, go, name) for title in titles
            )


def _option(text: str, icon: str, act: Callable[[], object], *, is_current: bool) -> PaletteItem:
    return PaletteItem(text, "check" if is_current else icon, act, "current" * is_current)


def _spawn(
    tasks: TaskRunner, work: Callable[..., Coroutine[Any, Any, object]], *arguments: Any
) -> None:
    tasks.spawn(work(*arguments))


class Palette(QuerySheet):
    def __init__(self, window: QWidget, items: Iterable[PaletteItem]) -> None:
        super().__init__(window, QLineEdit(maxLength=_QUERY_CHARS), "Commands")
        self._items = [(folded(item.text), item) for item in items]
        self._shown: list[PaletteItem] = []
        self.query.setPlaceholderText("Search commands, conversations, models and settings")
        self.query.setAccessibleName("Search commands")
        self.query.textChanged.connect(self._filter)
        self._filter("")

    def take(self, index: int) -> None:
        self._shown[index].act()

    def _filter(self, text: str) -> None:
        query = folded(text)
        costs = ((match_cost(query, name), item) for name, item in self._items)
        fitting = sorted(((c, item) for c, item in costs if c is not None), key=lambda it: it[0])
        self._shown = [item for _, item in fitting[:_MAX_RESULTS]]
        lines = [ListLine(key=o.text, text=o.text, icon=o.icon, note=o.note) for o in self._shown]
        self.list_lines(lines, "" if lines else "Nothing matches. Try fewer letters.")


def folded(text: str) -> str:
    """Remove case and accents from `text`."""
    parts = unicodedata.normalize("NFKD", text.casefold())
    return parts if parts.isascii() else "".join(c for c in parts if not unicodedata.combining(c))


def match_cost(query: str, name: str) -> int | None:
    """Score `folded` texts: less is better, and None is no match. Words may come in any order."""
    total = 0
    for word in query.split():
        if (cost := _word_cost(word, name)) is None:
            return None
        total += cost
    return total


def _word_cost(word: str, name: str) -> int | None:
    if name.startswith(word):
        return 0
    if f" {word}" in name:
        return 1
    if word in "".join(each[0] for each in name.split()):
        return 2
    if word in name:
        return 3
    # Letters may be left out, but the first starts a word, or nearly anything would fit.
    if (start := f" {name}".find(f" {word[0]}")) < 0:
        return None
    at = start
    for letter in word[1:]:
        if (at := name.find(letter, at + 1)) < 0:
            return None
    return 4 + at - start
