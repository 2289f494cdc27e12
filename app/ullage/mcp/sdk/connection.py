"""One connection to a server, from its start to its end."""

import asyncio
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
from ullage.mcp.sdk.results import output_of
from ullage.mcp.sdk.stdio import stdio_transport
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.mcp.sdk.web import web_transport
from ullage.providers.addresses import host_of
from ullage_daemon.protocol.tools import ToolOutput

# A server that adds ten tools says so ten times.
_RELIST_GAP_S = 0.05


class McpConnection:
    """The message of each error that it gives follows the server's name."""

    def __init__(self, target: ServerProgram | ServerAddress, wire: TransportStatus) -> None:
        self.wire = wire
        self._target = target
        self._client: Client | None = None
        self._list_changed = asyncio.Event()

    async def run(
        self, on_listing: Callable[[ToolListing], Awaitable[None]], sign_in: bool
    ) -> None:
        """Until `wire.end`. Cancelling it instead would cut short the SDK's clearing up."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._serve, on_listing, sign_in)
            await asyncio.wait([self.wire.ended])
            tasks.cancel_scope.cancel()

    async def call(self, tool: str, arguments: dict[str, Any], timeout_s: float) -> ToolOutput:
        """Cancelling this tells the server to stop."""
        assert self._client
        try:
            return output_of(await self._client.call_tool(tool, arguments, timeout_s))
        except RequestTimeoutError:
            raise UllageError(
                "mcp_timeout",
                f"did not answer in {timeout_s:g} s. If it needs longer, raise tool_timeout_sec.",
            ) from None
        except SessionNotFoundError:
            self.wire.end("has forgotten this connection.")
        except MCPError as error:
            if error.code != types.CONNECTION_CLOSED:
                return ToolOutput(error.message, is_error=True)
            self._end_for(error)
        except (ValidationError, RuntimeError) as error:
            raise UllageError("mcp_failed", "gave an answer that is not MCP.", str(error)) from None
        raise self.wire.ended.result()

    async def _serve(
        self, on_listing: Callable[[ToolListing], Awaitable[None]], sign_in: bool
    ) -> None:
        client = Client(
            stdio_transport(self._target, self.wire)
            if isinstance(self._target, ServerProgram)
            else web_transport(self._target, self.wire, sign_in),
            client_info=types.Implementation(name="ullage", version=__version__),
            message_handler=self._hear,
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
        """Older servers send their news unasked, and refuse this."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(MCPError, RuntimeError, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._list_changed.set()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._list_changed.set()

    def _end_for(self, error: BaseException) -> None:
        match error:
            case BaseExceptionGroup():
                self._end_for(error.exceptions[0])
            case UllageError():
                self.wire.end(error.message, error.detail, error.code)
            case MCPError() if error.__cause__:
                self._end_for(error.__cause__)
            case MCPError() if "event" in error.message and "limit" in error.message:
                self.wire.end_for_size()
            case httpx2.TransportError() if isinstance(self._target, ServerAddress):
                where = host_of(self._target.url)
                self.wire.end(f"can't be reached at {where}. Check its url.", str(error))
            case OSError():
                self.wire.end(f"can't start: {error.strerror}.")
            case _:
                self.wire.end("did not answer as an MCP server does.", str(error))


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
