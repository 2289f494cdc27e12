"""The `recall` tool: gives back from the log anything that was folded, summarised or cut."""

import asyncio
import heapq
import re
from collections.abc import Callable

from pydantic import NonNegativeInt

from ullage.agent.state import ConversationState
from ullage.agent.tools.base import Arguments, Concurrency, Id, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.context.history_text import message_text
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.events import Entry
from ullage.domain.messages import AssistantMessage, Message, ToolResult, UserMessage
from ullage.domain.text import shorten

_MOST_MATCHES = 20
_MOST_WORDS = 20
_EXCERPT_CHARS = 160


class RecallArguments(Arguments):
    id: Id | None = None
    query: str = ""
    offset: NonNegativeInt = 0


class RecallTool(Tool[RecallArguments]):
    name = "recall"
    description = "Get back folded or summarised history by id, or search it, or one id, for words."
    arguments = RecallArguments
    concurrency = Concurrency.READS

    @classmethod
    def describe(cls, arguments: RecallArguments) -> CallDescription:
        subject = f"{arguments.id or ''}  {arguments.query}".strip()
        return CallDescription("Recall", subject, "clock")

    async def run(self, arguments: RecallArguments, context: ToolContext) -> Resizable:
        words = list(dict.fromkeys(arguments.query.casefold().split()))[:_MOST_WORDS]
        words += [" ".join(words)] * (len(words) > 1)  # The words in a row count once more.
        if arguments.id is not None:
            text = await _by_id(context.state, arguments.id)
            text = await asyncio.to_thread(_within, text, words) if words else text
        elif words:
            text = await _by_words(context.state, words)
        else:
            raise ToolError("Give an id or a query.")
        return Resizable.of_text(text, arguments.offset, context.max_bytes)


async def _by_id(state: ConversationState, seq: int) -> str:
    entries = await state.log.after(seq - 1, limit=1)
    recallable = await _filter(state)
    message = recallable(entries[0]) if entries and entries[0].seq == seq else None
    if message is None:
        raise ToolError(f"There is nothing to recall with id {seq}. Try a query.")
    if not isinstance(message, ToolResult):
        return message_text(message)
    replies = await state.log.latest(AssistantMessage, before_seq=seq, limit=1)
    calls = tuple(c for _, reply in replies for c in reply.tool_calls if c.id == message.call_id)
    return f"{message_text(AssistantMessage(text='', tool_calls=calls))}\n{message_text(message)}"


def _within(text: str, words: list[str]) -> str:
    """List the lines of one item that have most of the words, with the offset to read on from."""
    lines = ((line.start(), line[0]) for line in re.finditer(r".+", text))
    ranked = ((_count(line, words), offset, line) for offset, line in lines)
    best = heapq.nlargest(_MOST_MATCHES, (r for r in ranked if r[0]), key=lambda r: r[0])
    if not best:
        return "That item has none of those words. Leave out the query to get all of it."
    found = (f"(offset={at}) {_excerpt(line, words)[1]}" for _, at, line in best)
    return "\n".join(["Matching lines, best first:", *found])


async def _by_words(state: ConversationState, words: list[str]) -> str:
    recallable = await _filter(state)

    def match(entry: Entry) -> tuple[int, str] | None:
        message = recallable(entry)
        if message is None or _is_recall(message):
            return None
        text = message_text(message)
        if not (count := _count(text, words)):
            return None
        start, excerpt = _excerpt(text, words)
        is_attached = isinstance(message, UserMessage) and message.attachments
        place = f"{entry.seq} (offset={start})" if is_attached else entry.seq
        return count, f"{place} {excerpt}"

    found = await state.log.search(words, match, _MOST_MATCHES)
    if not found:
        return "Nothing in this conversation has any of those words."
    return "\n".join(["Matches by id, best first:", *found])


def _count(text: str, words: list[str]) -> int:
    folded = text.casefold()
    return sum(word in folded for word in words)


def _excerpt(text: str, words: list[str]) -> tuple[int, str]:
    """Cut out the text around the longest word that it has, which is likely to be the rarest."""
    folded = text.casefold()
    word = max((word for word in words if word in folded), key=len)
    start = max(0, folded.find(word) - _EXCERPT_CHARS // 3)
    return start, shorten(text[start:], _EXCERPT_CHARS)


async def _filter(state: ConversationState) -> Callable[[Entry], Message | None]:
    """Return a filter that hides what the user left out, and the calls of left-out results."""
    left_out = state.context.left_out.copy()
    hidden_calls = set()
    for seq in left_out:
        for entry in await state.log.after(seq - 1, limit=1):
            if isinstance(entry.event, ToolResult):
                replies = await state.log.latest(AssistantMessage, before_seq=seq, limit=1)
                hidden_calls |= {(reply.seq, entry.event.call_id) for reply, _ in replies}

    def recallable(entry: Entry) -> Message | None:
        message = entry.event
        if entry.seq in left_out or not isinstance(message, Message):
            return None
        if not isinstance(message, AssistantMessage):
            return message
        calls = tuple(c for c in message.tool_calls if (entry.seq, c.id) not in hidden_calls)
        return message.model_copy(update={"tool_calls": calls})

    return recallable


def _is_recall(message: Message) -> bool:
    if isinstance(message, AssistantMessage):
        return not message.text and all(call.name == "recall" for call in message.tool_calls)
    return isinstance(message, ToolResult) and message.name == "recall"
