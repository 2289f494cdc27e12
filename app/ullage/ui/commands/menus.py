"""The menus, made from the window's actions: a menu bar on macOS, and a button elsewhere."""

from itertools import groupby
from typing import get_args

from PySide6.QtCore import QEvent, QObject, QPoint, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from ullage.ui.actions import Menu
from ullage.ui.widgets import Button, keys_label

_Role = QAction.MenuRole


def actions_by_menu(window: QWidget) -> dict[str, list[QAction]]:
    offered = [action for action in window.actions() if action.isVisible()]
    offered.sort(key=_place_of)
    return {name: [a for a in offered if a.property("menu") == name] for name in get_args(Menu)}


def set_group(place: int, *actions: QAction) -> None:
    """Group the actions in their menu: above the features' own if `place` < 0, or else below."""
    for action in actions:
        action.setProperty("place", place)


def _place_of(action: QAction) -> int:
    return action.property("place") or 0


def keys_of(action: QAction) -> str:
    return keys_label(action.shortcut())


def _fill(menus: dict[str, QMenu], window: QWidget) -> None:
    for name, actions in actions_by_menu(window).items():
        menu = menus[name]
        menu.clear()
        menu.menuAction().setVisible(bool(actions))
        for action in actions:
            if action.menuRole() is _Role.TextHeuristicRole:
                action.setMenuRole(_Role.NoRole)  # macOS would guess one from its words.
        for _, alike in groupby(actions, _place_of):
            if not menu.isEmpty():
                menu.addSeparator()
            menu.addActions(list(alike))


class MenuButton(Button):
    def __init__(self) -> None:
        super().__init__(kind="quiet", icon="menu", on_click=self.open)
        self.setAccessibleName("Menu")
        self.setToolTip("Menu (F10)")

    def open(self) -> None:
        window = self.window()
        top = QMenu(window)
        top.aboutToHide.connect(top.deleteLater)
        _fill({name: top.addMenu(name) for name in get_args(Menu)}, window)
        top.popup(self.mapToGlobal(QPoint(0, self.height())))


class MenuBar(QMenuBar):
    """The macOS menu bar. macOS moves its actions that have a role to the app's menu."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._menus = {name: self.addMenu(name) for name in get_args(Menu)}
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(lambda: _fill(self._menus, window))
        self._soon.start()
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.ActionAdded, QEvent.Type.ActionRemoved):
            self._soon.start()
        return super().eventFilter(watched, event)
