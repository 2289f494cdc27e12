"""Gathers a streamed reply, whatever the protocol, and lays it out again to send it back."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ullage.domain.live import ReasoningDelta, TextDelta
from ullage.domain.messages import AssistantMessage, ProviderState, ToolCall
from ullage.domain.text import fix_surrogates, shorten
from ullage.domain.tokens import TokenCounts
from ullage.providers.interface import ErrorCode, Finished, ProviderError, Reported, StopReason

# Only a model that is stuck in a loop makes this many calls in one reply.
MOST_CALLS = 1_000
# Real provider state is a few levels deep, and an event nested 200 deep can't be read back.
_STATE_MAX_DEPTH = 64
_SIGNATURE_KEYS = ("signature", "thought_signature", "encrypted_content", "data")
_TICKS_A_DOLLAR = 10**10
_MAX_COUNT = 10**10
_MAX_AMOUNT = 10**15
# This is far above the cost of the most expensive model's largest request.
_MAX_COST_DOLLARS = 10_000

_CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_LONE_CLOSING_TAG = re.compile(r"(?:^|(?<=[.!?]))</think>[ \t]*(?:\r?\n|\Z)", re.MULTILINE)


class ThinkTagSplitter:
    """Separates reasoning that a server leaves in the text, between tags such as `<think>`.

    Only a tag that opens the reply counts. Anywhere else, the model is writing about tags.
    """

    def __init__(self) -> None:
        self._held = ""
        self._closing_tag: str | None = None
        self._has_reasoned = False
        self._is_answering = False

    def feed(self, piece: str) -> Iterator[tuple[bool, str]]:
        """Yield `(is_reasoning, text)` for each part whose kind is now certain."""
        self._held += piece
        while self._held:
            if self._is_answering:
                yield False, self._release(len(self._held))
            elif self._closing_tag is None:
                if not self._read_start():
                    return
            elif (end := self._held.find(self._closing_tag)) >= 0:
                yield True, self._release(end)
                self._release(len(self._closing_tag))
                self._closing_tag = None
            else:
                partial = self._held.rfind(self._closing_tag[0], -len(self._closing_tag))
                yield True, self._release(len(self._held) if partial < 0 else partial)
                return

    def flush(self) -> Iterator[tuple[bool, str]]:
        if self._held.strip():
            yield self._closing_tag is not None, self._release(len(self._held))

    def _read_start(self) -> bool:
        """Decide whether reasoning or the answer comes next. False if it is too soon to tell."""
        start = self._held.lstrip()
        if tag := next((tag for tag in _CLOSING_TAGS if start.startswith(tag)), None):
            self._held, self._closing_tag = start[len(tag) :], _CLOSING_TAGS[tag]
            self._has_reasoned = True
        elif any(tag.startswith(start) for tag in _CLOSING_TAGS):
            return False
        else:
            self._held, self._is_answering = start if self._has_reasoned else self._held, True
        return True

    def _release(self, chars: int) -> str:
        released, self._held = self._held[:chars], self._held[chars:]
        return released


def split_unopened(text: str) -> tuple[str, str]:
    """The reasoning and the answer, where a chat template put the opening tag in the prompt."""
    if "</think>" not in text or (tag := _LONE_CLOSING_TAG.search(text)) is None:
        return "", text
    before = text[: tag.start()]
    is_quoted = "<think>" in before or before.count("```") % 2 or before.rstrip().endswith(":")
    return ("", text) if is_quoted else (before, text[tag.end() :].lstrip())


_STOP_REASONS = {
    **dict.fromkeys(
        ("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed"),
        StopReason.DONE,
    ),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), StopReason.DONE),
    **dict.fromkeys(
        ("length", "model_length", "max_tokens", "max_output_tokens"), StopReason.LENGTH
    ),
    **dict.fromkeys(
        ("content_filter", "content_filtered", "guardrail_intervened", "refusal", "sensitive"),
        StopReason.REFUSED,
    ),
    **dict.fromkeys(
        ("safety", "recitation", "prohibited_content", "blocklist", "spii"), StopReason.REFUSED
    ),
}
_WORST_FIRST = (StopReason.REFUSED, StopReason.LENGTH, StopReason.DONE)


def _stop_reason(name: str) -> StopReason:
    """Read why a reply ended. A reason that is not known to be an ordinary end is a failure."""
    if name in _STOP_REASONS:
        return _STOP_REASONS[name]
    if name == "model_context_window_exceeded":
        message = "The context window filled up before the reply ended. Send again."
        raise ProviderError(ErrorCode.CONTEXT_TOO_LARGE, message)
    raise ProviderError(
        ErrorCode.SERVER_FAILED,
        "The server ended the reply before it was complete. Send again, or choose another model.",
        f"Its reason was {shorten(fix_surrogates(name), 80)}.",
        retryable=True,
    )


class StreamError(Exception):
    """The server reported a failure inside a stream. The argument is that event."""


class _OpenText:
    """Text that arrives in pieces, which some servers cut in the middle of a surrogate pair."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._half = ""
        self.length = 0

    def add(self, piece: str) -> str:
        text, self._half = self._half + piece, ""
        if not text.isascii():
            if "\ud800" <= text[-1] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = fix_surrogates(text)
        self._pieces.append(text)
        self.length += len(text)
        return text

    def __str__(self) -> str:
        return "".join(self._pieces)


