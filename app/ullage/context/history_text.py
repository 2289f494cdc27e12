"""History as plain text for a summariser, and what is made of its reply."""

import re
from collections.abc import Iterator

from ullage.context.blocks import rendered_blocks
from ullage.context.calibration import Calibration
from ullage.context.state import Context
from ullage.context.truncation import head
from ullage.context.wording import in_full
from ullage.domain.messages import AssistantMessage, Message, Note, ToolResult, UserMessage
from ullage.domain.rewrites import Span
from ullage.domain.text import shorten

_FACTS_HEADING = re.compile(r"^[#*\s]*durable facts[:*\s]*$", re.IGNORECASE | re.MULTILINE)
_REQUEST_CHARS = 300


def history_text(context: Context, span: Span) -> str:
    """The span as the model last saw it: folded calls as lines, and nothing that was left out."""
    blocks = [block for block in context.blocks if span.holds(block.seq)]
    return "\n\n".join(
        message_text(message)
        for each in rendered_blocks(blocks, context.left_out)
        for message in each.messages
    )


def message_text(message: Message) -> str:
    match message:
        case UserMessage():
            return in_full(message)
        case Note():
            return f"[App]\n{message.text}"
        case ToolResult():
            return f"[Result of {message.name}]\n{message.text}"
        case AssistantMessage():
            calls = (f"[Call] {call.name} {call.arguments}" for call in message.tool_calls)
            return "\n".join(["[Assistant]", *filter(None, [message.text]), *calls])


def split_facts(reply: str) -> tuple[str, str]:
    """A summariser's reply as its summary and its durable facts, a list that may be empty."""
    summary, *rest = _FACTS_HEADING.split(reply, maxsplit=1)
    facts = [line for text in rest for line in text.splitlines() if line.startswith(("- ", "* "))]
    return summary.strip(), "\n".join(facts)


def without_a_model(context: Context, span: Span, calibration: Calibration, max_tokens: int) -> str:
    """Make a stand-in for a summary without a model: the last summary, and the requests since."""

    def lines() -> Iterator[str]:
        yield "No summary could be made. Use `recall` for what is missing."
        for block in reversed(context.blocks):
            is_included = span.holds(block.seq) and block.seq not in context.left_out
            if is_included and isinstance(block.message, UserMessage):
                yield f"{block.seq} The user asked: {shorten(block.message.gist, _REQUEST_CHARS)}"
        if context.compaction:
            yield f"Before that: {context.compaction.summary}"

    return head("\n".join(lines()), calibration, max_tokens)
