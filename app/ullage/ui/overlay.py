"""Popovers and sheets, and the Tab order that they share with the window.

Overlays lie inside the window, so they look the same on every desktop.
"""

from collections.abc import Callable, Iterator
from functools import cmp_to_key

from PySide6.QtCore import QEvent, QObject, QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import CARD_RADIUS, XL, XS, M, S, scaled
from ullage.ui.widgets import ENTER_KEYS, Button, Card, Label, Part, add_parts, height_at, row


class Overlay(QWidget):
    """A card over the whole window, which Esc or a click beside it closes."""

    def __init__(self, owner: QWidget, width: int, margin: int) -> None:
        window = owner.window()
        super().__init__(window)
        self._width = width
        self._former_focus: QWidget | None = window.focusWidget()
        if self._former_focus:  # A row of the transcript may scroll away meanwhile.
            self._former_focus.destroyed.connect(self._forget_focus)
        self.card = Card(kind="raised", margin=margin)
        self.card.setParent(self)
        window.installEventFilter(self)
        self.card.installEventFilter(self)

    def present(self, *parts: Part, focus: QWidget) -> None:
        add_parts(self.card.body, parts)
        self.show()
        self._place()
        focus.setFocus()

    def dismiss(self) -> None:
        (self._former_focus or self.window()).setFocus()
        self.hide()
        self.deleteLater()

    def origin(self) -> QPoint:
        """Return the position of the card's top left corner."""
        raise NotImplementedError

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        resized = event.type() is QEvent.Type.Resize and watched is not self.card
        if resized or event.type() is QEvent.Type.LayoutRequest:
            self._place()
        return False

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.ShortcutOverride:  # The window's shortcuts are off.
            event.accept()
            return True
        return super().event(event)

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        move_focus(self, forward=forward)
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in ENTER_KEYS and not event.isAutoRepeat()
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif is_enter and isinstance(focused := self.focusWidget(), Button):
            focused.click()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.card.geometry().contains(event.position().toPoint()):
            self.dismiss()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(0, 0, 0, 3))
            for spread in range(M):
                shadow = QRectF(self.card.geometry()).adjusted(-spread, -spread, spread, spread)
                radius = CARD_RADIUS + spread
                painter.drawRoundedRect(shadow.translated(0, XS), radius, radius)

    def _forget_focus(self) -> None:
        self._former_focus = None

    def _place(self) -> None:
        self.setGeometry(self.window().rect())
        card = self.card
        width = min(scaled(self._width), self.width() - 2 * XL)
        card.resize(width, min(height_at(card, width), self.height() - 2 * XL))
        card.move(self.origin())
        self.update()


class Popover(Overlay):
    """An overlay that opens above the widget that it belongs to."""

    def __init__(self, anchor: QWidget, width: int, margin: int = S) -> None:
        self._anchor = anchor
        super().__init__(anchor, width, margin)

    def origin(self) -> QPoint:
        corner = self._anchor.mapTo(self.window(), QPoint())
        left = min(corner.x(), self.width() - self.card.width() - XL)
        return QPoint(left, max(S, corner.y() - self.card.height() - S))


class Sheet(Overlay):
    """A question in the middle of the dimmed window."""

    def __init__(self, owner: QWidget, width: int = 520) -> None:
        super().__init__(owner, width, XL)
        self.card.body.setSpacing(M)

    def button_row(self, accept: Button) -> Part:
        """Make the sheet's last row: Cancel, which dismisses it, and then `accept`."""
        return row(None, Button("Cancel", on_click=self.dismiss), accept)

    def origin(self) -> QPoint:
        return self.rect().center() - self.card.rect().center()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(0, 0, 0, 90))
        super().paintEvent(event)


class FormSheet(Sheet):
    """A sheet with fields to fill in."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Ignore a click beside the sheet, which would otherwise throw an edit away."""


def confirm(
    owner: QWidget, question: str, about: str, verb: str, act: Callable[[], object]
) -> Sheet:
    """Ask before something that can't be undone."""
    sheet = Sheet(owner, 440)
    cancel = Button("Cancel", on_click=sheet.dismiss)
    go_on = Button(verb, "destructive", on_click=sheet.dismiss)
    go_on.clicked.connect(lambda: act())
    words = Label(question, "heading", wrap=True), Label(about, "muted", wrap=True)
    sheet.present(*words, row(None, cancel, go_on), focus=cancel)
    return sheet


def is_covered(window: QWidget) -> bool:
    return any(overlay.isVisible() for overlay in window.findChildren(Overlay))


def move_focus(within: QWidget, *, forward: bool) -> None:
    """Move the focus in reading order, wrapping round. Qt's own order is that of construction."""
    widgets = list(_in_reading_order(within))[:: 1 if forward else -1]
    focused = within.window().focusWidget()
    start = widgets.index(focused) + 1 if focused in widgets else 0
    if target := next(filter(_takes_tab, widgets[start:] + widgets[:start]), None):
        reasons = Qt.FocusReason
        target.setFocus(reasons.TabFocusReason if forward else reasons.BacktabFocusReason)


def _takes_tab(widget: QWidget) -> bool:
    wants_it = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    return bool(wants_it) and widget.isEnabled() and widget.focusProxy() is None


def _in_reading_order(widget: QWidget) -> Iterator[QWidget]:
    yield widget
    children = (each for each in widget.children() if isinstance(each, QWidget))
    shown = [child for child in children if child.isVisible() and not child.isWindow()]
    for child in sorted(shown, key=cmp_to_key(_compare_places)):
        yield from _in_reading_order(child)


def _compare_places(one: QWidget, other: QWidget) -> int:
    a, b = one.geometry(), other.geometry()
    share_a_line = a.top() <= b.bottom() and b.top() <= a.bottom()
    return a.left() - b.left() if share_a_line else a.top() - b.top()