@dataclass
class OpenCall:
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)
    pieces_reported: int = 0

    def add(self, piece: object) -> None:
        """Add to the arguments. Some servers give a value where the protocol has text."""
        text = piece if isinstance(piece, str) else json.dumps(piece, ensure_ascii=False)
        self.arguments.append(text)

    @property
    def is_whole(self) -> bool:
        may_be = self.arguments and self.arguments[-1].rstrip().endswith("}")
        return bool(may_be) and isinstance(_parsed("".join(self.arguments)), dict)

    def replace(self, whole: object) -> None:
        self.arguments.clear()
        self.add(whole)

    def whole_arguments(self) -> str:
        """Join the pieces. Some servers open with `{}`, or repeat all that came before."""
        joined = "".join(self.arguments)
        if len(self.arguments) < 2 or _parsed(joined) is not None:
            return joined
        opening, rest = self.arguments[0], "".join(self.arguments[1:])
        *earlier, last = self.arguments
        whole = _parsed(last)
        is_repeat = all(map(last.startswith, earlier)) or _parsed("".join(earlier)) == whole
        if isinstance(whole, dict) and is_repeat:
            return last
        is_placeholder = opening == "{}" or _parsed(opening) == _parsed(rest) is not None
        return rest if is_placeholder else joined


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


class ReplyBuilder:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self.text = _OpenText()
        self.reasoning = _OpenText()
        self._think_tags = ThinkTagSplitter()
        self.calls: list[OpenCall] = []
        self.state: Any = None
        self.reason: StopReason | None = None
        """None until the server has said why the reply ended."""
        self.closed = False
        """The server has said that nothing more will come."""
        self.may_omit_reason = False
        """Whether a closed stream is whole without a reason. Gateways close broken ones too."""
        self._has_refused = False

    @property
    def progress(self) -> tuple[int, ...]:
        """A value that changes whenever the reply grows, and stays the same for a keep-alive."""
        pieces = sum(len(call.arguments) + 1 for call in self.calls)
        return self.text.length, self.reasoning.length, pieces, len(self.state or ())

    def end(self, given: object) -> None:
        """Take the server's reason for the end. Where it gives several, the worst one counts."""
        name = str(given or "").strip().lower().partition(":")[0]
        if name not in ("", "null", "none"):
            reasons = _stop_reason(name), self.reason or StopReason.DONE
            self.reason = min(reasons, key=_WORST_FIRST.index)

    def add_refusal(self, text: str) -> Iterator[TextDelta | ReasoningDelta]:
        """Add the words with which the model declines. The reply is refused however it ends."""
        self._has_refused = True
        return self.add_text(text)

    def add_text(self, text: str) -> Iterator[TextDelta | ReasoningDelta]:
        return self._deltas(self._think_tags.feed(text))

    def flush(self) -> Iterator[TextDelta | ReasoningDelta]:
        """Give the text that was held back in case it was the start of a tag."""
        return self._deltas(self._think_tags.flush())

    def add_reasoning(self, text: str) -> ReasoningDelta:
        return ReasoningDelta(self.reasoning.add(text))

    def new_arguments(self) -> str:
        """The argument text that has arrived since the last call of this method."""
        pieces = []
        for call in self.calls:
            pieces += call.arguments[call.pieces_reported :]
            call.pieces_reported = len(call.arguments)
        return fix_surrogates("".join(pieces))

    def begin_call(self, call_id: object, name: object) -> OpenCall:
        if len(self.calls) == MOST_CALLS:
            raise ProviderError(
                ErrorCode.SERVER_FAILED,
                f"The model made over {MOST_CALLS:,} tool calls in one reply, so it was stopped "
                "and none of them ran. Send again, or choose another model.",
            )
        call_id, name = (fix_surrogates(str(text or "")) for text in (call_id, name))
        self.calls.append(OpenCall(call_id, name))
        return self.calls[-1]

    def finished(self) -> Finished:
        reason = StopReason.REFUSED if self._has_refused else self.reason or StopReason.DONE
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(self.calls, start=1):
            call_id = call.id or f"call_{number}"
            while call_id in calls:
                call_id += f"_{number}"
            # No arguments is how a call without any is written, unless the reply was cut short.
            empty = "{}" if reason == "done" else ""
            arguments = fix_surrogates(call.whole_arguments()) or empty
            calls[call_id] = ToolCall(id=call_id, name=call.name, arguments=arguments)
        state = self.state if _is_within(self.state, _STATE_MAX_DEPTH) else None
        payload = json.loads(fix_surrogates(json.dumps(state, ensure_ascii=False)))
        reasoning, text = str(self.reasoning), str(self.text)
        if not reasoning:
            reasoning, text = split_unopened(text)
        echo = ProviderState(origin=self._origin, payload=payload, is_signed=_is_signed(payload))
        message = AssistantMessage(
            text=text,
            reasoning=reasoning,
            tool_calls=tuple(calls.values()),
            echo=echo if payload else None,
        )
        return Finished(message, reason)

    def _deltas(self, parts: Iterator[tuple[bool, str]]) -> Iterator[TextDelta | ReasoningDelta]:
        for is_reasoning, part in parts:
            if part:
                yield self.add_reasoning(part) if is_reasoning else TextDelta(self.text.add(part))


