"""Puts the text of rows on the clipboard."""

import time
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QGuiApplication

from ullage.ui.theme.tokens import XS
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.transcript.text_row import TextRow

Range = tuple[TranscriptRow, int, int]
"""A row, and two positions in its text."""

_SLICE_S = 0.015


def copied(ranges: Iterable[Range]) -> Iterator[str]:
    """Their text as it reads, a row at a time."""
    runs_on = True
    for row, start, end in ranges:
        if isinstance(row, TextRow):
            yield ("" if runs_on else "\n\n" if row.gap > XS else "\n") + row.copy(start, end)
            runs_on = row.runs_on


class ClipboardFiller(QObject):
    """Megabytes of Markdown take seconds to turn into text, so the window runs between slices."""

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self._rest: Iterator[str] = iter(())
        self._gathered: list[str] = []

    def fill(self, parts: Iterator[str]) -> None:
        self._rest, self._gathered = parts, []
        self._gather()

    def _gather(self) -> None:
        until_s = time.monotonic() + _SLICE_S
        for part in self._rest:
            self._gathered.append(part)
            if time.monotonic() > until_s:
                QTimer.singleShot(0, self, self._gather)
                return
        text, self._gathered = "".join(self._gathered), []
        if text:
            QGuiApplication.clipboard().setText(text)
