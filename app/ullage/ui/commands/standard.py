"""The actions that belong to the window as a whole."""

import sys
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from ullage.ui.actions import add_action
from ullage.ui.banners import open_config
from ullage.ui.commands.menus import MenuBar, MenuButton, keys_of, set_group
from ullage.ui.help.menu import show_about, show_shortcuts
from ullage.ui.settings.config_sync import Appearance
from ullage.ui.widgets import icon_button
from ullage.ui.window import MainWindow

_Keys, _Role = QKeySequence.StandardKey, QAction.MenuRole
_FULL_SCREEN = "Ctrl+Meta+F" if sys.platform == "darwin" else "F11"
_EDITS = {
    "Undo typing": _Keys.Undo,
    "Redo typing": _Keys.Redo,
    "Cut": _Keys.Cut,
    "Copy": _Keys.Copy,
    "Paste": _Keys.Paste,
    "Select all": _Keys.SelectAll,
}


def add_standard_actions(window: MainWindow, appearance: Appearance) -> None:
    state, add = window.state, partial(add_action, window)

    def palette() -> None:
        from ullage.ui.commands.palette import Palette, palette_items

        Palette(window, palette_items(window, state))

    settings = add("File", "Settings…", lambda: state.page_wanted.emit("settings"), "Ctrl+,")
    set_group(
        1, settings, add("File", "Open config.toml", lambda: state.tasks.spawn(open_config(state)))
    )
    set_group(2, quit_action := add("File", "Quit", window.quit_wanted.emit, "Ctrl+Q"))
    for text, keys in _EDITS.items():
        set_group(-1, edit := add("Edit", text, partial(_send_shortcut, window, keys), keys))
        edit.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)  # Widgets take these themselves.
    sidebar = add("View", "Show or hide the sidebar", window.frame.toggle_sidebar, "Ctrl+B")
    set_group(
        -1,
        sidebar,
        _add_shortcut("Ctrl+Shift+P", add("View", "Command palette…", palette, "Ctrl+K")),
    )
    set_group(
        1,
        _add_shortcut("Ctrl+=", add("View", "Larger text", lambda: appearance.zoom(1), "Ctrl++")),
        add("View", "Smaller text", lambda: appearance.zoom(-1), "Ctrl+-"),
        add("View", "Usual text size", lambda: appearance.zoom(0), "Ctrl+0"),
    )
    set_group(2, add("View", "Full screen", partial(_toggle_full_screen, window), _FULL_SCREEN))
    set_group(
        1, add("Conversation", "Reasoning effort…", lambda: state.picker_wanted.emit("effort"))
    )
    set_group(-1, add("Help", "Keyboard shortcuts", lambda: show_shortcuts(window), "Ctrl+/"))
    set_group(1, about := add("Help", "About Ullage", lambda: show_about(window)))
    settings.setMenuRole(_Role.PreferencesRole)
    quit_action.setMenuRole(_Role.QuitRole)
    about.setMenuRole(_Role.AboutRole)
    _add_menus(window)
    tip = f"{sidebar.text()} ({keys_of(sidebar)})"
    window.corner.addWidget(icon_button("sidebar", sidebar.text(), sidebar.trigger, tip))


def _add_menus(window: MainWindow) -> None:
    if sys.platform == "darwin" or not window.is_first:
        add_action(window, "File", "Close window", window.press_close_button, "Ctrl+W")
    if sys.platform == "darwin":
        MenuBar(window)
        set_group(2, add_action(window, "View", "Minimise", window.showMinimized, "Ctrl+M"))
    else:
        window.corner.addWidget(button := MenuButton())
        QShortcut(QKeySequence("F10"), window, button.open)


def _add_shortcut(keys: str, action: QAction) -> QAction:
    action.setShortcuts([action.shortcut(), QKeySequence(keys)])
    return action


def _send_shortcut(window: QWidget, keys: QKeySequence.StandardKey) -> None:
    """Send the shortcut to the focused widget, which knows what it means there."""
    if (target := window.focusWidget()) and target is not window:
        combination = QKeySequence(keys)[0]  # type: ignore[index]
        event = QKeyEvent(QEvent.Type.KeyPress, combination.key(), combination.keyboardModifiers())
        QCoreApplication.sendEvent(target, event)


def _toggle_full_screen(window: QWidget) -> None:
    window.setWindowState(window.windowState() ^ Qt.WindowState.WindowFullScreen)
