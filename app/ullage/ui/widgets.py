"""The small widgets, layouts and painting functions that every feature is built from."""

from collections.abc import Callable, Iterable
from typing import Literal

from PySide6.QtCore import QEvent, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ullage.ui.theme.icons import ICON_PX, icon, paint_icon
from ullage.ui.theme.tokens import L, S, colors

LabelKind = Literal[
    "body", "title", "heading", "strong", "muted", "caption", "warning", "danger", "keys"
]
ButtonKind = Literal["normal", "primary", "quiet", "nav", "danger", "destructive"]
CardKind = Literal["card", "raised", "warning_card"]
Part = QWidget | QLayout | None
"""A part is one item of a row or a column. None is empty space that stretches."""

ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class Label(QLabel):
    """A label whose text is never read as markup, whoever wrote it."""

    def __init__(self, text: str = "", kind: LabelKind = "body", *, wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setWordWrap(wrap)
        self.setText(text)

    def present(self, text: str) -> None:
        """Show `text`, or hide the label if it is empty."""
        self.setText(text)
        self.setVisible(bool(text))


class ErrorLabel(Label):
    """A form's error message, which is hidden until `present` is given one."""

    def __init__(self) -> None:
        super().__init__(kind="danger", wrap=True)
        self.hide()


class ElidedLabel(Label):
    """One line that ends in an ellipsis where there is no room for it."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        color = self.palette().windowText().color().name()
        with QPainter(self) as painter:
            write_line(painter, self.rect(), self.text(), color)


class Button(QPushButton):
    """A button whose text is shown as written, and whose icon follows the theme."""

    def __init__(
        self,
        text: str = "",
        kind: ButtonKind = "normal",
        *,
        icon: str = "",
        on_click: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        self.setProperty("kind", kind)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        # A click leaves the caret where it was, so the next key can't press the button again.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoDefault(False)
        self.present(text, icon)
        if on_click:
            self.clicked.connect(on_click)

    def present(self, text: str, icon: str = "") -> None:
        self._icon = icon
        gap = " " if icon and text else ""
        self.setText(gap + text.replace("&", "&&"))
        self.setAccessibleName(text)
        self._tint()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.EnabledChange):
            self._tint()
        super().changeEvent(event)

    def _tint(self) -> None:
        if self._icon:
            is_primary = self.property("kind") == "primary" and self.isEnabled()
            self.setIcon(icon(self._icon, colors().on_accent if is_primary else colors().muted))


class Icon(QWidget):
    """An icon on its own, in the theme's colour of that name."""

    def __init__(self, name: str, color: str = "muted", size_px: int = ICON_PX) -> None:
        super().__init__()
        self._name, self._color = name, color
        self.setFixedSize(QSize(size_px, size_px))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self._name, getattr(colors(), self._color), QRectF(self.rect()))


class Card(QFrame):
    """A rounded panel. Its parts are stacked in `body`."""

    def __init__(self, *parts: Part, kind: CardKind = "card", margin: int = L) -> None:
        super().__init__()
        self.setProperty("kind", kind)
        self.body = column(*parts, margin=margin)
        self.setLayout(self.body)


def icon_button(
    icon: str, name: str, on_click: Callable[[], object] | None = None, tip: str = ""
) -> Button:
    """Make a button that shows only an icon. `name` is for screen readers, and the default tip."""
    button = Button(kind="quiet", icon=icon, on_click=on_click)
    button.setAccessibleName(name)
    button.setToolTip(tip or name)
    return button


def popup_menu(owner: QWidget) -> QMenu:
    """Make a menu that is deleted once it has been shown and closed."""
    menu = QMenu(owner)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def row(*parts: Part, spacing: int = S, margin: int = 0) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, spacing, margin)


def column(*parts: Part, spacing: int = S, margin: int = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, spacing, margin)


def centred(widget: QWidget, margin: int = 0) -> QBoxLayout:
    """Make a row in which `widget` grows to its maximum width, and then stays in the middle."""
    layout = row(None, widget, None, spacing=0, margin=margin)
    layout.setStretch(1, 1)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def height_at(widget: QWidget, width: int) -> int:
    """Return the height that the widget needs at this width, whether or not it wraps."""
    wraps = widget.hasHeightForWidth()
    return widget.heightForWidth(width) if wraps else widget.sizeHint().height()


def utf16_length(text: str) -> int:
    """Return the length of `text` as Qt counts it, to which an emoji is two characters."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def keys_label(keys: str | QKeySequence) -> str:
    """Write a shortcut as this system does, such as with ⌘ on macOS."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def plain_tip(text: str) -> str:
    """Escape `text` for a tool tip, since Qt has no plain-text mode for those."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;")
    return f'<p style="white-space: pre-wrap">{escaped}</p>' if text else ""


def write_line(
    painter: QPainter, free: QRect, text: str, color: str, *, at_end: bool = False
) -> None:
    """Paint as much of `text` as fits at one end of `free`, and take that room out of `free`."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, free.width() + 1)
    side = Qt.AlignmentFlag.AlignRight if at_end else Qt.AlignmentFlag.AlignLeft
    painter.setPen(QColor(color))
    painter.drawText(free, side | Qt.AlignmentFlag.AlignVCenter, text)
    used = metrics.horizontalAdvance(text) + S
    free.adjust(0 if at_end else used, 0, -used if at_end else 0, 0)


def add_parts(layout: QBoxLayout, parts: Iterable[Part]) -> None:
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)


def refill(layout: QBoxLayout, widgets: Iterable[QWidget]) -> None:
    """Replace the layout's widgets with `widgets`."""
    while item := layout.takeAt(0):
        if old := item.widget():
            old.hide()
            old.deleteLater()
    for widget in widgets:
        layout.addWidget(widget)
        widget.show()  # Left to Qt, it would come a frame later, and the page would jump.


def _fill(layout: QBoxLayout, parts: Iterable[Part], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    add_parts(layout, parts)
    return layout
