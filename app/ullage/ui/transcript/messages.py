"""The transcript's items for the user's messages and the model's replies."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QMargins
from PySide6.QtGui import QFontMetrics, QGuiApplication
from PySide6.QtWidgets import QWidget

from ullage.domain.messages import AssistantMessage, Attachment, UserMessage
from ullage.ui.chips import Chips
from ullage.ui.theme.tokens import XS, L, M, S
from ullage.ui.transcript.controls import Control, ControlsRow
from ullage.ui.transcript.fold_header import FoldRow, Heading
from ullage.ui.transcript.markdown_rows import MarkdownRows
from ullage.ui.transcript.pieces import pieces
from ullage.ui.transcript.row import (
    ContextStatus,
    ItemHost,
    Markable,
    Panel,
    TranscriptRow,
    WidgetRow,
)
from ullage.ui.transcript.text_row import TextRow
from ullage.ui.widgets import Label, holder, row


class _BubbleRow(TextRow):
    panel = Panel("hover", "hover", radius=L)
    is_one_piece = False

    def left(self, column_width: int) -> int:
        widest = column_width // 6
        if not self.is_one_piece:
            return widest
        text_width = QFontMetrics(self.font()).size(0, self.text.expandtabs(4)).width()
        return max(widest, column_width - text_width - 2 * L - 2)


class UserMessageItem(Markable):
    """The user's message, exactly as it was typed."""

    def __init__(self, message: UserMessage, controls: Sequence[Control]) -> None:
        text = message.text
        self.controls = [*controls, _copy_control("Copy the message", text)] if text else controls
        self._under = ControlsRow(self.controls)
        parts = pieces(text)
        self._rows: list[TranscriptRow] = []
        if message.attachments:
            self._rows.append(WidgetRow(partial(_chips, message.attachments), L))
        for index, part in enumerate(parts):
            last = index == len(parts) - 1
            bubble = _BubbleRow(part, last=last)
            bubble.gap = 0 if index else XS if message.attachments else L
            bubble.is_one_piece = len(parts) == 1
            bubble.padding = QMargins(L, 0 if index else M, L, S - 1 if last else 0)
            self._rows.append(bubble)
        self._rows.append(self._under)

    def light(self, *, is_lit: bool) -> None:
        self._under.is_lit, self._under.stale = is_lit, True

    def set_context_status(self, context_status: ContextStatus | None) -> None:
        super().set_context_status(context_status)
        self._under.caption, self._under.stale = context_status or "", True

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows


class ReasoningItem(Markable):
    """The model's reasoning, folded away."""

    def __init__(self, host: ItemHost) -> None:
        self.text = MarkdownRows(host.redraw, color="muted")
        self.fold = FoldRow(Heading("spark", "Reasoning"), host.unfold, self.text.rows, M)

    def rows(self) -> Sequence[TranscriptRow]:
        return self.fold.rows()


class AssistantMessageItem(Markable):
    """The model's words, with any reasoning as an item of its own. Both may still be streaming."""

    def __init__(self, host: ItemHost) -> None:
        self._host = host
        self.answer = MarkdownRows(host.redraw)
        self.reasoning: ReasoningItem | None = None
        self.has_calls = False
        self.controls: Sequence[Control] = ()
        self._caption: Sequence[TranscriptRow] = ()

    def add_reasoning(self, text: str) -> None:
        self.reasoning = self.reasoning or ReasoningItem(self._host)
        self.reasoning.text.add(text)

    def finish(self, message: AssistantMessage, fork: Control) -> None:
        self.answer.finish(message.text)
        self.has_calls = bool(message.tool_calls)
        if message.reasoning.strip():
            self.reasoning = self.reasoning or ReasoningItem(self._host)
            self.reasoning.text.finish(message.reasoning)
        else:
            self.reasoning = None
        self.controls = [fork, _copy_control("Copy the reply as Markdown", message.text)]

    def set_context_status(self, context_status: ContextStatus | None) -> None:
        """Caption only pinned and left-out replies. A summary covers too many to caption each."""
        super().set_context_status(context_status)
        if self.reasoning:
            self.reasoning.set_context_status(context_status)
        is_marked = context_status in (ContextStatus.PINNED, ContextStatus.LEFT_OUT)
        self._caption = [WidgetRow(partial(Label, str(context_status), "caption"), XS)] * is_marked

    def rows(self) -> Sequence[TranscriptRow]:
        return [*self.answer.rows(), *self._caption]


def _copy_control(name: str, text: str) -> Control:
    return Control(name, "copy", lambda: QGuiApplication.clipboard().setText(text))


def _chips(attachments: Sequence[Attachment]) -> QWidget:
    chips = Chips()
    chips.present(attachments)
    return holder(row(None, chips))
