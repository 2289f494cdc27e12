"""Prices requests by the documented rules of Claude's and GPT's caches, in tokens at list price.

A token is 3.3 bytes of the JSON of the tools and messages. The cache keeps an entry only where a
request had a breakpoint. A request with `cache_control` marks follows Claude's rules, and any other
follows GPT's, which put a breakpoint at the newest message.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import NamedTuple

from benchmarks.traces import filler
from tests.fakes.steps import Reply, Usage, reply

BYTES_A_TOKEN = 3.3
WRITE_PRICE = 1.25
_SUMMARY_TOKENS, _OUTPUT_PRICE = 430, 5
_MOST_BREAKPOINTS = 4
_CLAUDE_LOOKS_BACK, _GPT_ENTRIES = 20, 80
_CLAUDE_LIFETIME_S, _GPT_LIFETIME_S = 300, 1_800
_MARKS = ("cache_control", "prompt_cache_breakpoint")


class _Position(NamedTuple):
    """A place in a prompt at which a cache entry can end."""

    text: str
    is_marked: bool


@dataclass
class Bill:
    expires: bool = False
    """Whether an entry is dropped when it has not been used for its lifetime, by `now_s`."""
    now_s: float = 0
    read_tokens: float = 0
    other_cost: float = 0
    """The cost of all but cache reads, in tokens at list price."""
    _used_at_s: dict[int, float] = field(default_factory=dict)

    def tokens(self, read_price: float = 0.1) -> float:
        return self.read_tokens * read_price + self.other_cost

    def step(self, body: dict, step: Reply) -> Reply:
        """Charge for the request, and give the reply its usage."""
        written = len(step.text) + sum(len(each.arguments) for each in step.calls)
        return step.but(usage=Usage(self.charge(body), int(written / BYTES_A_TOKEN) + 1))

    def summary(self, body: dict) -> Reply:
        self.other_cost += _SUMMARY_TOKENS * _OUTPUT_PRICE
        text = filler(int(_SUMMARY_TOKENS * BYTES_A_TOKEN))
        return reply(text, usage=Usage(self.charge(body), _SUMMARY_TOKENS))

    def charge(self, body: dict) -> int:
        """Return the prompt's size."""
        is_claude = '"cache_control":' in json.dumps(body)
        positions = list(_positions(body, is_claude=is_claude))
        prefixes = list(accumulate((p.text for p in positions), lambda a, b: hash((a, b))))
        sizes = list(accumulate(len(p.text.encode()) / BYTES_A_TOKEN for p in positions))
        marks = [at for at, position in enumerate(positions) if position.is_marked]
        marks = (marks if is_claude else [*marks, len(positions) - 1])[-_MOST_BREAKPOINTS:]

        lifetime_s = _CLAUDE_LIFETIME_S if is_claude else _GPT_LIFETIME_S
        since_s = self.now_s - lifetime_s if self.expires else -math.inf
        entries = list(self._used_at_s)[0 if is_claude else -_GPT_ENTRIES :]
        held = {prefix for prefix in entries if self._used_at_s[prefix] >= since_s}
        reach = _CLAUDE_LOOKS_BACK if is_claude else len(positions)
        searched = {at for mark in marks for at in range(max(0, mark - reach + 1), mark + 1)}
        hit = max((at for at in searched if prefixes[at] in held), default=None)

        read = 0 if hit is None else sizes[hit]
        self.read_tokens += read
        self.other_cost += (sizes[marks[-1]] - read) * WRITE_PRICE + sizes[-1] - sizes[marks[-1]]
        for at in sorted({*marks, *([] if hit is None else [hit])}):
            self._used_at_s.pop(prefixes[at], None)
            self._used_at_s[prefixes[at]] = self.now_s
        return round(sizes[-1])


def _positions(body: dict, *, is_claude: bool) -> Iterator[_Position]:
    """For Claude each block is a position, but a run of calls or of results is only one."""
    yield _position([body.get("tools"), body.get("instructions")])
    system = [{"content": body["system"]}] if body.get("system") else []
    for message in (*system, *(body.get("messages") or body["input"])):
        content = message.get("content")
        if not is_claude or not content or message.get("tool_calls"):
            yield _position([message])
            continue
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for kind, run in groupby(blocks, key=lambda block: block["type"]):
            same = list(run)
            yield from map(_position, [same] if "tool" in kind else ([each] for each in same))


def _position(parts: list) -> _Position:
    """A mark is no part of what is cached, so it is left out of the text."""
    marks = []

    def unmarked(value: object) -> object:
        if isinstance(value, list):
            return [*map(unmarked, value)]
        if not isinstance(value, dict):
            return value
        marks.extend(key for key in value if key in _MARKS)
        return {key: unmarked(each) for key, each in value.items() if key not in _MARKS}

    text = json.dumps(unmarked(parts), separators=(",", ":"), ensure_ascii=False)[1:-1]
    return _Position(text, bool(marks))
