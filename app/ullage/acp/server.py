"""Answers an editor's requests on the standard streams, until it closes them."""

import asyncio
import os
import stat
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import acp
from acp import RequestError, schema

from ullage import __version__
from ullage.acp.session import EditorSession
from ullage.agent.api import Agent, Conversation
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.locations import is_remote
from ullage.domain.options import ConversationSpec, LaunchOptions

P = ParamSpec("P")
T = TypeVar("T")

_SESSIONS_A_PAGE = 100
_ERROR_CODES = {
    "no_such_conversation": RequestError.resource_not_found().code,
    "bad_request": RequestError.invalid_params().code,
}


async def serve_editor(options: LaunchOptions) -> int:
    if not all(map(_can_be_waited_on, (0, 1))):
        raise SetupError("bad_request", "An editor starts `ullage acp`, with pipes to and from it.")
    # Whatever a child such as the browser prints must not end up among the protocol's messages.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    agent = await Agent.start(locked_window_tokens=options.context_window)
    server = EditorServer(agent, options.conversation)
    try:
        await acp.run_agent(cast(acp.Agent, server))  # The server omits optional methods.
    finally:
        await server.close()
    return 0


def _can_be_waited_on(descriptor: int) -> bool:
    """The event loop would wait for ever on a file or on /dev/null."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


def _reporting_errors(method: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """Answer with the error's own sentence as the message, since that is what editors show."""

    @wraps(method)
    async def answer(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(*args, **kwargs)
        except UllageError as error:
            code = _ERROR_CODES.get(error.code, RequestError.internal_error().code)
            message = f"{error.message}\n{error.detail}".strip()
            raise RequestError(code, message, {"code": error.code}) from error

    return answer


class EditorServer:
    """The SDK calls each method by its name, with the request's fields as keywords."""

    def __init__(self, agent: Agent, defaults: ConversationSpec) -> None:
        self._agent, self._defaults = agent, defaults
        self._sessions: dict[str, EditorSession] = {}

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))
        await self._agent.close()

    async def initialize(self, **_: object) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="ullage", title="Ullage", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    @_reporting_errors
    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: object
    ) -> schema.NewSessionResponse:
        conversation = await self._open(replace(self._defaults, folder=await _folder(cwd)))
        session = await self._begin(conversation, mcp_servers, replays=False)
        return schema.NewSessionResponse(
            session_id=conversation.id, modes=session.modes, config_options=[*session.options]
        )

    @_reporting_errors
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: object
    ) -> schema.LoadSessionResponse:
        session = await self._begin(await self._reopen(session_id, cwd), mcp_servers, replays=True)
        return schema.LoadSessionResponse(modes=session.modes, config_options=[*session.options])

    @_reporting_errors
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: object
    ) -> schema.ResumeSessionResponse:
        session = await self._begin(await self._reopen(session_id, cwd), mcp_servers, replays=False)
        return schema.ResumeSessionResponse(modes=session.modes, config_options=[*session.options])

    @_reporting_errors
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 15):
            raise SetupError("bad_request", "That cursor is not one that Ullage gave.")
        folder, start = cwd and await _folder(cwd), int(cursor or 0)
        rows = [
            row
            for row in await self._agent.library.everything()
            if (row.workspace == folder if folder else not is_remote(row.workspace))
            and not (row.is_archived or row.parent)
        ]
        end = start + _SESSIONS_A_PAGE
        sessions = [
            schema.SessionInfo(
                session_id=row.id,
                cwd=cwd or row.workspace,
                title=row.title,
                updated_at=datetime.fromtimestamp(row.updated_at_s, UTC).isoformat(),
            )
            for row in rows[start:end]
        ]
        next_cursor = str(end) if rows[end:] else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=next_cursor)

    @_reporting_errors
    async def close_session(self, session_id: str, **_: object) -> None:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.close()
        self._agent.release(session.conversation)

    @_reporting_errors
    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: object
    ) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: object) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    @_reporting_errors
    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> None:
        await self._session(session_id).set_option("mode", mode_id)

    @_reporting_errors
    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: object
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        await session.set_option(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=[*session.options])

    def _session(self, session_id: str) -> EditorSession:
        if session := self._sessions.get(session_id):
            return session
        raise SetupError("no_such_conversation", "That session is not open. Load it first.")

    async def _open(self, spec: ConversationSpec) -> Conversation:
        await self._agent.reload_config()  # An editor may have been open since the last change.
        if self._agent.config_error:
            raise self._agent.config_error
        return await self._agent.open(spec)

    async def _reopen(self, session_id: str, cwd: str) -> Conversation:
        """Open a conversation, unless it would change files outside the folder that is in view."""
        folder = await _folder(cwd)
        if not (session := self._sessions.get(session_id)):
            workspace = (await self._agent.library.row(session_id)).workspace
        else:
            workspace = session.conversation.workspace
        if workspace != folder:
            message = f"That conversation works in {workspace}. Open that folder to go on with it."
            raise SetupError("bad_request", message)
        conversation = await self._open(replace(self._defaults, resume=session_id))
        await conversation.sync()
        return conversation

    async def _begin(
        self, conversation: Conversation, mcp_servers: Sequence[object] | None, *, replays: bool
    ) -> EditorSession:
        if earlier := self._sessions.pop(conversation.id, None):
            await earlier.close()
        if tables := dict(filter(None, map(_server_table, mcp_servers or ()))):
            self._agent.mcp.project(conversation.workspace).add(tables)
        session = EditorSession(self._agent, conversation, self._editor)
        await session.begin(replays=replays)
        self._sessions[conversation.id] = session
        return session


async def _folder(cwd: str) -> str:
    def resolved() -> str:
        if not (Path(cwd).is_absolute() and os.path.isdir(cwd)):  # noqa: PTH112 - It never raises.
            raise SetupError("bad_request", f"{cwd!r} is not the full path of a folder.")
        return str(Path(cwd).resolve())

    return await asyncio.to_thread(resolved)


def _server_table(server: object) -> tuple[str, dict[str, Any]] | None:
    """An editor's MCP server, as its name and a table of config.toml."""
    match server:
        case schema.McpServerStdio():
            env = {each.name: each.value for each in server.env}
            return server.name, {"command": server.command, "args": server.args, "env": env}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {each.name: each.value for each in server.headers}
            return server.name, {"type": server.type, "url": server.url, "headers": headers}
    return None
