"""What the steps of set-up have in common: a heading, a report of failure, and a way on or back."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.setup.job import BackgroundJob
from ullage.ui.theme.tokens import XS, L, M
from ullage.ui.widgets import Button, Card, Icon, Label, column, row

# Another program's last words are the ones that matter, and a whole log would bury the advice.
_DETAIL_CHARS = 300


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
        self.back, self.proceed = Button("Back"), Button(kind="primary")
        heading = column(Label(title, "title"), Label(subtitle, "muted", wrap=True), spacing=XS)
        footer = row(self.status, self.back, self.proceed)
        footer.setStretch(0, 1)
        self.setLayout(column(heading, self.body, self.notice, self.bar, footer, spacing=L))
        self.back.clicked.connect(self.retreat)
        self.job.failed.connect(self.notice.report)

    def retreat(self) -> None:
        self.job.cancel()
        self.went_back.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            focus = self.focusWidget()
            button = focus if isinstance(focus, Button) else self.proceed
            if button.isVisible():
                button.click()
        elif event.key() == Qt.Key.Key_Escape:
            self.retreat()
        else:
            super().keyPressEvent(event)


class SetupNotice(Card):
    """Says what went wrong. It is hidden while nothing has."""

    def __init__(self) -> None:
        self._message, self._detail = Label(wrap=True), Label(kind="caption", wrap=True)
        self.words = column(self._message, self._detail)
        super().__init__(
            row(column(Icon("warning", "warning"), None), self.words, spacing=M),
            kind="warning_card",
            margin=M,
        )
        for label in (self._message, self._detail):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            label.setMinimumWidth(1)  # A long path must not widen the page.
        self.hide()

    def report(self, error: UllageError) -> None:
        detail = " ".join(error.detail.split())
        self.say(error.message, "…" + detail[-_DETAIL_CHARS:] if detail[_DETAIL_CHARS:] else detail)

    def say(self, message: str, detail: str) -> None:
        self._message.setText(message)
        self._detail.setText(detail)
        self._detail.setVisible(bool(detail))
        self.show()
