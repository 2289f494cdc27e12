"""A row that is pressed, or ticked, as a whole."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from ullage.ui.theme.tokens import CARD_RADIUS, L, M, colors
from ullage.ui.widgets import ElidedLabel, Icon, Label, column, row

_ICON_PX = 20


class OptionRow(QAbstractButton):
    """An option that is `checkable` is one of a set; any other leads on to a new step."""

    def __init__(self, icon: str, title: str, caption: str, *, checkable: bool = False) -> None:
        super().__init__()
        self._title, self._caption = ElidedLabel(kind="strong"), ElidedLabel(kind="caption")
        self.aside = Label(kind="muted")
        for label in (self._title, self._caption):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        end = Icon("check", "accent") if checkable else Icon("chevron-right", "faint")
        words = column(self._title, self._caption, spacing=0)
        self._row = row(Icon(icon, size_px=_ICON_PX), words, self.aside, end, spacing=M)
        self._row.setStretch(1, 1)
        self._row.setContentsMargins(L, M - 2, M, M - 2)
        self.setLayout(self._row)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCheckable(checkable)
        self.setAutoExclusive(checkable)
        self.describe(title, caption)
        if checkable:
            policy = end.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            end.setSizePolicy(policy)
            end.hide()
            self.toggled.connect(end.setVisible)

    def describe(self, title: str, caption: str) -> None:
        self._title.setText(title)
        self._caption.setText(caption)
        self.setAccessibleName(title)
        self.setAccessibleDescription(caption)

    def sizeHint(self) -> QSize:
        return self._row.sizeHint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not self.isChecked():
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colors()
        fill = theme.hover if self.underMouse() and self.isEnabled() else theme.surface
        fill = theme.accent_soft if self.isChecked() else theme.pressed if self.isDown() else fill
        # As on the web, focus shows only to those who are using the keyboard.
        by_keys = self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
        focused = self.hasFocus() and by_keys
        edge = QColor(theme.accent if focused or self.isChecked() else theme.border)
        width_px = 2 if focused else 1
        inset = width_px / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(edge, width_px))
            painter.setBrush(QColor(fill))
            frame = QRectF(self.rect()).adjusted(inset, inset, -inset, -inset)
            painter.drawRoundedRect(frame, CARD_RADIUS, CARD_RADIUS)
