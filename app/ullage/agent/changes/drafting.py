"""Has the model draft a commit message or a pull request, in one request beside the turns."""

import re
from collections.abc import Container

from ullage.agent.attempt import send_side_request
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.state import ConversationState
from ullage.context.truncation import head
from ullage.domain.errors import UllageError
from ullage.domain.messages import Prompt, UserMessage
from ullage.domain.text import shorten
from ullage.providers.interface import StopReason
from ullage_daemon.protocol.records import record

_MOST_REQUESTS, _REQUEST_CHARS = 3, 400
_SEARCHED_MESSAGES = 20
# This limit has to cover the model's reasoning as well as the text.
_OUTPUT_MAX_TOKENS = 2000


@record
class GitTextDrafter:
    _state: ConversationState
    _job_lock: JobLock
    _choice: ModelChoice
    _budget_guard: BudgetGuard

    async def draft(self, instructions: str, subject: str, turns: Container[int]) -> str:
        """Ask the summary model, with the user's requests of `turns`. It counts as a summary."""
        metered = await self._choice.for_summaries()
        await metered.model.prepare()
        text = f"The user's requests:\n{await self._requests(turns)}\n\n{subject}"
        text = head(text, metered.calibration, metered.room.window_tokens // 2)
        prompt = Prompt(instructions, (), (UserMessage(text=text),))
        return await self._job_lock.do_for_caller(lambda: self._ask(metered, prompt))

    async def _requests(self, turns: Container[int]) -> str:
        state = self._state
        await state.load()
        asked = [
            shorten(message.text, _REQUEST_CHARS)
            for entry, message in await state.log.latest(UserMessage, limit=_SEARCHED_MESSAGES)
            if entry.turn in turns and entry.seq not in state.context.left_out
        ]
        return "\n".join(reversed(asked[:_MOST_REQUESTS]))

    async def _ask(self, metered: MeteredModel, prompt: Prompt) -> str:
        try:
            finished = await send_side_request(
                prompt,
                metered,
                self._budget_guard,
                conversation_id=self._state.log.id,
                max_output_tokens=min(_OUTPUT_MAX_TOKENS, metered.room.window_tokens // 5),
                on_usage=self._state.defer,
            )
        finally:
            await self._state.flush()
        text = finished.message.text.strip()
        if fenced := re.fullmatch(r"```\w*\n(.*)\n```", text, re.DOTALL):
            text = fenced[1].strip()
        if finished.reason is not StopReason.DONE or not text:
            raise UllageError("draft_failed", "The model's message was empty or cut off.")
        return text
