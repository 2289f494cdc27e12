"""One conversation in an editor: its prompts, its settings, and the questions that it asks."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Literal

import acp
from acp import RequestError, schema
from pydantic import ValidationError

from ullage.acp.prompts import message_of
from ullage.acp.tool_calls import approval_content, text_content
from ullage.acp.updates import SessionUpdate, UpdateTranslator
from ullage.agent.api import Agent, Conversation, Spend, list_commands, total
from ullage.domain import live
from ullage.domain.effort import DEFAULT, effort_name, offered_efforts
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Entry, Failure, Notice, Outcome, Paused, TurnEnd, Usage
from ullage.domain.live import Answer, ApprovalRequest, Question, Verdict
from ullage.domain.messages import ToolResult, UserMessage
from ullage.domain.modes import MODES, Mode

PromptStopReason = Literal["end_turn", "max_turn_requests", "refusal", "cancelled"]

# The protocol's requests for permission have buttons, but no field to write in.
_ANSWER_LATER = "(Not yet. End your reply with the question, and the next message will answer it.)"
_EFFORT = "thought_level"  # This is the protocol's name for that kind of option.
_PLAN_PROPOSED = "Send /approve to carry out this plan, or say what to change."


class EditorSession:
    def __init__(self, agent: Agent, conversation: Conversation, editor: acp.Client) -> None:
        self.conversation = conversation
        self._agent, self._editor = agent, editor
        self._unsent_updates = asyncio.Queue[SessionUpdate]()
        """Updates arrive in a callback, and must reach the editor in their order."""
        self._translator = UpdateTranslator(conversation.workspace, self._unsent_updates.put_nowait)
        self._unsubscribe: Callable[[], None] = lambda: None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._prompts: set[asyncio.Task[PromptStopReason]] = set()
        self._questions: dict[str, asyncio.Task[None]] = {}
        self._one_prompt_at_a_time = asyncio.Lock()
        self._ending: list[Failure | Paused | TurnEnd] | None = None
        """How the turn of the editor's prompt has ended so far, or None between prompts."""
        self._commands: dict[str, tuple[str, str]] = {}
        self._has_unsent_notices = True
        self._title = conversation.title
        self._known_options = self.options
        """The options as the editor last heard of them."""

    @property
    def modes(self) -> schema.SessionModeState:
        return schema.SessionModeState(
            current_mode_id=self.conversation.mode,
            available_modes=[
                schema.SessionMode(id=mode, name=name, description=about)
                for mode, (name, about) in MODES.items()
            ],
        )

    @property
    def options(self) -> list[schema.SessionConfigOptionSelect]:
        option = schema.SessionConfigSelectOption
        modes = [
            option(value=m, name=name, description=about) for m, (name, about) in MODES.items()
        ]
        options = [_select("mode", "Permissions", self.conversation.mode, modes)]
        names = {model.id: model.name for model in self._agent.catalog.models()}
        if model_id := self.conversation.model_id:
            names.setdefault(model_id, model_id)
            models = [option(value=value, name=name) for value, name in names.items()]
            options.append(_select("model", "Model", model_id, models))
        chosen = self.conversation.choice.chosen
        model = self._agent.catalog.describe(chosen.model)
        if model and (efforts := offered_efforts(model.reasoning)):
            current = chosen.effort and model.effort_for(chosen.effort)
            levels = [
                option(value=each or DEFAULT, name=effort_name(each))
                for each in dict.fromkeys([None, *efforts, current])
            ]
            options.append(_select(_EFFORT, "Effort", current or DEFAULT, levels))
        return options

    async def set_option(self, name: str, value: str) -> None:
        if name == "mode" and value in MODES:
            self.conversation.set_mode(Mode(value))
        elif name == "model":
            await self.conversation.switch_model(value)
        elif name == _EFFORT:
            await self.conversation.set_effort(value)
        else:
            raise SetupError("bad_request", f"There is no {name} {value!r}.")
        self._known_options = self.options

    async def begin(self, *, replays: bool) -> None:
        """Follow the conversation, from within the request that opens it.

        The history goes before that request's answer, and everything else after it, because an
        editor drops updates for a session that it has not yet been told of.
        """
        history, seq = self.conversation.history, 0
        usages = (entry.event for entry in await history.of_kinds(Usage))
        spend = total(Spend.of(usage) for usage in usages if isinstance(usage, Usage))
        while replays and (entries := await history.after(seq)):
            for entry in entries:
                self._translator.show(entry)
            while not self._unsent_updates.empty():
                await self._send(self._unsent_updates.get_nowait())
            seq = entries[-1].seq
        self._translator.spend = spend
        self._translator.show(live.PlanChanged(self.conversation.plan, False))
        self._translator.show(live.OccupancyChanged(self.conversation.occupancy))
        self._unsubscribe = self.conversation.subscribe(self._show)
        request = asyncio.current_task()
        assert request
        self._spawn(self._send_updates(after=request))
        self._spawn(self._offer_commands())

    async def close(self) -> None:
        self.cancel()
        await self.conversation.wait()
        await asyncio.gather(*self._prompts, return_exceptions=True)
        await self._unsent_updates.join()
        self._unsubscribe()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def cancel(self) -> None:
        self.conversation.stop()
        for task in self._prompts:
            if not task.cancelling():  # A second cancellation would interrupt its clean-up.
                task.cancel()

    async def prompt(self, blocks: Sequence[object]) -> PromptStopReason:
        """Run a turn or a command. Every update of it is sent before this returns."""
        self._prompts.add(task := asyncio.create_task(self._run(blocks)))
        task.add_done_callback(self._prompts.discard)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:  # The editor has withdrawn the request, or is gone.
            self.cancel()
            raise
        await self._unsent_updates.join()
        return "cancelled" if task.cancelled() else task.result()

    async def _run(self, blocks: Sequence[object]) -> PromptStopReason:
        conversation = self.conversation
        async with self._one_prompt_at_a_time:
            message = await asyncio.to_thread(message_of, blocks, conversation.workspace)
            await conversation.sync()  # It may have gone on in the window.
            self._say_notices()
            ending: list[Failure | Paused | TurnEnd] = []
            self._ending = ending
            try:
                if answer := await conversation.submit(message):
                    self._translator.say(answer, is_verbatim=True)
                await conversation.wait()
            finally:
                await conversation.wait()  # A turn that is cancelled has yet to store its end.
                self._ending = None
                self._follow_up()
        if ending and conversation.awaits_approval:
            self._translator.say(_PLAN_PROPOSED)
        return _stop_reason(ending)

    def _say_notices(self) -> None:
        if self._has_unsent_notices:
            self._has_unsent_notices = False
            for text in filter(None, (self._agent.storage_notice, *self._agent.config_notices)):
                self._translator.show(Entry(0, 0, 0, Notice(kind="config", message=text)))

    def _follow_up(self) -> None:
        if self._title != self.conversation.title:
            self._title = self.conversation.title
            self._unsent_updates.put_nowait(schema.SessionInfoUpdate(title=self._title))
        self._announce_options()
        self._spawn(self._offer_commands())

    def _announce_options(self) -> None:
        """Tell the editor of a change that it did not make itself, such as one by `/effort`."""
        if (options := self.options) != self._known_options:
            self._known_options = options
            self._unsent_updates.put_nowait(schema.ConfigOptionUpdate(config_options=[*options]))

    def _show(self, update: live.Update) -> None:
        match update:
            case Entry(event=UserMessage()) if self._ending is not None:
                return  # The editor shows what it sent.
            case Entry(event=Failure() | Paused() | TurnEnd() as end) if self._ending is not None:
                self._ending.append(end)
                if isinstance(end, Failure) and end.code != "reply_refused":
                    return  # It becomes the prompt's error.
            case ApprovalRequest() | Question():
                self._withdraw_question(update.call_id)
                self._questions[update.call_id] = self._spawn(self._ask(update))
            case live.ToolStarted(call_id) | Entry(event=ToolResult(call_id=call_id)):
                self._withdraw_question(call_id)
            case live.ModeChanged(mode):
                self._unsent_updates.put_nowait(schema.CurrentModeUpdate(current_mode_id=mode))
                self._announce_options()
        self._translator.show(update)

    def _withdraw_question(self, call_id: str) -> None:
        if task := self._questions.pop(call_id, None):
            task.cancel()

    async def _ask(self, request: ApprovalRequest | Question) -> None:
        """Ask through the editor. Anything but one of the offered choices is a refusal."""
        await self._unsent_updates.join()  # The editor must know of the call first.
        choices = _choices(request)
        call = self._translator.calls.awaiting(request.call_id)
        call.content = (
            approval_content(request, self.conversation.workspace)
            if isinstance(request, ApprovalRequest)
            else [text_content(request.text)]
        )
        options, chosen = [option for option, _ in choices], None
        with suppress(RequestError, ValidationError, ConnectionError):
            if options[1:]:
                response = await self._editor.request_permission(
                    session_id=self.conversation.id, tool_call=call, options=options
                )
                if not isinstance(response.outcome, schema.AllowedOutcome):
                    self.cancel()
                    return
                chosen = response.outcome.option_id
        answers = {option.option_id: answer for option, answer in choices}
        self.conversation.answer(request.call_id, answers.get(chosen or "", choices[-1][1]))

    async def _offer_commands(self) -> None:
        commands = await list_commands(self.conversation)
        # A server may be slow to list its prompts, so the first list goes without them.
        if not self._commands:
            self._set_commands(commands)
        self._set_commands(commands | await self.conversation.files.mcp_prompts())

    def _set_commands(self, commands: dict[str, tuple[str, str]]) -> None:
        if commands != self._commands:
            self._commands = commands
            listed = [_command(name, *about) for name, about in commands.items()]
            self._unsent_updates.put_nowait(
                schema.AvailableCommandsUpdate(available_commands=listed)
            )

    async def _send_updates(self, after: asyncio.Task[Any]) -> None:
        await asyncio.wait([after])
        while True:
            await self._send(await self._unsent_updates.get())

    async def _send(self, update: SessionUpdate) -> None:
        try:
            await self._editor.session_update(session_id=self.conversation.id, update=update)
        except ConnectionError:  # No one is reading any more, so nothing more should be spent.
            self.conversation.stop()
        except ValueError:  # The prompt's answer waits for the updates that come after this one.
            logging.getLogger(__name__).exception("An update could not be written.")
        finally:
            self._unsent_updates.task_done()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _stop_reason(ending: Sequence[Failure | Paused | TurnEnd]) -> PromptStopReason:
    """Say why the turn ended, or raise its failure."""
    for event in ending:
        match event:
            case Paused():
                return "max_turn_requests"
            case Failure(code="reply_refused"):
                return "refusal"
            case Failure():
                raise UllageError(event.code, event.message, event.detail)
            case TurnEnd(outcome=Outcome.CANCELLED):
                return "cancelled"
    return "end_turn"


