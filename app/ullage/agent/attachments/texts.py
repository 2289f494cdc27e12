"""Keeps a message's attachments within their limits, and masks the secrets in them."""

import asyncio
from collections.abc import Callable, Iterable

from ullage.domain.errors import SetupError
from ullage.domain.messages import BUDGET_TOKENS, CHARS_PER_TOKEN, Attachment, UserMessage
from ullage.domain.text import fix_surrogates
from ullage.executor.client import Executor
from ullage_daemon.protocol.secrets import Masker
from ullage_daemon.protocol.tools import MaskExcerpt

_BUDGET_CHARS = BUDGET_TOKENS * CHARS_PER_TOKEN
# A cut falls between lines, unless that would waste more of the budget than this.
_SLACK_CHARS = 1_000
# With more images than this in a request, Anthropic lowers the size that it accepts.
MAX_ATTACHMENTS = 20


def attach_start(name: str, text: str) -> Attachment:
    if len(text) <= _BUDGET_CHARS:
        return Attachment(name=name, text=text)
    line_end = text.rfind("\n", _BUDGET_CHARS - _SLACK_CHARS, _BUDGET_CHARS + 1)
    return Attachment(name=name, text=text, sent_to=line_end if line_end > 0 else _BUDGET_CHARS)


def attach_end(name: str, text: str, max_chars: int = _BUDGET_CHARS) -> Attachment:
    if (over := len(text) - max_chars) <= 0:
        return Attachment(name=name, text=text)
    line_start = text.find("\n", over - 1, over + _SLACK_CHARS) + 1
    return Attachment(name=name, text=text, sent_from=line_start or over)


def pasted(text: str, window_tokens: int | None) -> Attachment:
    """Attach pasted text in full, unless it is more than the window could ever hold."""
    name, text = "Pasted text", fix_surrogates(text)
    if window_tokens and len(text) > window_tokens * CHARS_PER_TOKEN:
        return attach_start(name, text)
    return Attachment(name=name, text=text)


def check_count(attachments: int) -> None:
    if attachments > MAX_ATTACHMENTS:
        raise SetupError(
            "bad_attachment",
            f"A message takes at most {MAX_ATTACHMENTS} attachments. Send the rest in another.",
        )


async def mask_attachments(
    message: UserMessage, executor: Executor, keys: Callable[[], Iterable[str]]
) -> UserMessage:
    """Mask secrets in the attachments, as in a tool's output. Typed text stays as it is."""
    if not message.attachments:
        return message
    check_count(sum(not each.comment for each in message.attachments))
    masker = Masker(keys())
    attachments = [await _mask_attachment(each, executor, masker) for each in message.attachments]
    return message.model_copy(update={"attachments": tuple(attachments)})


async def _mask_attachment(attachment: Attachment, executor: Executor, keys: Masker) -> Attachment:
    if attachment.image:
        return attachment
    keyless = await asyncio.to_thread(keys.text, attachment.text)  # No daemon gets a key.
    text = (await executor.call(MaskExcerpt(paths=[], text=keyless))).text
    if attachment.sent_from:
        return attach_end(attachment.name, text, len(attachment.sent_text))
    if attachment.is_cut:
        return attach_start(attachment.name, text)
    return attachment.model_copy(update={"text": text})
