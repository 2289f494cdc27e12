"""One connection to an MCP server, and the conversion of its tools' results for a model."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import MCPError, RequestTimeoutError, SessionNotFoundError
from pydantic import ValidationError

from ullage import __version__
from ullage.domain.errors import UllageError
from ullage.mcp.definition import ServerAddress, ServerProgram
from ullage.mcp.limits import MESSAGE_MAX_BYTES, MOST_TOOLS
from ullage.mcp.listing import ListedTool, ToolListing
from ullage.mcp.sdk.stdio import stdio_transport
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.mcp.sdk.web import web_transport
from ullage.providers.addresses import host_of
from ullage_daemon.limits import IMAGE_MAX_BYTES
from ullage_daemon.protocol.tools import ToolOutput

# A server that adds ten tools says so ten times.
_RELIST_GAP_S = 0.05

# One timeout may be a slow call, but a server that has two in a row is taken to be stuck.
_WEDGED_AT_TIMEOUTS = 2

# An image's type is read from its first bytes, since providers refuse a wrongly stated one.
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}


class McpConnection:
    """A connection whose error messages are predicates, to be put after the server's name."""

    def __init__(self, target: ServerProgram | ServerAddress, status: TransportStatus) -> None:
        self.status = status
        self._target = target
        self._client: Client | None = None
        self._list_changed = asyncio.Event()
        self._timeouts = 0

    async def run(
        self, on_listing: Callable[[ToolListing], Awaitable[None]], sign_in: bool
    ) -> None:
        """Serve until `status.end`. Cancelling this instead would cut short the SDK's clean-up."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._serve, on_listing, sign_in)
            await asyncio.wait([self.status.ended])
            tasks.cancel_scope.cancel()

    async def call(self, tool: str, arguments: dict[str, Any], timeout_s: float) -> ToolOutput:
        """Call a tool. Cancelling this tells the server to stop."""
        assert self._client
        try:
            result = await self._client.call_tool(tool, arguments, timeout_s)
            self._timeouts = 0
            return output_of(result)
        except RequestTimeoutError:
            self._timeouts += 1
            late = f"did not answer in {timeout_s:g} s. If it needs longer, raise tool_timeout_sec."
            if self._timeouts < _WEDGED_AT_TIMEOUTS:
                raise UllageError("mcp_timeout", late) from None
            self.status.end(f"{late} It was ended, and its next call starts it again.")
        except SessionNotFoundError:
            self.status.end("has forgotten this connection.")
        except MCPError as error:
            if error.code != types.CONNECTION_CLOSED:
                return ToolOutput(error.message, is_error=True)
            self._end_for(error)
        except (ValidationError, RuntimeError) as error:
            raise UllageError("mcp_failed", "gave an answer that is not MCP.", str(error)) from None
        raise self.status.ended.result()

    async def _serve(
        self, on_listing: Callable[[ToolListing], Awaitable[None]], sign_in: bool
    ) -> None:
        client = Client(
            stdio_transport(self._target, self.status)
            if isinstance(self._target, ServerProgram)
            else web_transport(self._target, self.status, sign_in),
            client_info=types.Implementation(name="ullage", version=__version__),
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
        )
        try:
            async with client, anyio.create_task_group() as tasks:
                self._client = client
                tasks.start_soon(self._subscribe, client)
                while True:
                    self._list_changed.clear()
                    await on_listing(await _listing(client))
                    await self._list_changed.wait()
                    await asyncio.sleep(_RELIST_GAP_S)
        except Exception as error:  # noqa: BLE001 - whatever a server causes, work goes on
            self._end_for(error)

    async def _subscribe(self, client: Client) -> None:
        """Subscribe to tool list changes. Older servers send them unasked, and refuse this."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(MCPError, RuntimeError, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._list_changed.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._list_changed.set()

    def _end_for(self, error: BaseException) -> None:
        match error:
            case BaseExceptionGroup():
                self._end_for(error.exceptions[0])
            case UllageError():
                self.status.end(error.message, error.detail, error.code)
            case MCPError() if error.__cause__:
                self._end_for(error.__cause__)
            case MCPError() if "event" in error.message and "limit" in error.message:
                self.status.end_for_size()
            case httpx2.TransportError() if isinstance(self._target, ServerAddress):
                where = host_of(self._target.url)
                self.status.end(f"can't be reached at {where}. Check its url.", str(error))
            case OSError():
                self.status.end(f"can't start: {error.strerror}.")
            case _:
                self.status.end("did not answer as an MCP server does.", str(error))


async def _listing(client: Client) -> ToolListing:
    listed: list[types.Tool] = []
    cursor, size_chars = None, 0
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        listed += page.tools
        size_chars += len(page.model_dump_json())
        if len(listed) > MOST_TOOLS or size_chars > MESSAGE_MAX_BYTES:
            limit = f"{MOST_TOOLS:,} tools, or {MESSAGE_MAX_BYTES // 2**20} MiB"
            raise UllageError("mcp_failed", f"lists more than the limit of {limit}.")
        if not (cursor := page.next_cursor):
            break
    tools = (
        ListedTool(
            name=tool.name,
            description=tool.description or tool.title or "",
            parameters=tool.input_schema,
            claims_read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        )
        for tool in sorted(listed, key=lambda tool: tool.name)
    )
    return ToolListing(tools=tuple(tools), instructions=client.instructions or "")


def output_of(result: types.CallToolResult) -> ToolOutput:
    texts, image = [], None
    for block in result.content:
        if isinstance(block, types.ImageContent) and not image and (image := _image(block.data)):
            texts.append("[Image]")
        else:
            texts.append(_text(block))
    structured = result.structured_content
    if structured is not None and not any(_repeats(text, structured) for text in texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    image_type, image_base64 = image or (None, None)
    return ToolOutput(
        "\n".join(texts) or "[No output]",
        is_error=bool(result.is_error),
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


def _image(encoded: str) -> tuple[str, str] | None:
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