def _is_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_within(child, depth - 1) for child in children)


def _is_signed(state: object) -> bool:
    if isinstance(state, dict):
        return any(map(state.get, _SIGNATURE_KEYS)) or any(map(_is_signed, state.values()))
    return isinstance(state, list) and any(map(_is_signed, state))


def in_order(
    text: str, calls: Sequence[ToolCall], layout: Sequence[Mapping[str, Any]] | None
) -> Iterator[tuple[str | ToolCall | None, dict[str, Any]]]:
    """A reply's parts as they arrived, each with the fields that its protocol wants back.

    A slot of the layout has `fields`, and stands for the text as far as `text_end`, for the next
    `call`, or else for reasoning, which is given as None.
    """
    start, waiting = 0, list(calls)
    for slot in layout or ():
        if "text_end" in slot:
            piece, start = text[start : slot["text_end"]], slot["text_end"]
            if piece.strip():
                yield piece, slot["fields"]
        elif "call" not in slot:
            yield None, slot["fields"]
        elif waiting:
            yield waiting.pop(0), slot["fields"]
    if text[start:].strip():
        yield text[start:], {}
    for call in waiting:
        yield call, {}


def count(fields: object, *path: str) -> int:
    """The count at this path, or 0 where there is none that makes sense."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    if isinstance(fields, bool) or not isinstance(fields, int | float):
        return 0
    return int(fields) if 0 < fields < _MAX_COUNT else 0


def amount(value: object) -> float | None:
    """A sum or a quantity, given as a number or as text, unless it is negative or absurd."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return number if 0 <= (number := float(value)) < _MAX_AMOUNT else None
    return None


def merge_usage(known: object, news: object) -> Any:
    """Merge a later usage report into an earlier one. It can't erase what was already counted."""
    if isinstance(known, dict) and isinstance(news, dict):
        return known | {name: merge_usage(known.get(name), value) for name, value in news.items()}
    is_figure = isinstance(news, int | float) and 0 < (amount(news) or 0) < _MAX_COUNT
    return news if is_figure or not known else known


def openai_usage(usage: Mapping[str, Any], asked: str, answered: str) -> Iterator[Reported]:
    """Read usage in OpenAI's shape, whose two protocols differ only in the names of the sides."""
    prompt = count(usage, f"{asked}_tokens")
    if not prompt:  # Some servers fill in zeros for what they did not count.
        return
    details = f"{asked}_tokens_details"
    read = count(usage, details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    read = read or count(usage, "cached_tokens")
    write = count(usage, details, "cache_write_tokens")
    write = write or count(usage, "cache_creation_input_tokens")
    completion, total = count(usage, f"{answered}_tokens"), count(usage, "total_tokens")
    reasoning = count(usage, f"{answered}_tokens_details", "reasoning_tokens")
    # Some gateways give the cached part beside the prompt, as Anthropic does, and not inside it.
    if total - prompt - completion == read + write != reasoning:
        prompt += read + write
    read = min(read, prompt)
    write = min(write, prompt - read)
    # xAI and Gemini leave reasoning out of the completion, but not out of the total.
    output = max(completion, total - prompt)
    counts = TokenCounts(
        fresh_input=prompt - read - write,
        cache_read=read,
        cache_write=write,
        output=output,
        reasoning=min(reasoning or output - completion, output),
    )
    yield Reported(counts, _cost(usage))


def _cost(usage: Mapping[str, Any]) -> float | None:
    cost = amount(usage.get("cost"))
    if (ticks := amount(usage.get("cost_in_usd_ticks"))) is not None:
        cost = ticks / _TICKS_A_DOLLAR
    elif usage.get("is_byok") is True:  # The cost is then only OpenRouter's fee.
        details = usage.get("cost_details")
        upstream = amount(isinstance(details, dict) and details.get("upstream_inference_cost"))
        cost = None if cost is None or upstream is None else cost + upstream
    return cost if cost is not None and cost < _MAX_COST_DOLLARS else None