def _choices(request: ApprovalRequest | Question) -> list[tuple[schema.PermissionOption, Answer]]:
    """The options to offer, each with the answer that it gives. The last one grants nothing."""
    choices: list[tuple[schema.PermissionOptionKind, str, Answer]]
    if isinstance(request, Question):
        choices = [("allow_once", text, Answer(Verdict.ONCE, text)) for text in request.choices]
        choices.append(("reject_once", "Answer in a message", Answer(Verdict.ONCE, _ANSWER_LATER)))
    else:
        choices = [("allow_once", "Allow once", Answer(Verdict.ONCE))]
        if request.always:
            name = f"Always for this project: {request.always}"
            choices.append(("allow_always", name, Answer(Verdict.ALWAYS)))
        choices.append(("reject_once", "Refuse", Answer(Verdict.NO)))
    return [
        (schema.PermissionOption(option_id=f"{kind}-{index}", name=name, kind=kind), answer)
        for index, (kind, name, answer) in enumerate(choices)
    ]


def _select(
    category: str, name: str, value: str, options: list[schema.SessionConfigSelectOption]
) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=category, category=category, name=name, current_value=value, options=options
    )


def _command(name: str, takes: str, purpose: str) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=takes))
    return schema.AvailableCommand(
        name=name.removeprefix("/"), description=purpose, input=hint if takes else None
    )
