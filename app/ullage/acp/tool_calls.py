"""Shows tool calls in an editor: each one's title, its output so far, and its result or diff."""

import asyncio
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from acp import schema

from ullage.agent.api import describe_call
from ullage.domain.live import ApprovalRequest
from ullage.domain.messages import ToolCall, ToolResult
from ullage.domain.text import code_block, fix_surrogates, printable, shorten, spell_out_hidden

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

_KINDS_BY_ICON: dict[str, schema.ToolKind] = {
    "file": "read",
    "edit": "edit",
    "search": "search",
    "terminal": "execute",
    "download": "fetch",
    "box-ticked": "think",
}
_TITLE_CHARS = 200

# An update replaces all of a call's output, so a running command's is sent in part, and seldom.
_LIVE_OUTPUT_CHARS = 4_000
_LIVE_OUTPUT_GAP_S = 0.2

_HUNK = re.compile(r"@@ -\d+,(\d+) \+\d+,(\d+) @@")


class ToolCalls:
    def __init__(
        self, workspace: str, send: Callable[[schema.ToolCallStart | schema.ToolCallProgress], None]
    ) -> None:
        self._workspace, self._send = workspace, send
        self._open: dict[str, schema.ToolCallStart] = {}
        self._output: dict[str, str] = {}
        self._unsent: set[str] = set()

    def announce(self, call: ToolCall, seq: int) -> None:
        about = describe_call(call)
        path = about.path and str(Path(self._workspace, fix_surrogates(about.path)))
        self._open[call.id] = start = schema.ToolCallStart(
            tool_call_id=f"{seq}-{call.id}",  # A model's ids are unique only within one message.
            title=spell_out_hidden(shorten(f"{about.verb} {about.subject}", _TITLE_CHARS)),
            kind=_KINDS_BY_ICON.get(about.icon, "other"),
            status="pending",
            locations=[schema.ToolCallLocation(path=path, line=about.line)] if path else None,
        )
        self._send(start)

    def awaiting(self, call_id: str) -> schema.ToolCallUpdate:
        """Describe a call in full for a request for permission, which a client may judge alone."""
        if (call := self._open.get(call_id)) is None:  # The check asks, and it is no call.
            return schema.ToolCallUpdate(tool_call_id=call_id, title="Check", kind="execute")
        return schema.ToolCallUpdate(
            tool_call_id=call.tool_call_id, title=call.title, kind=call.kind, status="pending"
        )

    def start(self, call_id: str) -> None:
        self._update(call_id, "in_progress")

    def add_output(self, call_id: str, text: str) -> None:
        self._output[call_id] = (self._output.get(call_id, "") + text)[-_LIVE_OUTPUT_CHARS:]
        if call_id not in self._unsent:
            self._unsent.add(call_id)
            asyncio.get_running_loop().call_later(_LIVE_OUTPUT_GAP_S, self._send_output, call_id)

    def finish(self, result: ToolResult) -> None:
        content = [*_diff_content(result.diff or "", self._workspace)]
        if result.is_error or not content:
            content.append(text_content(fenced(result.text)))
        if image := result.image:
            block = schema.ImageContentBlock(data=image.base64, mime_type=image.media_type)
            content.append(schema.ContentToolCallContent(content=block))
        self._update(result.call_id, "failed" if result.is_error else "completed", content)
        self._open.pop(result.call_id, None)
        self._output.pop(result.call_id, None)

    def _send_output(self, call_id: str) -> None:
        self._unsent.discard(call_id)
        if output := self._output.get(call_id):
            self._update(call_id, None, [text_content(fenced(output))])

    def _update(
        self,
        call_id: str,
        status: schema.ToolCallStatus | None,
        content: list[Content] | None = None,
    ) -> None:
        if call := self._open.get(call_id):
            shown = call.tool_call_id
            self._send(schema.ToolCallProgress(tool_call_id=shown, status=status, content=content))


def approval_content(request: ApprovalRequest, workspace: str) -> list[Content]:
    """The question with its reason, and exactly what would be allowed."""
    question = text_content(fenced(f"{request.title} {request.reason}".strip()))
    subject = spell_out_hidden(request.subject, keep_lines=True)
    diffs = [*_diff_content(subject, workspace)] if request.is_diff else []
    return [question, *(diffs or [text_content(fenced(subject))])]


def text_content(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def fenced(text: str) -> str:
    return code_block(printable(text).rstrip())


def _diff_content(diff: str, workspace: str) -> Iterator[Content]:
    """Turn each hunk of a unified diff into the text before and after, which editors take."""
    old_name = new_name = ""
    lines = iter(diff.split("\n"))
    for line in lines:
        if line.startswith("--- "):
            old_name = line[4:].removeprefix("a/")
        elif line.startswith("+++ "):
            new_name = line[4:].removeprefix("b/")
            if "/dev/null" not in (old_name, new_name) and old_name != new_name:
                yield text_content(fenced(f"Move {old_name} to {new_name}"))
        elif counts := _HUNK.match(line):
            old, new, remark = _sides(lines, int(counts[1]), int(counts[2]))
            yield schema.FileEditToolCallContent(
                path=str(Path(workspace, old_name if new_name == "/dev/null" else new_name)),
                old_text=None if old_name == "/dev/null" else old,
                new_text=new,
            )
            if remark:
                yield text_content(remark)
        elif line.endswith("more bytes not shown"):
            yield text_content(line.removeprefix("\\ "))


def _sides(lines: Iterator[str], old_count: int, new_count: int) -> tuple[str, str, str]:
    """Read one hunk. If the diff is cut off within it, the third text says so."""
    old: list[str] = []
    new: list[str] = []
    while (len(old) < old_count or len(new) < new_count) and (line := next(lines, None)):
        if line.startswith("\\") and line.endswith("more bytes not shown"):
            return "".join(old), "".join(new), line.removeprefix("\\ ")
        if line[0] in " -":
            old.append(f"{line[1:]}\n")
        if line[0] in " +":
            new.append(f"{line[1:]}\n")
    return "".join(old), "".join(new), ""
