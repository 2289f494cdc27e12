"""Turns the blocks of an editor's prompt into a message with attachments."""

import base64
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from ullage.agent.api import attachment_of, check_count, image_attachment
from ullage.domain.errors import SetupError
from ullage.domain.messages import Attachment, UserMessage, as_message


def message_of(blocks: Sequence[object], workspace: str) -> UserMessage:
    """A link is only named, as `@` does in the window. What the editor embeds is attached."""
    text, attachments = "", list[Attachment]()
    try:
        for block in blocks:
            words, attachment = _read(block, workspace)
            is_apart = not (text and words) or text[-1].isspace() or words[0].isspace()
            text += words if is_apart else f" {words}"
            attachments += filter(None, [attachment])
            check_count(len(attachments))
    except ValueError as error:
        message = f"The prompt has a URI or base64 that can't be read: {error}."
        raise SetupError("bad_request", message) from error
    if not (text.strip() or attachments):
        raise SetupError("bad_request", "The prompt is empty. Say what you want done.")
    return as_message(text, attachments)


def _read(block: object, workspace: str) -> tuple[str, Attachment | None]:
    match block:
        case schema.TextContentBlock():
            return block.text, None
        case schema.ImageContentBlock():
            return "", image_attachment("Image", base64.b64decode(block.data))
        case schema.ResourceContentBlock():
            return _mention(block.uri, workspace), None
        case schema.EmbeddedResourceContentBlock(resource=resource):
            data = (
                resource.text.encode(errors="replace")
                if isinstance(resource, schema.TextResourceContents)
                else base64.b64decode(resource.blob)
            )
            attachment = attachment_of(_path(resource.uri), data) if data.strip() else None
            return _mention(resource.uri, workspace), attachment
    raise SetupError("bad_request", "Ullage takes text, images and files, but no audio.")


def _path(uri: str) -> Path:
    return Path(url2pathname(urlsplit(uri).path))


def _mention(uri: str, workspace: str) -> str:
    """A file's path within the project, with the lines that are selected, or else the URI."""
    parts, path = urlsplit(uri), _path(uri)
    if parts.scheme != "file":
        return f"`{uri}`"
    shown = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    return f"`{shown}#{parts.fragment}`" if parts.fragment else f"`{shown}`"
