"""The hooks around one tool call: before it, when it would ask the user, and after it."""

import json
from typing import Any

from ullage.agent.hooks.answers import HookAnswer
from ullage.agent.hooks.call_views import CallView, Values, views_of
from ullage.agent.hooks.conversation_hooks import ConversationHooks
from ullage.agent.hooks.definition import Hook, HookEvent
from ullage.agent.tools.aliases import translate
from ullage.agent.tools.base import Arguments, Tool, parse_arguments
from ullage.agent.tools.context import ToolContext
from ullage.domain.errors import ToolError
from ullage.domain.text import printable, shorten, spell_out_hidden
from ullage.permissions.policy import Allow, Ask, Decision, Deny
from ullage_daemon.protocol.tools import ToolOutput

_REASON_CHARS = 300


class CallHooks:
    def __init__(
        self, hooks: ConversationHooks, tool: Tool[Any], arguments: Arguments, context: ToolContext
    ) -> None:
        self._hooks, self._tool, self._context = hooks, tool, context
        self._arguments = arguments
        self._is_approved = False

    async def before(self) -> Arguments:
        """Return the arguments to run the call with, or raise `ToolError` if a hook refuses it.

        The project's hooks run first, so that the user's own judge the call as it will really run.
        """
        if self._hooks.ends_turn:
            raise ToolError("Not run: a hook has ended the turn.")
        hooks, answers = self._hooks.of(HookEvent.PRE_TOOL_USE), list[HookAnswer]()
        for from_project in (True, False):
            runs = await self._matching([h for h in hooks if h.from_project is from_project])
            latest = await self._hooks.run((hook, self._fields(view)) for hook, view in runs)
            if refusal := self._refusal(latest):
                raise ToolError(f"Refused. {refusal}")
            if rewrite := next((answer for answer in latest if answer.updated_input), None):
                await self._rewrite(rewrite, next(v for hook, v in runs if hook is rewrite.hook))
            answers += latest
        if asking := next((answer for answer in answers if answer.decision == "ask"), None):
            await self._ask(asking)
        self._is_approved = bool(asking) or await self._all_approve(answers)
        self._context.review = self._review
        return self._arguments

    async def after(self, output: ToolOutput) -> None:
        # Claude Code counts a command that exits with an error as a failure, and the others don't.
        has_run = not output.is_error or output.exit_code is not None
        hooks = [
            hook
            for hook in self._hooks.of(HookEvent.POST_TOOL_USE)
            if not output.is_error or (has_run and hook.source.dialect != "claude")
        ]
        failure: Values = {}
        if output.is_error:
            hooks += self._hooks.of(HookEvent.POST_TOOL_USE_FAILURE)
            failure = {"error": output.text, "is_interrupt": False}
        runs = [
            (h, self._fields(v) | failure | {"tool_response": v.response(output, h.source.dialect)})
            for h, v in await self._matching(hooks)
        ]
        for answer in await self._hooks.run(runs):
            if answer.decision == "deny" and answer.reason and not answer.ends_turn:
                self._hooks.add_note(answer.hook, answer.reason)

    async def _review(self, decision: Decision) -> Decision:
        """Let hooks answer a question. They may refuse any, but approve only a routine one."""
        if not isinstance(decision, Ask):
            return decision
        if decision.is_routine and self._is_approved:
            return Allow()
        runs = await self._matching(self._hooks.of(HookEvent.PERMISSION_REQUEST))
        answers = await self._hooks.run((hook, self._fields(view)) for hook, view in runs)
        if refusal := self._refusal(answers):
            return Deny(refusal)
        if decision.is_routine and await self._all_approve(answers):
            return Allow()
        self._notify()
        return decision

    async def _all_approve(self, answers: list[HookAnswer]) -> bool:
        """Whether some hook approved all of the call, which for a patch is each of its files."""
        approving = [answer.hook for answer in answers if answer.decision == "allow"]
        for hook in approving:
            views = await self._views(hook)
            is_meant = all(view.meets(hook.condition, wholly=True) for view in views)
            if is_meant and approving.count(hook) == len(views):
                return True
        return False

    def _refusal(self, answers: list[HookAnswer]) -> str:
        for answer in answers:
            if answer.decision == "deny" or answer.ends_turn:
                reason = answer.reason if answer.decision == "deny" else "The turn ends here."
                label = answer.hook.label_for_model
                return self._hooks.capped(f"The {label} says: {reason or 'no.'}")
        return ""

    async def _ask(self, answer: HookAnswer) -> None:
        call = self._tool.describe(self._arguments)
        lines = json.dumps(self._called()[1], indent=2, ensure_ascii=False)
        subject = call.subject if self._tool.name == "terminal" else lines
        reason = f"The {answer.hook.label} wants your approval. {answer.reason}"
        self._notify()
        await self._context.require(
            Ask(spell_out_hidden(shorten(reason, _REASON_CHARS))),
            f"Go ahead with {self._called()[0]}?",
            subject,
        )
        self._context.show_started()

    def _notify(self) -> None:
        message = f"Ullage needs your permission to use {self._called()[0]}"
        self._hooks.notify("permission_prompt", message)

    async def _rewrite(self, answer: HookAnswer, view: CallView) -> None:
        """The new call is judged by the permissions like one that the model had made."""
        given = (answer.updated_input or {}).items()
        if not (changed := {key: value for key, value in given if view.input.get(key) != value}):
            return
        kind, (name, values) = self._tool.arguments, self._called()
        try:
            if not view.is_rewritable:
                raise ToolError("a call of this kind can't be rewritten")
            values |= translate(view.names[0], changed, lambda _: kind.model_fields)[1]
            if name != self._tool.name:
                values = {"name": name, "arguments": values}
            self._arguments = parse_arguments(values, kind)
        except ToolError as error:
            label = answer.hook.label_for_model
            raise ToolError(f"Nothing ran: the {label} rewrote the call, but {error}.") from error
        lines = "\n".join(f"{key}: {value}" for key, value in changed.items())
        change = shorten(await self._context.project.masked(printable(lines)), _REASON_CHARS)
        self._hooks.add_note(answer.hook, f"I changed your call to {name}: {change}")

    async def _matching(self, hooks: list[Hook]) -> list[tuple[Hook, CallView]]:
        return [
            (hook, view)
            for hook in hooks
            for view in await self._views(hook)
            if hook.matches(view.names) and view.meets(hook.condition)
        ]

    async def _views(self, hook: Hook) -> list[CallView]:
        project = self._context.project
        host = project.daemon_info or await project.connect()
        return views_of(*self._called(), hook.source.dialect, host)

    def _called(self) -> tuple[str, Values]:
        return self._tool.target(self._arguments)

    def _fields(self, view: CallView) -> Values:
        call_id = self._context.call_id
        return {"tool_name": view.name, "tool_input": view.input, "tool_use_id": call_id}
