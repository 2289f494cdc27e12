"""The window follows config.toml while it runs."""

import asyncio

import pytest
from PySide6.QtCore import QObject, QTimer

from tests.fakes.provider import Raw
from ullage.settings.config_file import edit_config, load_config
from ullage.settings.schema import AppearanceTable
from ullage.ui.settings.config_sync import FileWatcher, reload_config
from ullage.ui.theme.style import apply_theme
from ullage.ui.theme.tokens import BODY_PX, FONT_SIZES_PX, colors, look, theme_colors
from ullage.ui.tray.tray import Tray
from ullage.ui.view_state import restore_look


@pytest.fixture
def usual_look(qapp):
    yield
    apply_theme(qapp, "system", BODY_PX)


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


async def test_every_way_of_saving_is_noticed(tmp_path):
    path, linked = tmp_path / "not" / "yet" / "config.toml", tmp_path / "dotfiles" / "ullage.toml"
    linked.parent.mkdir()
    linked.write_text("0")
    owner, noticed = QObject(), asyncio.Event()
    FileWatcher(owner, path).changed.connect(noticed.set)

    for step in [
        lambda: (path.parent.mkdir(parents=True), path.write_text("1")),
        lambda: path.write_text("2"),
        lambda: (path.rename(path.with_suffix(".bak")), path.write_text("3")),
        lambda: path.write_text("4"),
        path.unlink,
        lambda: path.symlink_to(linked),
        lambda: replace(linked, "5"),
        lambda: linked.write_text("6"),
        linked.unlink,
        lambda: linked.write_text("7"),
    ]:
        noticed.clear()
        step()
        await asyncio.wait_for(noticed.wait(), 10)

    assert not any(timer.isActive() for timer in owner.findChildren(QTimer))


async def test_a_broken_file_keeps_the_last_settings_and_recovers(app, home, provider, usual_look):
    good = home.config_file.read_text() + '[appearance]\ntheme = "dark"\n'
    replace(home.config_file, good)
    await app.until(lambda: colors() is theme_colors("dark"))

    replace(home.config_file, good + "font_size = 99\n")
    await app.sees(f"line {good.count(chr(10)) + 1}: appearance.font_size should be less than")
    provider.script("Still here.")
    await app.ask("Hello")
    await app.sees("Still here.")
    assert colors() is theme_colors("dark")

    replace(home.config_file, good.replace("32000", "48000") + "font_size = 16\n")
    await app.sees("/ 48,000")
    assert "font_size" not in app.text
    look.theme, look.font_px = "system", BODY_PX
    restore_look()  # As the next launch does, before it has read the file.
    assert (look.theme, look.font_px) == ("dark", 16)


async def test_the_keys_change_the_size_of_all_text_and_save_it(app, home, usual_look):
    names = ["Message", "Open folder…", "What shall we work on?", "Conversations"]
    texts = [*map(app.find, names), app.find("Message").viewport()]
    before = [each.font().pixelSize() for each in texts]

    for keys in ["Ctrl++", "Ctrl+=", "Ctrl++", "Ctrl+-"]:
        app.press(keys)

    assert all(each.font().pixelSize() > px for each, px in zip(texts, before, strict=True))
    await app.until(lambda: load_config(home.config_file).config.appearance.font_size == 15)
    app.press("Ctrl+0")
    await app.until(lambda: load_config(home.config_file).config.appearance.font_size == BODY_PX)
    assert [each.font().pixelSize() for each in texts] == before


def test_the_sizes_on_offer_are_those_that_the_file_may_hold():
    for size_px in FONT_SIZES_PX:
        AppearanceTable(font_size=size_px)
    for size_px in (FONT_SIZES_PX[0] - 1, FONT_SIZES_PX[-1] + 1):
        with pytest.raises(ValueError, match="font_size"):
            AppearanceTable(font_size=size_px)


async def test_telemetry_starts_and_stops_with_the_file(app, home, provider):
    provider.routes["/v1/metrics"] = Raw(200, b"")
    endpoint = provider.base_url.removesuffix("/v1")
    edit_config(home.config_file, {("telemetry", "otlp_endpoint"): endpoint})
    await reload_config(app.state)
    provider.script("Counted.")
    await app.ask("Hello")

    edit_config(home.config_file, {("telemetry", "otlp_endpoint"): None})

    await app.until(lambda: any(b"ullage.turn" in each.raw for each in provider.lookups))


async def test_at_rest_no_timer_runs(app):
    app.press("Ctrl+,")
    app.press("Esc")

    timers = app.window.findChildren(QTimer)
    # The tray waits for midnight, when the day's spend starts afresh.
    await app.until(lambda: all(isinstance(t.parent(), Tray) for t in timers if t.isActive()))
