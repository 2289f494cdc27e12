"""The `terminal` tool."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.permissions import commands
from ullage.permissions.rules import Reach
from ullage_daemon.protocol.tools import Reprint, Terminal, ToolOutput
from ullage_daemon.protocol.workspace import FindSecretFiles


class TerminalArguments(Arguments):
    command: Text
    timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    background: bool = False
    network: bool = False
    unsandboxed: bool = Field(False, description="Last resort")


class TerminalTool(Tool[TerminalArguments]):
    name = "terminal"
    description = (
        "Run a shell command in the project root, without input. "
        "Sandboxed: no network, no writes elsewhere."
    )
    arguments = TerminalArguments

    def __init__(self) -> None:
        self._blocked: set[tuple[str, str]] = set()
        """Each command that the sandbox has blocked, after the change set of its turn."""

    @classmethod
    def describe(cls, arguments: TerminalArguments) -> CallDescription:
        return CallDescription("Run", arguments.command, "terminal", f"$ {arguments.command}")

    async def run(self, arguments: TerminalArguments, context: ToolContext) -> Resizable:
        command, workspace = arguments.command, context.workspace
        patterns = commands.files_to_check(command, context.mode)
        ruling = commands.decide_command(
            command,
            commands.asked_reach(network=arguments.network, unsandboxed=arguments.unsandboxed),
            context.mode,
            workspace.rules,
            no_sandbox_reason=(await workspace.connect()).no_sandbox_reason,
            secret_files=patterns and await workspace.executor.call(FindSecretFiles(patterns)),
            was_blocked=(context.changes.change_set, command) in self._blocked,
        )
        await context.require(ruling.decision, "Run this command?", command)
        output = await _run(arguments, ruling.reach, context)
        if rerun := commands.decide_rerun(command, ruling.reach, output):
            self._blocked.add((context.changes.change_set, command))
            try:
                await context.require(rerun.decision, "Run it again?", command)
            except ToolError as refusal:
                return reprintable(output, context, f"\nIt was not run again. {refusal}")
            output = await _run(arguments, rerun.reach, context)
        return reprintable(output, context)


def reprintable(output: ToolOutput, context: ToolContext, note: str = "") -> Resizable:
    """A command can't run again for a smaller answer, so the daemon prints its output again."""
    whole = replace(output, text=output.text + note)

    async def resize(max_bytes: int) -> ToolOutput:
        if output.command_id is None:
            return whole
        request = Reprint(id=output.command_id, max_bytes=max_bytes - len(note.encode()))
        shorter = await context.workspace.executor.call(request)
        return replace(output, text=shorter.text + note, truncated=shorter.truncated)

    return Resizable(whole, resize)


async def _run(arguments: TerminalArguments, reach: Reach, context: ToolContext) -> ToolOutput:
    request = Terminal(
        command=arguments.command,
        change_set=context.changes.begin(),
        sandboxed=reach < Reach.EVERYTHING,
        network=reach >= Reach.NETWORK,
        background=arguments.background,
        timeout_s=arguments.timeout_s,
        max_bytes=context.max_bytes,
    )
    return await context.send(request)
