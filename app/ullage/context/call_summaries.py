"""The line that stands for a tool call once it is folded: what was done, and what was learned."""

import re

from ullage.domain.messages import ToolResult
from ullage.domain.text import shorten, shorten_middle
from ullage_daemon.protocol.records import record

# These are enough to recognise a call by. A hundred such lines may go with every request.
_COMMAND_CHARS = 64
_SUBJECT_CHARS = 200
_OUTCOME_CHARS = 80
_ENDING_CHARS = 2_000

_LINES_READ = re.compile(r"\[(?:truncated: true\. )?Lines (\d+)-(\d+)[^\n]*\]\s*\Z")
_COMMAND_STATUS = re.compile(r"(?:\A|\n)\[([^\n]*)\]\Z")
_REFUSED_WITH_A_REASON = "Refused by the user. "


@record(slots=True)
class ToolCallSummary:
    seq: int
    """This is the result's `seq`, which `recall` takes as the id."""
    tool: str
    subject: str
    path: str | None
    failed: bool
    line: str
    lines_read: range | None
    """For a read of a part of a file, the lines that it showed."""
    shows_whole_file: bool
    is_irreplaceable: bool
    """It holds a sub-agent's report or the user's own words, which no call could get again."""


def summarise_call(seq: int, subject: str, result: ToolResult) -> ToolCallSummary:
    subject = shorten_middle(subject, _SUBJECT_CHARS)
    shown = subject if result.seen or result.diff else shorten_middle(subject, _COMMAND_CHARS)
    page = _LINES_READ.search(result.text[-_ENDING_CHARS:]) if result.name == "read_file" else None
    outcome = f"lines {page[1]}-{page[2]}" if page else _outcome(result)
    return ToolCallSummary(
        seq,
        result.name,
        subject,
        None if result.name == "terminal" else result.path,
        result.is_error,
        f"{seq} {result.name} {shown}: {outcome}",
        range(int(page[1]), int(page[2]) + 1) if page else None,
        result.name in ("read_file", "write_file") and any(not s.unread for s in result.seen),
        result.name in ("sub_agent", "ask_user") or result.text.startswith(_REFUSED_WITH_A_REASON),
    )


def _outcome(result: ToolResult) -> str:
    ending = result.text[-_ENDING_CHARS:]
    if result.name in ("terminal", "read_terminal") and (status := _COMMAND_STATUS.search(ending)):
        # A pipeline's status is only its last program's, so the last line often says more.
        last_line = ending[: status.start()].rstrip().rpartition("\n")[2]
        printed = f' "{shorten(last_line, _OUTCOME_CHARS)}"' if last_line else ""
        return shorten(status[1], _OUTCOME_CHARS) + printed
    if result.exit_code:
        return f"exit {result.exit_code}"
    if result.is_error:
        return f"failed, {shorten(result.text, _OUTCOME_CHARS)}"
    if result.name in ("ripgrep", "sub_agent", "ask_user"):
        return f'"{shorten(result.text, _OUTCOME_CHARS)}"'
    return "ok, cut" if result.truncated else "ok"
