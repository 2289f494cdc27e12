"""Converts a tool's result, a prompt or a resource to a text and at most one image."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from ullage_daemon.limits import IMAGE_MAX_BYTES
from ullage_daemon.protocol.tools import ToolOutput

_Image = tuple[str, str]
"""An image's media type, and its data in base64."""

# An image's type is read from its first bytes, since providers refuse a wrongly stated one.
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}


_BLOCK = TypeAdapter[types.ContentBlock](types.ContentBlock)


def repair_result(result: dict[str, Any]) -> dict[str, Any]:
    """Repair a tool's result before the SDK validates it, and would refuse it for one wrong field.

    The tool has run by then, so the model would make the call again for nothing.
    """
    if result.get("resultType", "complete") != "complete":
        return result
    given, structured = result.get("content") or [], result.get("structuredContent")
    blocks = [_repaired_block(each) for each in (given if isinstance(given, list) else [given])]
    repaired = result | {"content": blocks, "isError": bool(result.get("isError"))}
    if not isinstance(structured, dict | None):  # Older versions of the protocol want an object.
        repaired["structuredContent"] = {"result": structured}
    return repaired


def _repaired_block(given: object) -> object:
    """The block if it is valid, or else a text that holds what it held."""
    if isinstance(given, dict) and given.get("type") == "image":
        given = {"mimeType": "image/png"} | given  # Its real type is read from its bytes.
    with suppress(ValidationError):
        return _BLOCK.validate_python(given).model_dump(by_alias=True, exclude_none=True)
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return {"type": "text", "text": text}


def tool_output(result: types.CallToolResult) -> ToolOutput:
    texts, image = _parts(result.content)
    structured = result.structured_content
    if structured is not None and not any(_repeats(text, structured) for text in texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return _output(texts, image, is_error=bool(result.is_error))


def prompt_output(result: types.GetPromptResult) -> ToolOutput:
    """Join a prompt's messages. A dialogue keeps its roles as labels."""
    texts, image = _parts([message.content for message in result.messages])
    if any(message.role != "user" for message in result.messages):
        texts = [f"[{m.role}]\n{text}" for m, text in zip(result.messages, texts, strict=True)]
    return _output(texts, image)


def resource_output(result: types.ReadResourceResult) -> ToolOutput:
    blocks: list[types.ContentBlock] = []
    for part in result.contents:
        if isinstance(part, types.BlobResourceContents) and _image(part.blob):
            blocks.append(types.ImageContent(data=part.blob, mime_type=part.mime_type or ""))
        elif isinstance(part, types.TextResourceContents) and len(result.contents) == 1:
            blocks.append(types.TextContent(text=part.text))
        else:
            blocks.append(types.EmbeddedResource(resource=part))
    return _output(*_parts(blocks))


def _parts(blocks: Sequence[types.ContentBlock]) -> tuple[list[str], _Image | None]:
    """A text for each block, and the first image."""
    texts, image = [], None
    for block in blocks:
        if isinstance(block, types.ImageContent) and not image and (image := _image(block.data)):
            texts.append("[Image]")
        else:
            texts.append(_text(block))
    return texts, image


def _output(texts: list[str], image: _Image | None, *, is_error: bool = False) -> ToolOutput:
    image_type, image_base64 = image or (None, None)
    return ToolOutput(
        "\n".join(texts) or "[No output]",
        is_error=is_error,
        image_type=image_type,
        image_base64=image_base64,
    )


def _repeats(text: str, structured: object) -> bool:
    """Whether the text is the structured content over again, bare or as an SDK wraps a value."""
    forms = [text]
    with suppress(ValueError, RecursionError):
        forms.append(json.loads(text))
    wrapped = isinstance(structured, dict) and len(structured) == 1 and [*structured.values()]
    return structured in forms or bool(wrapped and wrapped[0] in forms)


def _image(encoded: str) -> _Image | None:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return None
    kind = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)
    fits = len(data) <= IMAGE_MAX_BYTES
    return (kind, base64.b64encode(data).decode()) if kind and fits else None


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{block.resource.uri} is binary, and is left out]"
        case types.ResourceLink():
            return f"[Link to {block.name}: {block.uri}]"
        case types.ImageContent():
            return f"[An image is left out: a result has one, of {IMAGE_MAX_BYTES:,} bytes at most]"
    return f"[Content of type {block.mime_type} is left out]"
