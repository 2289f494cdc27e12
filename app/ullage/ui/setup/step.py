"""The base class of the set-up steps, and the widgets that they share."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QProgressBar, QSizePolicy, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.background_job import BackgroundJob
from ullage.ui.theme.tokens import CARD_RADIUS, XS, L, M, colors
from ullage.ui.widgets import ENTER_KEYS, Button, Card, ElidedLabel, Icon, Label, column, row

# Only the end of another program's output is shown, since a whole log would bury the advice.
_DETAIL_CHARS = 300
_ICON_PX = 20


class SetupStep(QWidget):
    """A subclass puts its parts in `body`, and does its work through `job`."""

    saved = Signal(str)
    went_back = Signal()

    def __init__(self, title: str, subtitle: str) -> None:
        super().__init__()
        self.job = BackgroundJob(self)
        self.body = column(spacing=M)
        self.notice = SetupNotice()
        self.status = Label(kind="muted", wrap=True)
        self.bar = QProgressBar(textVisible=False, maximum=0)
        self.bar.setAccessibleName("Progress")
        self.bar.hide()
        self.back, self.proceed = Button("Back", on_click=self.go_back), Button(kind="primary")
        heading = column(Label(title, "title"), Label(subtitle, "muted", wrap=True), spacing=XS)
        footer = row(self.status, self.back, self.proceed)
        footer.setStretch(0, 1)
        self.setLayout(column(heading, self.body, self.notice, self.bar, footer, spacing=L))
        self.job.failed.connect(self.notice.report)

    def go_back(self) -> None:
        self.job.cancel()
        self.went_back.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            focus = self.focusWidget()
            button = focus if isinstance(focus, Button) else self.proceed
            if button.isVisible():
                button.click()
        elif event.key() == Qt.Key.Key_Escape:
            self.go_back()
        else:
            super().keyPressEvent(event)


class SetupNotice(Card):
    """Says what went wrong. It is hidden while nothing has."""

    def __init__(self) -> None:
        self._message, self._detail = Label(wrap=True), Label(kind="caption", wrap=True)
        self.words = column(self._message, self._detail)
        parts = row(column(Icon("warning", "warning"), None), self.words, spacing=M)
        super().__init__(parts, kind="warning_card", margin=M)
        for label in (self._message, self._detail):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            label.setMinimumWidth(1)  # A long path must not widen the page.
        self.hide()

    def report(self, error: UllageError) -> None:
        detail = " ".join(error.detail.split())
        self.say(error.message, "…" + detail[-_DETAIL_CHARS:] if detail[_DETAIL_CHARS:] else detail)

    def say(self, message: str, detail: str) -> None:
        self._message.setText(message)
        self._detail.present(detail)
        self.show()


class LabelledField(QWidget):
    def __init__(self, name: str, entry: QWidget) -> None:
        super().__init__()
        self._entry, self._name = entry, Label(kind="strong")
        self._hint = Label(kind="caption", wrap=True)
        self._hint.hide()
        self.setLayout(column(self._name, entry, self._hint, spacing=XS))
        self.rename(name)

    def rename(self, name: str) -> None:
        self._name.setText(name)
        self._entry.setAccessibleName(name)

    def hint(self, text: str) -> None:
        self._hint.present(text)


class OptionRow(QAbstractButton):
    """A row that is pressed as a whole. If `checkable` it is a choice, or else it opens a step."""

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
        if event.key() in ENTER_KEYS and not self.isChecked():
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
