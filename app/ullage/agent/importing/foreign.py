"""Another agent's conversation in no agent's format, and the reading of the lines that it is in."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from ullage.domain.messages import AssistantMessage, Note, ToolCall, UserMessage
from ullage.domain.text import fix_surrogates
from ullage.domain.tokens import TokenCounts
from ullage_daemon.protocol.records import record

MAX_LINE_BYTES = 64 * 2**20
IMAGE_LEFT_OUT = "[An image was here. It was not imported.]"

# Anything past these is damage. It would overflow a sum of dollars, or a date.
_MOST_TOKENS = 10**10
_LATEST_S = 2**33

Line = dict[str, Any]


@record
class BilledRequest:
    key: str | None
    """A fork's log may repeat a request under the same key. None is for one known to be a copy."""
    at_s: float
    model: str
    counts: TokenCounts
    hour_cache_write: int = 0
    """This part of the cache write was kept for an hour, which costs more."""


@record
class ForeignMessage:
    at_s: float
    message: UserMessage | Note


@record
class ForeignSummary:
    """The other agent replaced all that came before by this text."""

    at_s: float
    text: str


@record
class ForeignResult:
    text: str
    is_error: bool = False
    exit_code: int | None = None


@dataclass
class ForeignReply:
    """One reply, which a log spreads over several lines, and the results of its calls."""

    at_s: float
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: dict[str, ToolCall] = field(default_factory=dict)
    results: dict[str, ForeignResult] = field(default_factory=dict)
    request: BilledRequest | None = None

    @property
    def message(self) -> AssistantMessage:
        text, reasoning = ("\n\n".join(filter(None, each)) for each in (self.texts, self.thoughts))
        return AssistantMessage(text=text, reasoning=reasoning, tool_calls=(*self.calls.values(),))


Item = ForeignMessage | ForeignReply | ForeignSummary


@dataclass
class ForeignConversation:
    at_s: float
    """This is the time of the latest line that was read."""
    folder: str = ""
    title: str = ""
    items: list[Item] = field(default_factory=list)
    other_requests: list[BilledRequest] = field(default_factory=list)
    """These made no reply in `items`. They are of sub-agents, summaries and what was rewound."""
    logged_cost: float | None = None
    """This is the other agent's own total, which includes requests that it does not log."""
    _callers: dict[str, ForeignReply] = field(default_factory=dict)

    @property
    def requests(self) -> list[BilledRequest]:
        replies = (item for item in self.items if isinstance(item, ForeignReply))
        return [reply.request for reply in replies if reply.request] + self.other_requests

    @property
    def last_reply(self) -> ForeignReply | None:
        """The last item, if that is a reply."""
        return next((item for item in self.items[-1:] if isinstance(item, ForeignReply)), None)

    @property
    def user_indices(self) -> list[int]:
        return [index for index, item in enumerate(self.items) if user_text(item)]

    def note_time(self, line: Line) -> None:
        with suppress(ValueError, OverflowError, OSError):
            at_s = datetime.fromisoformat(text_in(line.get("timestamp"))).timestamp()
            self.at_s = at_s if 0 < at_s < _LATEST_S else self.at_s

    def add_user_message(self, text: str) -> None:
        if text.strip():
            self.items.append(ForeignMessage(self.at_s, UserMessage(text=text)))

    def add_reply(self) -> ForeignReply:
        self.items.append(reply := ForeignReply(self.at_s))
        return reply

    def add_call(self, reply: ForeignReply, call_id: str, name: str, arguments: object) -> None:
        text = (
            arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        )
        call_id = text_in(call_id)
        reply.calls[call_id] = ToolCall(id=call_id, name=text_in(name), arguments=text_in(text))
        self._callers[call_id] = reply

    def add_result(self, call_id: str, result: ForeignResult) -> None:
        if reply := self._callers.pop(call_id, None):
            reply.results[call_id] = result

    def rewind_to(self, index: int) -> None:
        """Take back the items from `index` on. They have still been paid for."""
        replies = (item for item in self.items[index:] if isinstance(item, ForeignReply))
        self.other_requests += (reply.request for reply in replies if reply.request)
        del self.items[index:]


def user_text(item: Item) -> str:
    is_users = isinstance(item, ForeignMessage) and isinstance(item.message, UserMessage)
    return item.message.text if isinstance(item, ForeignMessage) and is_users else ""


def read_lines(path: Path) -> Iterator[Line]:
    """Yield each line that is a JSON object. The others are damaged, or not yet written in full."""
    with path.open("rb") as file:
        while raw := file.readline(MAX_LINE_BYTES):
            if len(raw) == MAX_LINE_BYTES:
                while raw and not raw.endswith(b"\n"):
                    raw = file.readline(MAX_LINE_BYTES)
                continue
            try:
                line = json.loads(raw.decode("utf-8-sig", "replace"))
            except (ValueError, RecursionError):
                continue
            if isinstance(line, dict):
                yield line


def text_in(value: object) -> str:
    return fix_surrogates(value) if isinstance(value, str) else ""


def tokens_in(usage: Line, key: str) -> int:
    value = usage.get(key)
    return value if isinstance(value, int) and 0 <= value < _MOST_TOKENS else 0


def texts_in(content: object) -> list[str]:
    """The texts of a message's content, which is one string or a list of typed parts."""
    if not isinstance(content, list):
        return [text_in(content)]
    return [
        IMAGE_LEFT_OUT
        if part.get("type") in ("image", "input_image")
        else text_in(part.get("text"))
        for part in content
        if isinstance(part, dict)
    ]


def joined(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))
