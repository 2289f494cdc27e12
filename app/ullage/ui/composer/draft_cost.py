"""The line that says how many tokens the draft has, and whether it fits."""

import asyncio
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer, DraftContent, shell_command_in
from ullage.ui.widgets import (
    ElidedLabel,
)
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.context.token_features import TokenFeatures

_DEBOUNCE_MS = 80
_SHELL = "Runs in your shell, outside the sandbox. The model will see the output."
_ADVICE = "Shorten the message, remove an attachment, or choose a model with a larger window."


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
        elif shell_command_in(self._composer.editor.text):
            self._debounce.stop()
            self._present(_SHELL, fits=True)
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
        is_message = not (self._composer.is_empty or shell_command_in(self._composer.editor.text))
        if not is_message or attached.attachments != self._composer.attachments:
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
