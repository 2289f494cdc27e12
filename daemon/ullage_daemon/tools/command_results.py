"""Words a command's status, and prints its output within a given size."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ullage_daemon import truncation
from ullage_daemon.processes.command import Command
from ullage_daemon.processes.output import (
    OutputView,
    head_and_tail,
    page,
    with_final_newline,
)
from ullage_daemon.protocol.tools import (
    CommandState,
    Terminal,
    ToolOutput,
)
from ullage_daemon.tools.input_prompts import wanted_input

PROMPT_BYTES = 2000
_QUOTED_MAX_BYTES = 60
HOW_TO_TYPE = "run it with interactive, then use read_terminal's input"

Printer = Callable[[int], ToolOutput]
"""Renders one answer of a command within a given number of bytes."""


def advice_on_input(
    request: Terminal, command: Command, state: CommandState, view: OutputView, folder: Path
) -> list[str]:
    if request.interactive:
        return ["type into it with read_terminal's input"] if state == "running" else []
    failed = command.was_stopped or bool(command.exit_code)
    if wanted_input(request.command, folder, view.ending(PROMPT_BYTES), failed=failed):
        how = "pipe the answers into it" if sys.platform == "win32" else HOW_TO_TYPE
        return [f"it had no input. To answer a prompt or use a REPL, {how}"]
    return []


def status_of(command: Command, state: CommandState) -> str:
    if command.was_stopped:
        return f"Stopped, because {command.stop_reason}" if command.stop_reason else "Stopped"
    if state == "finished":
        return f"exit {command.exit_code}"
    if state == "exited":
        return f"exit {command.exit_code}; what it started is still running, as id={command.id}"
    return f"Running in the background, as id={command.id}"


def quoted_start(text: str) -> str:
    line = " ".join(text.split())
    start, _ = truncation.head(line.encode(errors="replace"), _QUOTED_MAX_BYTES)
    return line if start == line else f"{start}…"


def unread_printer(command: Command, view: OutputView, status: str, outcome: ToolOutput) -> Printer:
    """Return a printer of the output that the model has not seen, with the status under it."""
    start, command.given = view.first_changed_line(command.given), view
    command.status_given = status

    def printer(max_bytes: int) -> ToolOutput:
        room = max(max_bytes - len(status.encode()) - 3, 0)
        text, truncated = head_and_tail(view, start, room, command.id)
        return replace(outcome, text=f"{with_final_newline(text)}[{status}]", truncated=truncated)

    return printer


def page_printer(
    command: Command, view: OutputView, offset: int, status: str, outcome: ToolOutput
) -> Printer:
    is_new_status, command.status_given = status != command.status_given, status

    def printer(max_bytes: int) -> ToolOutput:
        room = max_bytes - len(status.encode()) - 3
        text, end, truncated = page(view, offset, room, command.id)
        command.given = view.up_to(end)
        if is_new_status or not truncated:
            text = f"{with_final_newline(text)}[{status}]"
        return replace(outcome, text=text, truncated=truncated)

    return printer
