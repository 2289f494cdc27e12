"""The notes under the editor: steering messages, a cold cache's cost and the draft's tokens."""

import asyncio
import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer, DraftContent
from ullage.ui.theme.tokens import XS, S
from ullage.ui.widgets import ElidedLabel, Icon, Label, column, holder, plain_tip, refill, row
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.context.token_features import TokenFeatures

_SHOWN_MESSAGES = 3
_MAX_DELAY_S = 86_400
_DEBOUNCE_MS = 80
_ADVICE = "Shorten the message, remove an attachment, or choose a model with a larger window."


class SendNotes(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._shown: tuple[list[str], str] = [], ""
        self._column = column(spacing=XS)
        self._column.setContentsMargins(S, 0, S, 0)
        self.setLayout(self._column)
        self._expiry = QTimer(self, singleShot=True)
        self._expiry.timeout.connect(self._refresh)
        signals = state.queue_changed, state.status_changed, state.model_changed
        state.watch(self._refresh, *signals, state.occupancy_changed, state.spent)
        self.hide()

    def _refresh(self) -> None:
        conversation = self._state.conversation
        waiting = conversation.queue.steering if conversation else ()
        notes = [message.gist for message in waiting], self._cold_cache_note()
        if notes != self._shown:
            steering, cold = self._shown = notes
            lines = [_steering_line(text) for text in steering[-_SHOWN_MESSAGES:]]
            if cold:
                lines.append(_line(Icon("clock", "warning"), Label(cold, "caption", wrap=True)))
            refill(self._column, lines)
            self.setVisible(bool(lines))

    def _cold_cache_note(self) -> str:
        self._expiry.stop()
        conversation = self._state.conversation
        inspector = conversation.context.inspector if conversation else None
        if inspector is None or self._state.is_busy or self._state.is_new:
            return ""
        if (left_s := inspector.cache_expires_at_s - time.time()) > 0:
            self._expiry.start(round(min(left_s, _MAX_DELAY_S) * 1000) + 50)
        if (cold := inspector.cold_send()) is None:
            return ""
        from ullage.usage.labels import dollars_label  # It imports the settings, which is slow.

        cost = "at an unknown cost" if cold.cost is None else f"for ~{dollars_label(cold.cost)}"
        return f"Nothing is cached now: sending bills ~{cold.tokens:,} tokens afresh, {cost}."


def _steering_line(text: str) -> QWidget:
    return _line(
        Icon("arrow-up", "accent"), Label("At the next step:", "caption"), preview_label(text)
    )


def preview_label(text: str) -> Label:
    """Make a label with the start of `text` on one line, and more of it as a tool tip."""
    label = ElidedLabel(" ".join(text[:200].split()))
    label.setToolTip(plain_tip(text[:2000]))
    return label


def _line(*parts: QWidget) -> QWidget:
    layout = row(*parts)
    layout.setStretch(len(parts) - 1, 1)
    return holder(layout)


class CostLabel(ElidedLabel):
    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__(kind="caption")
        self._state, self._composer = state, composer
        self._attached: tuple[DraftContent, TokenFeatures] | None = None
        self._debounce = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce.timeout.connect(lambda: state.tasks.spawn(self._measure()))
        state.watch(self._schedule, composer.changed, state.occupancy_changed)

    def _schedule(self) -> None:
        if self._composer.is_empty:
            self._attached = None
            self._present("", fits=True)
        elif not self._debounce.isActive():
            self._debounce.start()

    async def _measure(self) -> None:
        if self._state.conversation is None:
            return
        from ullage.context.token_features import measure_message, measure_text

        attached = DraftContent(attachments=self._composer.attachments)
        if self._attached is None or self._attached[0] != attached:  # They may be large.
            self._attached = attached, await asyncio.to_thread(measure_message, attached.message())
        inspector = self._state.conversation and self._state.conversation.context.inspector
        if self._composer.is_empty or attached.attachments != self._composer.attachments:
            self._schedule()
        elif inspector:
            typed = measure_text(DraftContent(self._composer.editor.text).message().text)
            tokens, fits = inspector.draft_tokens(self._attached[1].plus(typed))
            window = f"{inspector.room.window_tokens:,}"
            warning = "" if fits else f": can't fit, with a reply, in a window of {window}"
            self._present(f"~{count(tokens, 'token')}{warning}", fits=fits)

    def _present(self, text: str, *, fits: bool) -> None:
        if text != self.text():
            self.setText(text)
            self.setToolTip("" if fits else _ADVICE)
            self.setProperty("kind", "caption" if fits else "warning")
            self.style().polish(self)
