"""The last look at a message's attachments, wherever they came from, before it is stored."""

import asyncio
from collections.abc import Iterable

from ullage.agent.attachments.texts import keeping_end, keeping_start
from ullage.domain.errors import SetupError
from ullage.domain.messages import Attachment, UserMessage
from ullage.executor.client import Executor
from ullage_daemon.protocol.review import MaskExcerpt
from ullage_daemon.protocol.secrets import Masker

# With more images than this in a request, Anthropic lowers the size that it accepts.
MAX_ATTACHMENTS = 20


def check_count(attachments: int) -> None:
    if attachments > MAX_ATTACHMENTS:
        raise SetupError(
            "bad_attachment",
            f"A message takes at most {MAX_ATTACHMENTS} attachments. Send the rest in another.",
        )


async def masked(message: UserMessage, executor: Executor, keys: Iterable[str]) -> UserMessage:
    """Without the secrets that a tool's output would lose. What was typed stays as it is."""
    check_count(len(message.attachments))
    masker = Masker(keys)
    attachments = [await _masked(each, executor, masker) for each in message.attachments]
    return message.model_copy(update={"attachments": tuple(attachments)})


async def _masked(attachment: Attachment, executor: Executor, keys: Masker) -> Attachment:
    if attachment.image:
        return attachment
    keyless = await asyncio.to_thread(keys.text, attachment.text)  # No daemon gets a key.
    text = (await executor.call(MaskExcerpt(paths=[], text=keyless))).text
    if attachment.sent_from:
        return keeping_end(attachment.name, text, len(attachment.sent_text))
    if attachment.is_cut:
        return keeping_start(attachment.name, text)
    return Attachment(name=attachment.name, text=text)
