"""The agent of one process: opens conversations, and holds what they share.

What a turn has no need of is imported on first use, so that `--print` starts sooner.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from ullage.agent.accounts import Accounts
from ullage.agent.conversation import Conversation, Status
from ullage.agent.journal import Journal
from ullage.agent.roster import Roster
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.agent.workspace import Workspace
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import TurnStart
from ullage.domain.live import Update
from ullage.domain.options import LaunchOptions
from ullage.models.catalog import Catalog
from ullage.permissions.rules import Rule
from ullage.settings.home import Home
from ullage.settings.schema import Config
from ullage.store import records
from ullage.store.database import Database
from ullage.store.event_log import EventLog
from ullage.store.records import ConversationRow
from ullage.telemetry.switchboard import Switchboard

if TYPE_CHECKING:
    from ullage.agent.changes.cuts import Cut
    from ullage.agent.library.library import Library


class Agent:
    def __init__(self, home: Home, options: LaunchOptions, *, attended: bool) -> None:
        self.home = home
        self._options = options
        self._attended = attended
        self._database = Database(home.database)
        self._roster = Roster(home, self._database, options.context_window)
        self.mcp = self._roster.mcp
        self.accounts = Accounts(self._database, self._roster)
        self._listeners: list[Callable[[Conversation, Update], None]] = []
        self._workspaces: dict[str, Workspace] = {}
        self._rules_by_origin: dict[str, list[Rule]] = {}
        self._conversations: dict[str, Conversation] = {}
        self._telemetry = Switchboard()
        self._opening = asyncio.Lock()
        self._leaving = AsyncExitStack()
        self._warming: list[asyncio.Task[None]] = []

    @classmethod
    async def start(cls, options: LaunchOptions, *, attended: bool = True) -> Self:
        """Unattended, whatever would ask for approval is refused."""
        agent = cls(Home.find(), options, attended=attended)
        await asyncio.gather(agent._database.open(), agent.reload_config())
        return agent

    @cached_property
    def library(self) -> "Library":
        from ullage.agent.library.library import Library

        return Library(self._database, self._conversations)

    @property
    def storage_notice(self) -> str | None:
        return self._database.notice

    @property
    def catalog(self) -> Catalog:
        return self._roster.catalog

    @property
    def config(self) -> Config:
        return self._roster.config

    @property
    def running(self) -> list[Conversation]:
        own = (c for c in self._conversations.values() if c.journal.log.parent is None)
        return [c for c in own if c.status is not Status.IDLE]

    @property
    def config_notices(self) -> tuple[str, ...]:
        return self._roster.config_notices + self._telemetry.notices

    @property
    def config_has_changed(self) -> bool:
        return self._roster.config_has_changed

    @property
    def config_error(self) -> SetupError | None:
        return self._roster.config_error

    def subscribe(self, listener: Callable[[Conversation, Update], None]) -> None:
        """To the updates of every conversation."""
        self._listeners.append(listener)

    async def reload_config(self) -> None:
        await self._roster.reload_config()
        await self._telemetry.send_to(self.config.telemetry.otlp_endpoint)

    async def conversations(self) -> list[ConversationRow]:
        """Newest first, without the archived ones."""
        return await records.conversations(self._database)

    async def create(self, workspace: str) -> Conversation:
        """It is stored with its first message."""
        return await self._adopt(Journal(self._new_log(workspace), describe_call))

    async def add_worktree(self, workspace: str) -> str:
        """Return a new workspace for `create`. It goes at `close` if nothing was said in it."""
        from ullage.agent.changes.worktrees import add_worktree, release_worktree

        origin = await self._workspace(await records.project_of(self._database, workspace))
        made = await add_worktree(self._database, origin)
        self._leaving.push_async_callback(release_worktree, self._database, made, None)
        return made

    async def peek(self, conversation_id: str) -> Conversation:
        """It can be read at once, however long it is. Its context is built when first needed."""
        async with self._opening:
            return self._conversations.get(conversation_id) or await self._load(conversation_id)

    async def open(self, conversation_id: str) -> Conversation:
        conversation = await self.peek(conversation_id)
        await conversation.sync()
        return conversation

    async def fork(self, parent: Conversation, cut: "Cut | None" = None) -> Conversation:
        from ullage.agent.changes.forks import copy_into

        log = self._new_log(parent.workspace)
        await copy_into(log, parent, cut)
        return await self.open(log.id)

    async def close(self) -> None:
        await asyncio.gather(*(c.close() for c in self._conversations.values()))
        for warming in self._warming:
            warming.cancel()
        await asyncio.gather(*(w.executor.close() for w in self._workspaces.values()))
        await self._leaving.aclose()
        await asyncio.gather(self.catalog.close(), self.mcp.close())
        await self._database.close()
        await self._telemetry.send_to(None)

    async def _load(self, conversation_id: str) -> Conversation:
        summary = await records.conversation(self._database, conversation_id)
        if summary is None:
            raise SetupError(
                "no_such_conversation",
                f"There is no conversation {conversation_id!r}. Each run ends by printing its id.",
            )
        log = EventLog(self._database, summary.id, summary.workspace, summary.parent)
        last_used = [start.model for _, start in await log.latest(TurnStart, limit=1)]
        conversation = await self._adopt(
            Journal(log, describe_call, summary.title, is_new=False), *last_used
        )
        await conversation.runner.resumer.watch_earlier_pause()
        return conversation

    async def _adopt(self, journal: Journal, last_used: str | None = None) -> Conversation:
        workspace = await self._workspace(journal.log.workspace)
        mode = self._options.mode or self._roster.config.permissions.mode
        model_id, spawn = self._options.model or last_used, partial(self._spawn, journal.log)
        is_own = journal.log.parent is None  # A sub-agent asks, and is resumed, through its parent.
        conversation = Conversation(
            journal,
            workspace,
            self._roster,
            model_id,
            mode,
            spawn,
            attended=self._attended and is_own,
        )
        self._conversations[conversation.id] = conversation
        journal.on_stored = partial(self._telemetry.observe, conversation.id)
        if is_own:
            conversation.subscribe(partial(self._relay, conversation))
        # It must open to be read even if its model is gone. Sending says so then, rather than
        # handing the conversation to another provider.
        with suppress(SetupError):
            await conversation.switch_model(model_id)
        return conversation

    @asynccontextmanager
    async def _spawn(self, parent: EventLog) -> AsyncIterator[Conversation]:
        child = await self._adopt(
            Journal(self._new_log(parent.workspace, parent.id), describe_call)
        )
        try:
            yield child
        finally:
            if self._conversations.pop(child.id, None):
                child.detach()

    def _new_log(self, workspace: str, parent_id: str | None = None) -> EventLog:
        return EventLog(self._database, secrets.token_hex(6), workspace, parent_id)

    def _relay(self, conversation: Conversation, update: Update) -> None:
        for listener in self._listeners:
            listener(conversation, update)

    async def _workspace(self, location: str) -> Workspace:
        origin = await records.project_of(self._database, location)
        if location not in self._workspaces:
            self._rules_by_origin.setdefault(origin, [])
            workspace = self._workspaces[location] = Workspace(
                location, origin, self._roster, self._database, self._rules_by_origin
            )
            self._warming.append(asyncio.create_task(_warm(workspace)))
            await workspace.load_rules()
        return self._workspaces[location]


async def _warm(workspace: Workspace) -> None:
    """Start the daemon and the MCP servers early. If that fails, the first turn will say why."""
    with suppress(UllageError):
        await workspace.connect()
        await workspace.mcp_servers()
