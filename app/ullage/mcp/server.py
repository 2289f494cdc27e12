"""Runs one MCP server: starts it in the background, and again when it is called after a failure."""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ullage.domain.errors import UllageError
from ullage.domain.text import spell_out_hidden
from ullage.mcp.definition import ServerDefinition, resolve
from ullage.mcp.limits import (
    FIRST_LISTING_WAIT_S,
    FRESH_LISTING_WAIT_S,
    LIST_WAIT_S,
    SIGN_IN_TIMEOUT_S,
)
from ullage.mcp.listing import (
    Listed,
    ListedPrompt,
    ListedResource,
    ToolListing,
    masked,
)
from ullage.models.json_cache import read_saved, save
from ullage.settings import logs
from ullage.settings.blocking import on_own_thread
from ullage.settings.user_environment import user_environment
from ullage_daemon.protocol.secrets import Masker, secret_variables
from ullage_daemon.protocol.tools import ToolOutput

if TYPE_CHECKING:
    from ullage.mcp.sdk.connection import McpConnection

_DETAIL_MAX_CHARS = 600


class ServerState(StrEnum):
    STARTING = "Starting"
    SIGNING_IN = "Signing in"
    READY = "Running"
    SIGNED_OUT = "Needs sign-in"
    FAILED = "Failed"
    STOPPED = "Stopped"


