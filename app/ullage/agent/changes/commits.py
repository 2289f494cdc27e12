"""Commits reviewed files, with a message that the model can draft."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from ullage.agent.attempt import send_side_request
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.changes.review import Review
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.context.truncation import head
from ullage.domain.errors import UllageError
from ullage.domain.messages import Prompt, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.text import shorten
from ullage.permissions.policy import stored_grants
from ullage.providers.interface import StopReason
from ullage_daemon.protocol.git import Commit, CommitPlan, PlanCommit
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.review import ChangedFile
from ullage_resources import read_text

# This is about 6,000 tokens. More of a diff makes a message cost more, and no better.
_PATCH_MAX_CHARS = 24_000
_REQUESTS, _REQUEST_CHARS = 3, 400
_SEARCHED_MESSAGES = 20
# This limit has to cover the model's reasoning as well as the message.
_OUTPUT_MAX_TOKENS = 2000


@record
class Committer:
    review: Review
    files: Sequence[ChangedFile]
    _state: ConversationState
    _project: Project
    _job_lock: JobLock
    _choice: ModelChoice
    _approvals: Approvals
    _budget_guard: BudgetGuard

    @property
    def is_sandboxed(self) -> bool:
        """Whether hooks run in the sandbox."""
        welcome = self._project.welcome
        return self._approvals.mode is not Mode.FULL and not (welcome and welcome.no_sandbox_reason)

    @property
    def possible_user_edits(self) -> set[str]:
        """The paths that are committed only if the user ticks them."""
        return {path for file in self.files if file.may_be_the_users for path in file.paths}

    async def plan(self) -> CommitPlan:
        paths = [path for file in self.files for path in file.paths]
        plan = await self._project.executor.call(PlanCommit(paths))
        if not plan.paths:
            raise UllageError(
                "nothing_to_commit",
                "There is nothing to commit: any changes are committed, or git ignores them.",
            )
        return plan

    async def commit(self, paths: Sequence[str], message: str) -> str:
        """Return the commit's short id."""
        grants = tuple(stored_grants(self._project.rules))
        request = Commit(list(paths), message, self.is_sandboxed, grants)
        return await self._as_job(lambda: self._project.executor.call(request))

    async def draft(self, paths: Sequence[str]) -> str:
        """Draft a commit message in one request to the summary model, counted as a summary is."""
        metered = await self._choice.for_summaries()
        await metered.model.prepare()
        prompt = await self._prompt(metered, paths)
        return await self._as_job(lambda: self._ask(metered, prompt))

    async def _as_job(self, work: Callable[[], Awaitable[str]]) -> str:
        """Run the work as the conversation's job, and stop it if the caller is cancelled."""
        try:
            return await self._job_lock.do(work)
        except asyncio.CancelledError:
            self._job_lock.stop()
            await self._job_lock.wait()
            raise

    async def _prompt(self, metered: MeteredModel, paths: Sequence[str]) -> Prompt:
        state = self._state
        await state.load()
        asked = [
            shorten(message.text, _REQUEST_CHARS)
            for entry, message in await state.log.latest(UserMessage, limit=_SEARCHED_MESSAGES)
            if entry.turn in self.review.turns and entry.seq not in state.context.left_out
        ]
        requests = "\n".join(reversed(asked[:_REQUESTS]))
        patch = await self.review.patch(paths, _PATCH_MAX_CHARS)
        text = f"The user's requests:\n{requests}\n\nThe changes:\n{patch}"
        text = head(text, metered.calibration, metered.room.window_tokens // 2)
        return Prompt(read_text("prompts/commit.md"), (), (UserMessage(text=text),))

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
        message = re.sub(r"\A```\w*\n|\n```\Z", "", finished.message.text.strip()).strip()
        if finished.reason is not StopReason.DONE or not message:
            raise UllageError("draft_failed", "The model's message was empty or cut off.")
        return message
