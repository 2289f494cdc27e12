"""The `terminal` tool, and the questions that the sandbox puts to the user as a command runs."""

import re
import shlex
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.permissions import commands, policy
from ullage.permissions.rules import SandboxLevel
from ullage_daemon.limits import COMMAND_DEFAULT_TIMEOUT_S
from ullage_daemon.protocol.sandbox import Access, Denial, NamedPaths, SandboxQuestion
from ullage_daemon.protocol.tools import Reprint, Terminal, ToolOutput, ToolRequest
from ullage_daemon.protocol.workspace import FindSecretFiles, ResolvedPath


class TerminalArguments(Arguments):
    unlisted = frozenset({"network"})

    command: Text
    cwd: str = ""
    timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    background: bool = Field(False, description="For a server or a long job: return at once")
    interactive: bool = Field(False, description="In the background, on a pty")
    network: bool = False
    """Older conversations' schemas offer this. It is ignored, as each host is asked about."""
    unsandboxed: bool = Field(False, description="Last resort")


class TerminalTool(Tool[TerminalArguments]):
    name = "terminal"
    description = (
        "Run a command in a fresh shell: cd and variables don't carry over. It is ended after "
        f"timeout_s, {COMMAND_DEFAULT_TIMEOUT_S} by default. "
        "Sandboxed: the user is asked about other files, and about each network host."
    )
    arguments = TerminalArguments

    def __init__(self) -> None:
        self._blocked: set[tuple[str, str]] = set()
        """These commands were blocked by the sandbox. Each is keyed with its turn's change set."""
        self._granted: dict[tuple[str, str], list[Access]] = {}
        """What the user has allowed each command once, which holds if the turn runs it again."""

    @classmethod
    def describe(cls, arguments: TerminalArguments) -> CallDescription:
        shown = _with_folder(arguments.command, arguments.cwd)
        return CallDescription("Run", shown, "terminal", f"$ {shown}")

    @classmethod
    def is_waiting(cls, arguments: TerminalArguments) -> bool:
        return bool(re.search(r"\b(?:sleep|Start-Sleep)\b", arguments.command))

    async def run(self, arguments: TerminalArguments, context: ToolContext) -> Resizable:
        command, project = arguments.command, context.project
        daemon_info, mode = await project.connect(), context.mode
        folder = None if arguments.cwd in ("", ".") else await context.resolve(arguments.cwd)
        context.file = None  # The result is no reading of that path.
        cwd = _shortest_name(folder) if folder else "."
        shown = _with_folder(command, cwd)
        ruling = commands.decide_command(
            command,
            SandboxLevel.EVERYTHING if arguments.unsandboxed else SandboxLevel.SANDBOX,
            mode,
            project.rules,
            cwd=cwd,
            no_sandbox_reason=daemon_info.no_sandbox_reason,
            secret_files=await secret_files(command, cwd, context),
            was_blocked=(context.changes.change_set, shown) in self._blocked,
        )
        decision = ruling.decision
        if folder:
            decision = commands.decide_folder(decision, folder, mode, project.rules)
        await context.require(decision, "Run this command?", shown)
        request = Terminal(
            command=command,
            cwd=cwd,
            change_set=context.changes.change_set,
            sandboxed=True,
            named_paths=commands.paths_to_check(command, ruling.reach),
            background=arguments.background,
            interactive=arguments.interactive,
            timeout_s=arguments.timeout_s,
            max_bytes=context.max_bytes,
        )
        return await self._run_until_settled(request, ruling.reach, shown, context)

    async def _run_until_settled(
        self, request: Terminal, reach: SandboxLevel, shown: str, context: ToolContext
    ) -> Resizable:
        """Run the command, and again each time that the user grants what the sandbox withheld."""
        key = request.change_set, shown
        granted = self._granted.setdefault(key, [])
        questions = SandboxQuestions(context, granted)

        async def send(request: Terminal) -> ToolOutput:
            output = await questions.send(
                replace(
                    request,
                    change_set=context.changes.begin(),
                    sandboxed=reach < SandboxLevel.EVERYTHING,
                    network=reach >= SandboxLevel.NETWORK,
                    grants=(*policy.stored_grants(context.project.rules), *granted),
                )
            )
            context.project.executor.background.note_start(context.state.log.id, output)
            return output

        output, note = await send(request), ""
        while (denial := output.denial) and not set(denial.needs) <= set(granted):
            ruling = commands.decide_denial(request.command, reach, denial, request.cwd)
            title = "Run it again?" if denial.has_run else "Run this command?"
            self._blocked |= {key} if denial.has_run else set()
            try:
                await context.require(ruling.decision, title, shown)
            except ToolError as refusal:
                if denial.has_run:
                    note = f"\nAll else that it did stands, and it was not run again. {refusal}"
                    break
                if context.is_attended or not _is_for_reading(denial):
                    outcome = "Nothing ran." if denial.reason in str(refusal) else output.text
                    raise ToolError(f"{outcome} {refusal}") from None
                # With nobody to ask, the rest of the command may still be of use.
                output = await send(replace(request, named_paths=NamedPaths()))
                note = f"\n{denial.reason}. To read there needs the user's approval."
                break
            reach = ruling.reach
            granted += (need for need in denial.needs if need.kind != "outside")
            output = await send(request)
        return reprintable(output, context, questions.note + note)


