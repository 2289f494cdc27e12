"""A tool call: one line that says what was done, and opens to show the result."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QMargins, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.agent.api import describe_call, tool_named
from ullage.domain.messages import Image, ToolCall, ToolResult
from ullage.domain.text import shorten
from ullage.ui.theme.tokens import M, S
from ullage.ui.transcript.calls import (
    KINDS,
    CallKind,
    CallState,
    first_changed_line,
    is_diff,
    output_of,
    state_of,
)
from ullage.ui.transcript.controls import Control
from ullage.ui.transcript.fold_header import FoldRow, Heading, Mark
from ullage.ui.transcript.links import FileReference
from ullage.ui.transcript.listings import DiffRow, ListingRow, MatchesRow, listing
from ullage.ui.transcript.markdown_rows import MarkdownRows
from ullage.ui.transcript.row import (
    ContextStatus,
    ItemHost,
    Markable,
    Panel,
    TranscriptRow,
    WidgetRow,
)
from ullage.ui.wording import signed_counts

_PANEL = Panel("surface", "border")
_SUBJECT_CHARS = 200
_LIVE_CHARS = 3000
_PREVIEW_LINES, _PREVIEW_WIDTH_CHARS = 5, 160


class ToolCard(Markable):
    def __init__(self, call: ToolCall, host: ItemHost) -> None:
        self._text, self._host = describe_call(call), host
        subject = shorten(self._text.subject, _SUBJECT_CHARS)
        heading = Heading(self._text.icon, self._text.verb, subject)
        self.fold = FoldRow(heading, host.unfold, self._body, M, _PANEL)
        self.fold.is_findable = not self._text.detail
        self.kind = KINDS.get(tool_named(call.name) or "", CallKind.OTHER)
        self.state = CallState.UNFINISHED
        self.is_finished = self.has_acted = False
        """`has_acted` is whether it did what its kind says. A command ran even if it failed."""
        self.icon = self._text.icon
        self.files: Sequence[str] = ()
        """The files that the call reads or edits."""
        if self.kind in (CallKind.READ, CallKind.EDIT):
            self.files = [self._text.path] if self._text.path else self._text.subject.split(", ")
        self._report = MarkdownRows(host.redraw) if self.kind is CallKind.SUB_AGENT else None
        self._marks: list[Mark] = []
        self._result: ToolResult | None = None
        self._output = ""
        self._live: ListingRow | None = None
        self._settled_rows: list[TranscriptRow] | None = None
        if self._text.path:
            self._offer_file(FileReference(self._text.path, self._text.line))

    def offer_conversation(self, open_it: Callable[[], None]) -> None:
        self.fold.offer(Control("Open the sub-agent's work", "open", open_it), "Open")

    def set_waiting(self, is_waiting: bool) -> None:
        self._show([("waiting for you", "warning") if is_waiting else ("running", "accent")])

    def set_context_status(self, context_status: ContextStatus | None) -> None:
        super().set_context_status(context_status)
        self._show(self._marks)

    def add_output(self, text: str) -> None:
        """Only the end of a running command's output is kept. Its result has more."""
        self._output += text
        if len(self._output) > _LIVE_CHARS:
            tail = self._output[-_LIVE_CHARS:]
            self._output = "…\n" + (tail.partition("\n")[2] or tail)

    def finish(self, result: ToolResult) -> None:
        self._result, self._output, self._settled_rows = result, "", None
        if self._report:
            self._report.finish(result.text)
        marks: list[Mark] = []
        if is_diff(result):
            diff = output_of(result)
            marks += signed_counts(diff.count("\n+"), diff.count("\n-"))
            if self._text.path:
                self._offer_file(FileReference(self._text.path, first_changed_line(diff)))
        self.state, self.is_finished = state_of(result), True
        self.has_acted = self.state is CallState.DONE or result.exit_code is not None
        if result.truncated:
            marks.append(("partial", "muted"))
        if self.state is CallState.FAILED:
            marks.append(
                (f"failed (exit {result.exit_code})" if result.exit_code else "failed", "danger")
            )
        elif self.state is not CallState.DONE:
            marks.append((self.state, "muted"))
        self._show(marks)

    def rows(self) -> Sequence[TranscriptRow]:
        """Return the card's rows. While the tool runs, even a closed card shows its last lines."""
        if not self._output:
            return self.fold.rows()
        text = self._output.rstrip("\n")
        if not self.fold.is_open:
            lines = text.split("\n")[-1 if self._report else -_PREVIEW_LINES :]
            text = "\n".join(line[:_PREVIEW_WIDTH_CHARS] for line in lines)
        if self._live is None:
            self._live = ListingRow("")
            self._live.panel, self._live.color = _PANEL, "muted"
            self._live.padding = QMargins(M, 0, M, S)
        if text != self._live.text:
            self._live.set_text(text)
        return [*self.fold.rows(), self._live]

    def _body(self) -> Sequence[TranscriptRow]:
        if self._settled_rows is None:
            preamble, result = listing(self._text.detail, _PANEL), self._result
            text = "Nothing yet." * (not preamble)
            if result:
                text = "" if self._report else output_of(result) or "No output."
            rows = listing(text, _PANEL, _kind_of_rows(result))
            if preamble and rows:
                rows[0].padding.setTop(0)
            image = result.image if result else None
            picture = [WidgetRow(partial(_Picture, image), 0, _PANEL)] if image else []
            self._settled_rows = [*preamble, *rows, *picture]
        return [*self._settled_rows, *(self._report.rows() if self._report else ())]

    def _offer_file(self, file: FileReference) -> None:
        self.fold.offer(Control("Open the file", "open", lambda: self._host.open_file(file)))

    def _show(self, marks: list[Mark]) -> None:
        """Only a status that the user chose is on a closed card. The margin shows the others."""
        self._marks, status = marks, self.context_status or ""
        if status in (ContextStatus.PINNED, ContextStatus.LEFT_OUT):
            marks, status = [(status, "muted"), *marks], ""
        self.fold.show(replace(self.fold.heading, marks=tuple(marks), note=status))


def _kind_of_rows(result: ToolResult | None) -> type[ListingRow]:
    if result and is_diff(result):
        return DiffRow
    return MatchesRow if result and result.name == "ripgrep" and not result.is_error else ListingRow


_MAX_HEIGHT = 320
# These are the image formats that are shown. SVG is not, since it can name other files to load.
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


class _Picture(QWidget):
    def __init__(self, image: Image) -> None:
        super().__init__()
        data = base64.b64decode(image.base64)
        self._image = QImage.fromData(data) if data.startswith(_SIGNATURES) else QImage()
        self.setAccessibleName(f"Image, {self._image.width()} by {self._image.height()}")

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._image.height(), _MAX_HEIGHT) + M)

    def paintEvent(self, event: QPaintEvent) -> None:
        room = QSize(self.width() - 2 * M, self.height() - M)
        size = self._image.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRectF(M, 0, size.width(), size.height()), self._image)
