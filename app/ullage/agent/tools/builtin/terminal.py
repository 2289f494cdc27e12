"""The `terminal` tool."""

import shlex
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
from ullage_daemon.protocol.workspace import FindSecretFiles, Place


class TerminalArguments(Arguments):
    command: Text
    cwd: str = ""
    timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    background: bool = False
    interactive: bool = Field(False, description="In the background, on a pty")
    network: bool = False
    unsandboxed: bool = Field(False, description="Last resort")


class TerminalTool(Tool[TerminalArguments]):
    name = "terminal"
    description = (
        "Run a shell command, by default in the project root. "
        "Sandboxed: no network, no writes elsewhere."
    )
    arguments = TerminalArguments

    def __init__(self) -> None:
        self._blocked: set[tuple[str, str]] = set()
        """Each command that the sandbox has blocked, after the change set of its turn."""

    @classmethod
    def describe(cls, arguments: TerminalArguments) -> CallDescription:
        shown = _with_folder(arguments.command, arguments.cwd)
        return CallDescription("Run", shown, "terminal", f"$ {shown}")

    async def run(self, arguments: TerminalArguments, context: ToolContext) -> Resizable:
        command, workspace, mode = arguments.command, context.workspace, context.mode
        folder = None if arguments.cwd in ("", ".") else await context.resolve(arguments.cwd)
        context.file = None  # The result is no reading of that path.
        cwd = _shortest_name(folder) if folder else "."
        shown = _with_folder(command, cwd)
        ruling = commands.decide_command(
            command,
            commands.asked_reach(network=arguments.network, unsandboxed=arguments.unsandboxed),
            mode,
            workspace.rules,
            cwd=cwd,
            no_sandbox_reason=(await workspace.connect()).no_sandbox_reason,
            secret_files=await secret_files(command, cwd, context),
            was_blocked=(context.changes.change_set, shown) in self._blocked,
        )
        decision = ruling.decision
        if folder:
            decision = commands.decide_folder(decision, folder, mode, workspace.rules)
        await context.require(decision, "Run this command?", shown)
        output = await _run(arguments, cwd, ruling.reach, context)
        if rerun := commands.decide_rerun(command, ruling.reach, output, cwd):
            self._blocked.add((context.changes.change_set, shown))
            try:
                await context.require(rerun.decision, "Run it again?", shown)
            except ToolError as refusal:
                return reprintable(output, context, f"\nIt was not run again. {refusal}")
            output = await _run(arguments, cwd, rerun.reach, context)
        return reprintable(output, context)


async def secret_files(command: str, cwd: str, context: ToolContext) -> list[str]:
    """The files that the command would show, of those that usually hold secrets."""
    patterns = commands.files_to_check(command, context.mode, cwd)
    return patterns and await context.workspace.executor.call(FindSecretFiles(patterns))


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


async def _run(
    arguments: TerminalArguments, cwd: str, reach: Reach, context: ToolContext
) -> ToolOutput:
    request = Terminal(
        command=arguments.command,
        cwd=cwd,
        change_set=context.changes.begin(),
        sandboxed=reach < Reach.EVERYTHING,
        network=reach >= Reach.NETWORK,
        background=arguments.background,
        interactive=arguments.interactive,
        timeout_s=arguments.timeout_s,
        max_bytes=context.max_bytes,
    )
    output = await context.send(request)
    context.workspace.executor.background.note_start(context.journal.log.id, output)
    return output


def _shortest_name(folder: Place) -> str:
    name = folder.relative or folder.path
    return f"./{name}" if name.startswith("~") else name


def _with_folder(command: str, cwd: str) -> str:
    return command if cwd in ("", ".") else f"cd {shlex.quote(cwd)} && {command}"