async def secret_files(command: str, cwd: str, context: ToolContext) -> list[str]:
    """The files that the command would show, of those that usually hold secrets."""
    patterns = commands.files_to_check(command, context.mode, cwd)
    return patterns and await context.project.executor.call(FindSecretFiles(patterns))


def reprintable(output: ToolOutput, context: ToolContext, note: str = "") -> Resizable:
    """A command can't run again for a smaller answer, so the daemon prints its output again."""
    whole = replace(output, text=output.text + note)

    async def resize(max_bytes: int) -> ToolOutput:
        if output.command_id is None:
            return whole
        request = Reprint(id=output.command_id, max_bytes=max_bytes - len(note.encode()))
        shorter = await context.project.executor.call(request)
        return replace(output, text=shorter.text + note, truncated=shorter.truncated)

    return Resizable(whole, resize)


def _is_for_reading(denial: Denial) -> bool:
    first = denial.needs[0]
    return first.kind == "read" or (first.kind == "outside" and bool(first.target))


def _shortest_name(folder: ResolvedPath) -> str:
    name = folder.relative or folder.path
    return f"./{name}" if name.startswith("~") else name


def _with_folder(command: str, cwd: str) -> str:
    return command if cwd in ("", ".") else f"cd {shlex.quote(cwd)} && {command}"


class SandboxQuestions:
    """Puts to the user what the sandbox asks during one call."""

    def __init__(self, context: ToolContext, granted: list[Access]) -> None:
        """What the user allows is added to `granted`."""
        self._context, self._granted = context, granted
        self._refusals: dict[str, None] = {}

    @property
    def note(self) -> str:
        """The reasons for the refusals, to be added to the call's result."""
        return "".join(f"\n{refusal}" for refusal in self._refusals)

    async def send(self, request: ToolRequest) -> ToolOutput:
        context = self._context
        context.show_started()
        return await context.project.executor.call(request, context.show_output, self._answer)

    async def _answer(self, question: SandboxQuestion) -> tuple[Access, ...]:
        context = self._context
        decision = policy.decide_question(question, context.mode, context.project.rules)
        title, subject = policy.title_of(question), question.diff or question.command
        try:
            await context.require(decision, title, subject, is_diff=bool(question.diff))
        except ToolError as refusal:
            self._refusals[str(refusal)] = None
            granted: tuple[Access, ...] = ()
        else:
            granted = policy.granted_by_yes(question)
            self._granted += () if question.diff else granted
        context.show_started()
        return granted
