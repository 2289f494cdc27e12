"""The strip in the composer that says what voice is doing, and whether the microphone is on."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from ullage.settings.programs import size_label
from ullage.ui.composer.composer import Composer
from ullage.ui.theme.tokens import XS, M, S, colors
from ullage.ui.widgets import Button, ElidedLabel, Label, column, row

if TYPE_CHECKING:
    from ullage.agent.api import Voice

_BARS, _BAR_PX, _METER_HEIGHT_PX = 7, 3, 18
_WORDS_MAX_CHARS = 240
_PROGRESS_STEPS = 1000


class LevelMeter(QWidget):
    """The microphone's last few levels, newest on the right."""

    def __init__(self) -> None:
        super().__init__()
        self._levels = deque([0.0] * _BARS, maxlen=_BARS)
        self.setAccessibleName("Microphone level")
        self.setFixedSize(_BARS * (_BAR_PX + 2), _METER_HEIGHT_PX)

    def add(self, loudness: float) -> None:
        self._levels.append(loudness)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors().accent))
            for place, level in enumerate(self._levels):
                height = max(_BAR_PX, level * self.height())
                bar = QRectF(place * (_BAR_PX + 2), (self.height() - height) / 2, _BAR_PX, height)
                painter.drawRoundedRect(bar, _BAR_PX / 2, _BAR_PX / 2)


class VoiceBar(QFrame):
    """It stands in the composer for the length of a `with` block."""

    hidden = Signal()

    def __init__(self, composer: Composer) -> None:
        super().__init__(composer)
        self.setObjectName("voice_bar")
        self._composer, self._is_asking = composer, False
        self.meter, self.title = LevelMeter(), Label(kind="strong")
        self.hint = ElidedLabel(kind="muted")
        self._words = Label(kind="muted", wrap=True)
        self._progress = QProgressBar(textVisible=False, maximum=_PROGRESS_STEPS)
        self._progress.setAccessibleName("Progress")
        self.extra, self.end = Button(), Button("Cancel")
        heading = row(self.meter, self.title, self.hint, self.extra, self.end)
        heading.setStretch(2, 1)
        self.setLayout(body := column(heading, self._words, self._progress, spacing=XS))
        body.setContentsMargins(M, S, S, S)
        for part in (self.meter, self._words, self._progress, self.extra):
            part.hide()

    def __enter__(self) -> Self:
        self._composer.body.insertWidget(0, self)
        QWidget.setTabOrder(self._composer.editor, self.extra)
        QWidget.setTabOrder(self.extra, self.end)
        self.show()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.isAncestorOf(self.window().focusWidget()):
            self._composer.setFocus()
        self.blockSignals(True)
        self.hide()
        self.deleteLater()

    def hideEvent(self, event: QHideEvent) -> None:
        self.hidden.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc declines the download, whose button has taken the keyboard from the editor."""
        if event.key() == Qt.Key.Key_Escape and self._is_asking:
            self.end.click()
        else:
            super().keyPressEvent(event)

    def say(self, title: str, hint: str = "", *, done: float | None = None) -> None:
        self.title.setText(title)
        self.hint.setText(hint)
        self._progress.setVisible(done is not None)
        self._progress.setValue(round((done or 0) * _PROGRESS_STEPS))

    def show_words(self, text: str) -> None:
        is_long = len(text) > _WORDS_MAX_CHARS
        self._words.present(f"…{text[-_WORDS_MAX_CHARS:]}" if is_long else text)

    async def unless_cancelled(self, work: Coroutine[Any, Any, object]) -> bool:
        """Do the work, and return False if the user presses Cancel first."""
        task = asyncio.create_task(work)
        connection = self.end.clicked.connect(lambda: task.cancel())
        try:
            await asyncio.wait([task])
        finally:
            self.end.clicked.disconnect(connection)
            task.cancel()
            await asyncio.wait([task])
        if not task.cancelled():
            task.result()
        return not task.cancelled()

    async def fetch_model(self, voice: "Voice") -> None:
        """If the speech model is missing, say its size, and fetch it once the user agrees."""
        if not (model := voice.missing_model):
            return
        size, fetched = size_label(model.size_bytes), voice.fetched_bytes(model)

        def show(count: int) -> None:
            sizes = f"{size_label(count)} of {size}"
            self.say(f"Downloading {model.name}", sizes, done=count / model.size_bytes)

        self.say("Voice needs a speech model")
        rest = f" {size_label(fetched)} of it is here already." if fetched else ""
        self.show_words(
            f"{model.name} is a download of {size}.{rest} "
            "With it, what you say is recognised on this computer."
        )
        await self.wait_for_press("Download")
        show(fetched)
        await voice.fetch_model(model, show)

    async def wait_for_press(self, text: str) -> None:
        self.extra.present(text)
        self.extra.show()
        self.extra.setFocus()
        agreed = asyncio.Event()
        connection = self.extra.clicked.connect(agreed.set)
        self._is_asking = True
        await agreed.wait()
        self._is_asking = False
        self.extra.clicked.disconnect(connection)
        self._composer.setFocus()
        self.extra.hide()
        self.show_words("")
