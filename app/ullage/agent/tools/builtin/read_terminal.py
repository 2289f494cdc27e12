"""The `read_terminal` tool."""

import json
from typing import Annotated

from pydantic import Field, NonNegativeInt

from ullage.agent.tools.base import Arguments, Id, Tool
from ullage.agent.tools.builtin.terminal import SandboxQuestions, reprintable, secret_files
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.context.window_budget import OPTIONAL_TOOLS_TOKENS
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.modes import Mode
from ullage.executor.client import Interrupted
from ullage.permissions import commands
from ullage_daemon.protocol.tools import BackgroundCommand, ReadTerminal


class ReadTerminalArguments(Arguments):
    id: Id
    offset: NonNegativeInt | None = None
    stop: bool = False
    input: str = Field("", description="To type; \\n is Enter")
    wait_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    until: str = Field("", description="Text to wait for")


class ReadTerminalTool(Tool[ReadTerminalArguments]):
    name = "read_terminal"
    description = "Read more of a command's output, wait for it, type into it or stop it."
    arguments = ReadTerminalArguments
    min_window_tokens = OPTIONAL_TOOLS_TOKENS

    @classmethod
    def describe(cls, arguments: ReadTerminalArguments) -> CallDescription:
        number = str(arguments.id)
        if arguments.input:
            return CallDescription("Type", f"{_quoted(arguments.input)} into {number}", "terminal")
        if arguments.stop:
            return CallDescription("Stop command", number, "terminal")
        if arguments.until:
            subject = f"{_quoted(arguments.until)} from {number}"
            return CallDescription("Wait for", subject, "terminal")
        verb = "Wait for command" if arguments.wait_s else "Check command"
        return CallDescription(verb, number, "terminal")

    @classmethod
    def is_waiting(cls, arguments: ReadTerminalArguments) -> bool:
        return True

    async def run(self, arguments: ReadTerminalArguments, context: ToolContext) -> Resizable:
        background = context.project.executor.background
        target = background.find(arguments.id)
        if arguments.input:
            await _permit_input(arguments, target, context)
        # What was typed earlier may do its work during this call's wait.
        may_change = bool(target and target.interactive) and context.mode is not Mode.PLAN
        request = ReadTerminal(
            **dict(arguments),
            change_set=context.changes.begin() if may_change else None,
            max_bytes=context.max_bytes,
        )
        questions = SandboxQuestions(context, [])
        try:
            output = await questions.send(request)
        except Interrupted as stopped:
            background.note_read(context.state.log.id, stopped.output)
            raise
        background.note_read(context.state.log.id, output)
        return reprintable(output, context, questions.note)


async def _permit_input(
    arguments: ReadTerminalArguments, target: BackgroundCommand | None, context: ToolContext
) -> None:
    if target is None:
        raise ToolError(
            f"Nothing was typed: no command is running as id={arguments.id}. "
            "Leave out input to read how it ended."
        )
    if not target.interactive:
        return  # It has no input, which the daemon explains.
    files = await secret_files(arguments.input.replace("\r", "\n"), target.cwd, context)
    subject = f"$ {target.command}\n\n{_with_keys_named(arguments.input)}"
    decision = commands.decide_input(target, context.mode, files)
    await context.require(decision, "Type this into the running command?", subject)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_keys_named(text: str) -> str:
    """Name each control character, since one can erase or recall text and the user must see it."""
    names = {code: f"<Ctrl+{chr(code + 64)}>" for code in range(32)}
    names |= {9: "<Tab>", 10: "<Enter>\n", 13: "<Enter>\n", 27: "<Esc>", 127: "<Backspace>"}
    return text.replace("\r\n", "\n").translate(names)
