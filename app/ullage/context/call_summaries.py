"""What is remembered of a tool call once its arguments and its result are put away."""

from dataclasses import dataclass

from ullage.domain.messages import ToolResult
from ullage.domain.text import shorten

# Enough to recognise a call by. Hundreds of these lines ride along in every request.
_COMMAND_CHARS = 48
_SUBJECT_CHARS = 200
_ERROR_CHARS = 80


@dataclass(frozen=True, slots=True)
class ToolCallSummary:
    seq: int
    """Of the result; `recall` takes it as the id."""
    tool: str
    subject: str
    path: str | None
    failed: bool
    line: str
    """What was done, and how it ended."""


def summarise_call(seq: int, subject: str, result: ToolResult) -> ToolCallSummary:
    subject = shorten(subject, _SUBJECT_CHARS)
    # The start of a command tells most about it, but of a path the end does.
    shown = subject if result.seen or result.diff else shorten(subject, _COMMAND_CHARS)
    line = f"{seq} {result.name} {shown}: {_ending(result)}"
    return ToolCallSummary(seq, result.name, subject, result.path, result.is_error, line)


def _ending(result: ToolResult) -> str:
    if result.exit_code:
        return f"exit {result.exit_code}"
    if result.is_error:
        return f"failed, {shorten(result.text, _ERROR_CHARS)}"
    return "ok, cut" if result.truncated else "ok"
