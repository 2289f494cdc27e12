"""The `recall` tool: gives back from the log anything that was folded, summarised or cut."""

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
_EXCERPT_CHARS = 160


class RecallArguments(Arguments):
    id: Id | None = None
    query: str = ""
    offset: NonNegativeInt = 0


class RecallTool(Tool[RecallArguments]):
    name = "recall"
    description = "Get back folded or summarised history by id, or search it for words."
    arguments = RecallArguments
    concurrency = Concurrency.READS

    @classmethod
    def describe(cls, arguments: RecallArguments) -> CallDescription:
        subject = f"{arguments.id or ''}  {arguments.query}".strip()
        return CallDescription("Recall", subject, "clock")

    async def run(self, arguments: RecallArguments, context: ToolContext) -> Resizable:
        if arguments.id is not None:
            text = await _by_id(context.state, arguments.id)
        elif words := arguments.query.split():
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


async def _by_words(state: ConversationState, words: list[str]) -> str:
    folded_words = [word.casefold() for word in words]
    recallable = await _filter(state)

    def excerpt(entry: Entry) -> str | None:
        message = recallable(entry)
        if message is None or _is_recall(message):
            return None
        text = message_text(message)
        folded = text.casefold()
        if not all(word in folded for word in folded_words):
            return None
        start = max(0, folded.find(folded_words[0]) - _EXCERPT_CHARS // 3)
        is_attached = isinstance(message, UserMessage) and message.attachments
        place = f"{entry.seq} (offset={start})" if is_attached else entry.seq
        return f"{place} {shorten(text[start:], _EXCERPT_CHARS)}"

    found = await state.log.search(words, excerpt, _MOST_MATCHES)
    if not found:
        return "Nothing in this conversation has all those words."
    return "\n".join(["Matches by id, newest first:", *found])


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
