"""A tool's result as its card shows it."""

import re

from ullage.domain.messages import ToolResult

_HUNK_START = re.compile(r"^@@ -\S+ \+(\d+).*\n((?: .*\n)*)", re.MULTILINE)


def is_diff(result: ToolResult) -> bool:
    return bool(result.diff) and not result.is_error


def output_of(result: ToolResult) -> str:
    return diff_body(result.diff or "") if is_diff(result) else result.text


def diff_body(diff: str) -> str:
    """A unified diff without the two lines that name the file."""
    return diff[diff.find("\n@@") + 1 :]


def first_changed_line(diff: str) -> int | None:
    hunk = _HUNK_START.search(diff)
    return max(1, int(hunk[1]) + hunk[2].count("\n")) if hunk else None
