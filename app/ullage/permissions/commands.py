"""Decides how far a command may reach, and whether it runs, asks or is refused.

The parser is imported where it is used, since a run with no commands never needs it.
"""

import glob
import posixpath
from collections.abc import Sequence

from ullage.domain.modes import Mode
from ullage.permissions.policy import PLAN_REFUSAL, Allow, Ask, Decision, decide_read, rules_for
from ullage.permissions.rules import CommandRule, Rule, SandboxLevel, rule_for
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Denial, NamedPaths
from ullage_daemon.protocol.tools import BackgroundCommand
from ullage_daemon.protocol.workspace import ResolvedPath

_MOST_NAMES = 5
_UNSANDBOXED = "It would run outside the sandbox, and could do all that you can."
_RAN_ONCE = "It has already run once. All else that it did stands, and would be done again."
_IF_GRANTED = {
    "outside": _UNSANDBOXED,
    "read": "This lets it read there, and the model's provider may see what it reads.",
    "guarded": "This lets it change that. It stays in the sandbox otherwise.",
    "uncopied": "This lets it change that, and what it destroys there would be lost.",
    "port": "This lets it connect, and undo can't take back what is done there.",
}

Parts = list[tuple[str, ...]]
"""The words of each program that a command runs. Empty where they can't be known."""


@record
class CommandDecision:
    decision: Decision
    reach: SandboxLevel
    """The sandbox level at which the command runs, if it is allowed."""


def files_to_check(command: str, mode: Mode, cwd: str = ".") -> list[str]:
    """Patterns, from the root, in which `decide_command`'s caller looks for secret files."""
    if mode in (Mode.PLAN, Mode.FULL):
        return []
    from ullage.permissions.shell import shown_files

    start = "" if cwd == "." else glob.escape(cwd)
    return [p if p.startswith("~") else posixpath.join(start, p) for p in shown_files(command)]


def paths_to_check(command: str, reach: SandboxLevel) -> NamedPaths:
    """The paths that the daemon checks against the sandbox before it starts the command."""
    if reach is SandboxLevel.EVERYTHING:
        return NamedPaths()
    from ullage.permissions.shell import named_paths

    return named_paths(command)


def decide_command(
    command: str,
    asked: SandboxLevel,
    mode: Mode,
    rules: Sequence[Rule],
    *,
    cwd: str = ".",
    no_sandbox_reason: str | None = None,
    secret_files: Sequence[str] = (),
    was_blocked: bool = False,
) -> CommandDecision:
    """A command runs as far as it asks, or as the user has said that it always may.

    For the rules, a `cwd` other than the root is the same as a `cd` before the command.
    """
    if mode is Mode.PLAN:
        return CommandDecision(PLAN_REFUSAL, asked)
    if mode is Mode.FULL:
        return CommandDecision(Allow(), SandboxLevel.EVERYTHING)
    needed = SandboxLevel.EVERYTHING if no_sandbox_reason else asked
    granted = [
        reach for reach in SandboxLevel if reach >= needed and _covered(command, cwd, reach, rules)
    ]
    if granted or (mode is Mode.AUTO and needed is SandboxLevel.SANDBOX):
        parts = _parts(command, cwd) if secret_files else []
        decision = _decide_secrets(parts, secret_files, rules)
        return CommandDecision(decision, max(granted, default=needed))
    reason = "Ask mode asks before each command. It runs in the sandbox."
    if needed is SandboxLevel.EVERYTHING:
        reason = no_sandbox_reason or _UNSANDBOXED + f" {_RAN_ONCE}" * was_blocked
    is_routine = needed is SandboxLevel.SANDBOX and not secret_files
    return CommandDecision(Ask(reason, _rules_for(command, cwd, needed), is_routine), needed)


def decide_folder(
    command: Decision, folder: ResolvedPath, mode: Mode, rules: Sequence[Rule]
) -> Decision:
    """Add to the decision on a command that its folder must be one that the model may read."""
    reading = decide_read(folder, mode, rules)
    if not isinstance(reading, Ask):
        return command
    reason = f"It would run in {folder.path}. {reading.reason}"
    if isinstance(command, Ask):
        always = command.always and (*reading.always, *command.always)
        return Ask(f"{reason} {command.reason}", always)
    return Ask(reason, reading.always) if isinstance(command, Allow) else command


def decide_input(target: BackgroundCommand, mode: Mode, secret_files: Sequence[str]) -> Decision:
    """What is typed into a shell or a REPL can do all that the target can.

    No stored rule applies, because the same words mean something else to each program.
    """
    if mode is Mode.PLAN:
        return PLAN_REFUSAL
    if mode is Mode.FULL:
        return Allow()
    if not target.sandboxed:
        return Ask("That command runs outside the sandbox, so its input could do all that you can.")
    if target.network:
        return Ask("That command reaches every public host, and so does its input.")
    if mode is Mode.ASK and not secret_files:
        return Ask("Ask mode asks before typing into a command. That one runs in the sandbox.")
    return _decide_secrets([], secret_files, [])


def decide_denial(
    command: str, reach: SandboxLevel, denial: Denial, cwd: str = "."
) -> CommandDecision:
    """Ask about a denial, and say whether the command has run, since running twice can do harm."""
    kind = denial.needs[0].kind
    reason = f"At present, {denial.reason}. {_IF_GRANTED[kind]}" + f" {_RAN_ONCE}" * denial.has_run
    if kind == "outside":
        reach = SandboxLevel.EVERYTHING
        return CommandDecision(Ask(reason, _rules_for(command, cwd, reach)), reach)
    return CommandDecision(Ask(reason, rules_for(denial.needs)), reach)


def _decide_secrets(parts: Parts, files: Sequence[str], rules: Sequence[Rule]) -> Decision:
    """Decide on an allowed command that reads secret files. Only an exact rule covers it."""
    if not files:
        return Allow()
    exact = tuple(
        CommandRule(words=part, any_arguments=False, reach=SandboxLevel.SANDBOX) for part in parts
    )
    if exact and all(rule in rules for rule in exact):
        return Allow()
    names = ", ".join(files[:_MOST_NAMES]) + (" and more" if len(files) > _MOST_NAMES else "")
    return Ask(
        f"It reads {names}. Such files usually hold secrets, which the model's provider would see.",
        exact,
    )


def _covered(command: str, cwd: str, reach: SandboxLevel, rules: Sequence[Rule]) -> bool:
    allowed = [rule for rule in rules if isinstance(rule, CommandRule)]
    parts = _parts(command, cwd) if allowed else []
    return bool(parts) and all(any(r.covers(part, reach) for r in allowed) for part in parts)


def _rules_for(command: str, cwd: str, reach: SandboxLevel) -> tuple[Rule, ...]:
    return tuple(dict.fromkeys(rule_for(part, reach) for part in _parts(command, cwd)))


def _parts(command: str, cwd: str) -> Parts:
    from ullage.permissions.shell import simple_commands

    parts = simple_commands(command) or []
    return [("cd", cwd), *parts] if parts and cwd != "." else parts
