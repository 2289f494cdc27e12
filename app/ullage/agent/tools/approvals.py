"""Puts a permission question to the user, one at a time, and waits for the answer."""

import asyncio

from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.domain.errors import ToolError
from ullage.domain.live import Answer, ApprovalRequest, Question, ToolStarted, Verdict
from ullage.domain.modes import Mode
from ullage.permissions.policy import Ask, Decision, Deny

_HOME_IS_OPEN = (
    " This project holds the whole home folder, so auto mode works as ask mode. Open a narrower "
    "folder to be asked less."
)


class Approvals:
    def __init__(
        self, state: ConversationState, project: Project, mode: Mode, *, attended: bool
    ) -> None:
        self.asker: tuple[Approvals, str] | None = None
        """For a sub-agent, this is the parent that asks for it, and the parent's call id."""
        self.working_mode = None if mode is Mode.PLAN else mode
        """This is the latest mode other than plan mode."""
        self._mode = mode
        self._state = state
        self._project = project
        self._attended = attended
        self._one_at_a_time = asyncio.Lock()
        self._question: Question | None = None
        self._waiting: dict[str, asyncio.Future[Answer]] = {}

    @property
    def mode(self) -> Mode:
        return self.asker[0].mode if self.asker else self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._mode = mode
        if mode is not Mode.PLAN:
            self.working_mode = mode

    @property
    def mode_in_force(self) -> Mode:
        """Treat `auto` as `ask` in a project that holds the home, where it would guard nothing."""
        daemon_info = self._project.daemon_info
        return (
            Mode.ASK
            if self.mode is Mode.AUTO and daemon_info and daemon_info.holds_home
            else self.mode
        )

    @property
    def is_attended(self) -> bool:
        return self.asker[0].is_attended if self.asker else self._attended

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def answer(self, call_id: str, answer: Answer) -> None:
        """An answer to a question that is no longer open is ignored."""
        if (future := self._waiting.get(call_id)) and not future.done():
            future.set_result(answer)

    @property
    def request(self) -> ApprovalRequest | None:
        """The request for approval that is open, if there is one."""
        asked = (each for each in reversed(self._state.live) if isinstance(each, ApprovalRequest))
        return next((each for each in asked if each.call_id in self._waiting), None)

    def answer_question(self, words: str) -> bool:
        """Take these words as the answer to the model's question. False if none is open."""
        if question := self._question:
            self.answer(question.call_id, Answer(Verdict.ONCE, words))
        return question is not None

    async def require(
        self, decision: Decision, call_id: str, title: str, subject: str, *, is_diff: bool = False
    ) -> None:
        """Return if the call may go ahead, and otherwise raise what to tell the model."""
        if isinstance(decision, Deny):
            raise ToolError(f"Refused. {decision.reason}")
        if not isinstance(decision, Ask):
            return
        if self.asker:
            parent, call_id = self.asker
            title = f"A sub-agent asks: {title}"
            try:
                await parent.require(decision, call_id, title, subject, is_diff=is_diff)
            finally:
                parent._state.publish(ToolStarted(call_id))  # Its call goes on either way.
            return
        reason = decision.reason + _HOME_IS_OPEN * (self.mode_in_force is not self.mode)
        if not self._attended:
            raise ToolError(
                f"Refused: this needs the user's approval, and no one is there to give it. {reason}"
            )
        always = "; ".join(map(str, decision.always)) or None
        request = ApprovalRequest(call_id, title, reason, subject, is_diff, always)
        rules_before = self._project.rules
        async with self._one_at_a_time:
            rules = self._project.rules
            if always and rules != rules_before and all(r in rules for r in decision.always):
                return  # The answer to the question before this one settled both.
            answer = await self._ask(request)
            if answer.verdict is Verdict.ALWAYS:
                await self._project.allow_always(decision.always)
        if answer.verdict is Verdict.NO:
            raise ToolError(f"Refused by the user. {answer.reason}".strip())

    async def ask(self, question: Question) -> str | None:
        """The user's answer, or None if no one is there."""
        if not self._attended:
            return None
        async with self._one_at_a_time:
            self._question = question
            try:
                return (await self._ask(question)).reason
            finally:
                self._question = None

    async def _ask(self, request: ApprovalRequest | Question) -> Answer:
        future = self._waiting[request.call_id] = asyncio.Future[Answer]()
        try:
            self._state.publish(request)
            self._state.announce()
            return await future
        finally:
            del self._waiting[request.call_id]
            self._state.announce()