class McpServer:
    def __init__(
        self,
        definition: ServerDefinition,
        listings_dir: Path,
        keys: Callable[[], Collection[str]],
        on_change: Callable[[], None],
    ) -> None:
        self.definition = definition
        self.state = ServerState.STARTING
        self.listing: ToolListing | None = None
        self.problem = ""
        self.warnings: list[str] = []
        self._listing_file = listings_dir / f"{definition.digest}.json"
        self._keys = keys
        self._on_change = on_change
        self._secrets: set[str] = set()
        self._connection: McpConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._started_at_s = 0.0
        self._listed = asyncio.Event()
        self._settled = asyncio.Event()

    def start(self, *, sign_in: bool = False) -> None:
        """Start or restart the server. With `sign_in`, this opens the user's browser."""
        self._end_run()
        self._started_at_s, self.warnings = time.monotonic(), []
        self._set(ServerState.SIGNING_IN if sign_in else ServerState.STARTING)
        self._task = asyncio.create_task(self._run(self._task, sign_in))

    async def stop(self) -> None:
        self._end_run()
        self._set(ServerState.STOPPED, self._sentence("was stopped."))
        if self._task:
            await asyncio.wait([self._task])

    async def settled(self) -> None:
        await self._settled.wait()

    async def wait_for_tools(self) -> None:
        waits = {self._settled: FRESH_LISTING_WAIT_S, self._listed: FIRST_LISTING_WAIT_S}
        for event, most_s in waits.items():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._started_at_s + most_s - time.monotonic()):
                    await event.wait()

    async def ready(self) -> "McpConnection":
        """Wait until the server runs, or raise why it doesn't. One that has failed starts again."""
        if self.state is ServerState.FAILED:
            self.start()
        await self.settled()
        if not self._connection or self.state is not ServerState.READY:
            raise UllageError("mcp_failed", self.problem)
        return self._connection

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolOutput:
        return await self._request(lambda to, timeout_s: to.call(tool, arguments, timeout_s))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> ToolOutput:
        return await self._request(lambda to, timeout_s: to.get_prompt(name, arguments, timeout_s))

    async def read_resource(self, uri: str) -> ToolOutput:
        return await self._request(lambda to, timeout_s: to.read_resource(uri, timeout_s))

    async def prompts(self) -> list[ListedPrompt]:
        """Ask for its prompts as they are now. A server that is not running has none."""
        return await self._list(lambda connection: connection.prompts())

    async def resources(self) -> list[ListedResource]:
        return await self._list(lambda connection: connection.resources())

    async def _list(
        self, fetch: Callable[["McpConnection"], Awaitable[list[Listed]]]
    ) -> list[Listed]:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._started_at_s + LIST_WAIT_S - time.monotonic()):
                await self.settled()
        if not self._connection or self.state is not ServerState.READY:
            return []
        listed = await fetch(self._connection)
        mask = self._masker().text
        return [masked(each, mask) for each in listed]

    async def _request(
        self, send: Callable[["McpConnection", float], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        connection = await self.ready()
        try:
            output = await send(connection, self.definition.table.tool_timeout_sec)
        except UllageError as error:
            if connection.status.ended.done() and connection is self._connection:
                self._fail(error)
                raise UllageError(error.code, self.problem) from None
            self._warn(error.message)
            raise UllageError(error.code, self._sentence(error.message, error.detail)) from None
        return self._masker().output(output)

    async def _run(self, earlier: asyncio.Task[None] | None, sign_in: bool) -> None:
        if earlier:
            await asyncio.wait([earlier])
        if not self.listing:
            self.listing = await asyncio.to_thread(read_saved, self._listing_file, ToolListing)
        if self.listing:
            self._listed.set()
        is_legacy = bool(self.listing and self.listing.is_legacy)
        await self._connect(is_legacy, sign_in, may_retry=not sign_in)

    async def _connect(self, is_legacy: bool, sign_in: bool, *, may_retry: bool) -> None:
        """Serve over one connection. If its handshake fails, start afresh with the other kind.

        Some older servers exit or hang when the first message is not `initialize`.
        """
        try:
            connection = self._connection = await self._new_connection(is_legacy)
        except UllageError as error:
            self._fail(error)
            return
        timeout_s = SIGN_IN_TIMEOUT_S if sign_in else self.definition.table.startup_timeout_sec

        def give_up() -> None:
            if self.state is ServerState.SIGNING_IN:
                connection.status.end("was not signed in to in time.", code="mcp_sign_in")
            elif self.state is ServerState.STARTING:
                advice = "If it needs longer, raise startup_timeout_sec."
                connection.status.end(f"did not start in {timeout_s:g} s. {advice}")

        def is_worth_retrying() -> bool:
            has_failed = connection.status.ended.result().code == "mcp_failed"
            return may_retry and has_failed and not connection.is_initialized

        def report(ended: asyncio.Future[UllageError]) -> None:
            timer.cancel()
            if connection is self._connection and not is_worth_retrying():
                self._fail(ended.result())

        timer = asyncio.get_running_loop().call_later(timeout_s, give_up)
        connection.status.ended.add_done_callback(report)
        await connection.run(self._take_listing, sign_in)
        if connection is self._connection and is_worth_retrying():
            self._connection = None
            await self._connect(not is_legacy, sign_in, may_retry=False)

    async def _new_connection(self, is_legacy: bool) -> "McpConnection":
        environ = await on_own_thread(user_environment)
        target = resolve(self.definition, environ, self._keys())
        self._secrets |= {*target.secrets, *secret_variables(environ, ()).values()}
        logs.withhold(target.secrets)
        await on_own_thread(lambda: importlib.import_module("ullage.mcp.sdk.connection"))
        from ullage.mcp.sdk.connection import McpConnection
        from ullage.mcp.sdk.transport_status import TransportStatus

        status = TransportStatus(self._warn, self._secrets)
        return McpConnection(target, status, is_legacy=is_legacy)

    async def _take_listing(self, listing: ToolListing) -> None:
        listing = masked(listing, self._masker().text)
        if listing != self.listing:
            self.listing = listing
            await asyncio.to_thread(save, self._listing_file, listing)
        if self._connection and not self._connection.status.ended.done():
            self._set(ServerState.READY)

    def _end_run(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.status.end("was stopped.")
        elif self._task and self.state in (ServerState.STARTING, ServerState.SIGNING_IN):
            self._task.cancel()

    def _fail(self, error: UllageError) -> None:
        name = self.definition.name
        state, advice = {
            "mcp_sign_in": (ServerState.SIGNED_OUT, f"Use /mcp login {name}, or Settings."),
            "mcp_unusable": (ServerState.FAILED, ""),
        }.get(error.code, (ServerState.FAILED, f"To try again, use /mcp restart {name}."))
        self._set(state, self._sentence(f"{error.message} {advice}".strip(), error.detail))

    def _warn(self, predicate: str) -> None:
        if (warning := self._sentence(predicate)) not in self.warnings:
            self.warnings.append(warning)
            self._on_change()

    def _sentence(self, predicate: str, detail: str = "") -> str:
        mask = self._masker().text
        lines = mask(detail)[-_DETAIL_MAX_CHARS:].splitlines()
        quoted = "\nIt said: " + "\n".join(map(spell_out_hidden, lines)) if lines else ""
        return spell_out_hidden(mask(f"The MCP server {self.definition.name} {predicate}")) + quoted

    def _masker(self) -> Masker:
        return Masker([*self._keys(), *self._secrets])

    def _set(self, state: ServerState, problem: str = "") -> None:
        self.state, self.problem = state, problem
        if state in (ServerState.STARTING, ServerState.SIGNING_IN):
            self._settled.clear()
        else:
            self._settled.set()
            self._listed.set()
        self._on_change()
