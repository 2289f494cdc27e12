"""Extracts from a tool's result the text or the diff that its card shows."""

import re

from ullage.domain.messages import ToolResult

_FILE_HEADER = re.compile(
    r"^Index: .*\n--- (?:a/(.*)|/dev/null)\n\+\+\+ (?:b/(.*)|/dev/null)\n", re.MULTILINE
)
_HUNK_START = re.compile(r"^@@ -\S+ \+(\d+).*\n((?: .*\n)*)", re.MULTILINE)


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
