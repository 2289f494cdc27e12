"""One connection to an MCP server: its handshake, and the requests that are made over it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp.client import Client, MCPMessage, SendNext
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ullage import __version__
from ullage.domain.errors import UllageError
from ullage.mcp.definition import ServerAddress, ServerProgram
from ullage.mcp.limits import DISCOVER_WAIT_S, LIST_WAIT_S
from ullage.mcp.listing import ListedPrompt, ListedResource, ToolListing
from ullage.mcp.sdk.content import prompt_output, repair_result, resource_output, tool_output
from ullage.mcp.sdk.lists import list_prompts, list_resources, list_tools, repair_page
from ullage.mcp.sdk.stdio import stdio_transport
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.mcp.sdk.web import web_transport
from ullage.providers.addresses import host_of
from ullage_daemon.protocol.tools import ToolOutput

T = TypeVar("T")

# A server that adds ten tools says so ten times.
_RELIST_GAP_S = 0.05

# One timeout may be a slow call, but a server that has two in a row is taken to be stuck.
_STUCK_AT_TIMEOUTS = 2

_CLIENT = types.Implementation(name="ullage", version=__version__)


class McpConnection:
    """A connection whose error messages are predicates, to be put after the server's name."""

    def __init__(
        self, target: ServerProgram | ServerAddress, status: TransportStatus, *, is_legacy: bool
    ) -> None:
        self.status = status
        self._is_legacy = is_legacy
        """Whether it opens with `initialize`, and not with `server/discover`."""
        self._target = target
        self._client: Client | None = None
        self._list_changed = asyncio.Event()
        self._timeouts = 0
        # Streamable HTTP answers every request, and may be waiting for the user to sign in.
        self._may_go_unanswered = isinstance(target, ServerProgram) or target.is_sse

    @property
    def is_initialized(self) -> bool:
        return self._client is not None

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
        request = self._client.call_tool(tool, arguments)
        return await self._answer(request, tool_output, timeout_s)

    async def get_prompt(
        self, name: str, arguments: dict[str, str], timeout_s: float
    ) -> ToolOutput:
        assert self._client
        request = self._client.get_prompt(name, arguments)
        return await self._answer(request, prompt_output, timeout_s)

    async def read_resource(self, uri: str, timeout_s: float) -> ToolOutput:
        assert self._client
        return await self._answer(self._client.read_resource(uri), resource_output, timeout_s)

    async def prompts(self) -> list[ListedPrompt]:
        return await self._list(list_prompts, "prompts")

    async def resources(self) -> list[ListedResource]:
        return await self._list(list_resources, "resources")

    async def _list(self, fetch: Callable[[Client], Awaitable[list[T]]], what: str) -> list[T]:
        """Fetch a list. If that fails, it is empty, and the server's tools are none the worse."""
        assert self._client
        try:
            async with asyncio.timeout(LIST_WAIT_S):
                return await fetch(self._client)
        except (MCPError, ValidationError, RuntimeError, TimeoutError) as error:
            # Many servers declare what they have no handler for, and mean that they have none.
            if not (isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND):
                self.status.warn(f"did not list its {what}.")
            return []

    async def _answer(
        self, request: Awaitable[T], convert: Callable[[T], ToolOutput], timeout_s: float
    ) -> ToolOutput:
        try:
            async with asyncio.timeout(timeout_s):
                result = await request
            self._timeouts = 0
            return convert(result)
        except TimeoutError:
            self._timeouts += 1
            late = f"did not answer in {timeout_s:g} s. If it needs longer, raise tool_timeout_sec."
            if self._timeouts < _STUCK_AT_TIMEOUTS:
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
            client_info=_CLIENT,
            mode="legacy" if self._is_legacy else "auto",
            middleware=[self._intercept],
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
                    listing = ToolListing(
                        tools=await list_tools(client),
                        instructions=client.instructions or "",
                        is_legacy=client.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS,
                    )
                    await on_listing(listing)
                    await self._list_changed.wait()
                    await asyncio.sleep(_RELIST_GAP_S)
        except Exception as error:  # noqa: BLE001 - whatever a server causes, work goes on
            self._end_for(error)

    async def _intercept(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """Repair lists and results, and cut short the wait for the first `server/discover`."""
        if message.method == "server/discover" and self._may_go_unanswered:
            self._may_go_unanswered = False
            with anyio.move_on_after(DISCOVER_WAIT_S):
                return await send(message)
            raise MCPError(types.REQUEST_TIMEOUT, "No answer")  # The SDK then sends `initialize`.
        if message.method == "tools/call":
            return repair_result(await send(message))
        return repair_page(message.method, await send(message), self.status.warn)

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
