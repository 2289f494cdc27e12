"""What a card says of a tool call: its kind, how it ended, and the text or diff of its result."""

import re
from enum import StrEnum, auto

from ullage.domain.messages import ToolResult

_FILE_HEADER = re.compile(
    r"^Index: .*\n--- (?:a/(.*)|/dev/null)\n\+\+\+ (?:b/(.*)|/dev/null)\n", re.MULTILINE
)
_HUNK_START = re.compile(r"^@@ -\S+ \+(\d+).*\n((?: .*\n)*)", re.MULTILINE)


class CallKind(StrEnum):
    READ = auto()
    SEARCH = auto()
    EDIT = auto()
    COMMAND = auto()
    FETCH = auto()
    SUB_AGENT = auto()
    QUESTION = auto()
    PLAN = auto()
    OTHER = auto()


KINDS = {
    "read_file": CallKind.READ,
    "ripgrep": CallKind.SEARCH,
    "edit_file": CallKind.EDIT,
    "write_file": CallKind.EDIT,
    "apply_patch": CallKind.EDIT,
    "terminal": CallKind.COMMAND,
    "web_fetch": CallKind.FETCH,
    "sub_agent": CallKind.SUB_AGENT,
    "plan": CallKind.PLAN,
    "ask_user": CallKind.QUESTION,
}


class CallState(StrEnum):
    """The values after the first two are shown to the user."""

    UNFINISHED = "unfinished"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    STOPPED = "stopped"
    NOT_RUN = "not run"


# A stored result says only that it is an error, so these match what the agent tells the model.
_STATE_PATTERNS = {
    CallState.REFUSED: re.compile(r"(?:Nothing ran[.:].*? )?Refused(?:[.:]| by the user\.)"),
    CallState.NOT_RUN: re.compile(r"Not run\b"),
    CallState.STOPPED: re.compile(
        r"Stopped before |The turn ended before this call|(?:The sub-agent did not finish\. )?"
        "The user stopped "
    ),
}
_SEARCHED_CHARS = 1000
_STOPPED_COMMAND = re.compile(r"^\[Stopped(?:[;.][^\n]*)?\]$", re.MULTILINE)


def state_of(result: ToolResult) -> CallState:
    """A call that was refused or stopped has not failed, though the model is sent an error."""
    if not (result.is_error or result.exit_code):
        return CallState.DONE
    if _STOPPED_COMMAND.search(result.text[-_SEARCHED_CHARS:]):
        return CallState.STOPPED
    if result.exit_code is None:
        for state, pattern in _STATE_PATTERNS.items():
            if pattern.match(result.text, endpos=_SEARCHED_CHARS):
                return state
    return CallState.FAILED


def is_diff(result: ToolResult) -> bool:
    return bool(result.diff) and not result.is_error


def output_of(result: ToolResult) -> str:
    return diff_body(result.diff or "") if is_diff(result) else result.text


def diff_body(diff: str) -> str:
    """A unified diff without the lines that name its file, or with one line for each of several."""
    if diff.startswith("Index: "):
        return _FILE_HEADER.sub(_file_title, diff).removeprefix("\n")
    return diff[diff.find("\n@@") + 1 :]


def _file_title(header: re.Match[str]) -> str:
    old, new = header.groups()
    if old is None or new is None:
        return f"\nAdd {new}\n" if new else f"\nDelete {old}\n"
    return f"\nEdit {new}\n" if old == new else f"\nMove {old} to {new}\n"


def first_changed_line(diff: str) -> int | None:
    hunk = _HUNK_START.search(diff)
    return max(1, int(hunk[1]) + hunk[2].count("\n")) if hunk else None
