"""Defines `add_action`, which puts a command in a menu and the palette, with its shortcut."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

Menu = Literal["File", "Edit", "View", "Conversation", "Help"]


def add_action(
    owner: QWidget,
    menu: Menu,
    text: str,
    act: Callable[[], object],
    keys: str | QKeySequence.StandardKey = "",
) -> QAction:
    """Offer the action for as long as `owner` lives. `owner` must be in the window already."""
    action = QAction(text, owner)
    action.setProperty("menu", menu)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: act())
    owner.window().addAction(action)
    return action
