"""The agent of one process, which opens and releases conversations and their projects."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ullage.agent.config_store import ConfigStore
from ullage.agent.conversation import Conversation
from ullage.agent.project import Project, is_gone
from ullage.agent.rules.instruction_files import find_hooks
from ullage.agent.state import ConversationState, notify_each
from ullage.agent.sub_agents import SubAgents
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.agent.usage_reports import UsageReports
from ullage.domain.conversations import ConversationRow, Status
from ullage.domain.effort import DEFAULT
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.live import ProjectChanged, StatusChanged, Update
from ullage.domain.modes import mode_on_opening
from ullage.domain.options import ConversationSpec
from ullage.models.catalog import Catalog
from ullage.permissions.rules import Rule
from ullage.settings.home import Home
from ullage.settings.schema import Config
from ullage.store import records
from ullage.store.database import Database, lease
from ullage.store.event_log import EventLog
from ullage.telemetry.reporter import TelemetryRouter

if TYPE_CHECKING:
    from ullage.agent.changes.cut_points import CutPoint
    from ullage.agent.importing.importer import ConversationImporter
    from ullage.agent.library.library import ConversationLibrary
    from ullage.agent.schedules.scheduler import Scheduler
    from ullage.agent.voice.service import Voice


class Agent:
    def __init__(self, home: Home, locked_window_tokens: int | None) -> None:
        self.home = home
        self._database = Database(home.database)
        self._config_store = ConfigStore(home, self._database, locked_window_tokens)
        self.mcp = self._config_store.mcp
        self.usage_reports = UsageReports(self._database, self._config_store)
        self._listeners: list[Callable[[Conversation, Update], None]] = []
        self._projects: dict[str, Project] = {}
        self._rules_by_origin: dict[str, list[Rule]] = {}
        self._conversations: dict[str, Conversation] = {}
        self._in_use: set[str] = set()
        """These are the ids of the conversations that a front end has opened and not released."""
        self._telemetry = TelemetryRouter()
        self._opening = asyncio.Lock()
        self._new_worktrees: set[str] = set()

    @classmethod
    async def start(cls, *, locked_window_tokens: int | None = None) -> Self:
        agent = cls(Home.find(), locked_window_tokens)
        await asyncio.gather(agent._database.open(), agent.reload_config())
        return agent

    @cached_property
    def library(self) -> "ConversationLibrary":
        """All stored conversations, to search, rename, export and delete."""
        from ullage.agent.library.library import ConversationLibrary

        return ConversationLibrary(
            self._database, self._conversations, self._projects, self._forget
        )

    @cached_property
    def voice(self) -> "Voice":
        """Speech to text, from the microphone or from a recording."""
        from ullage.agent.voice.service import Voice

        return Voice(self._config_store, self._database)

    @cached_property
    def scheduler(self) -> "Scheduler":
        """The scheduled tasks, and their runs."""
        from ullage.agent.schedules.scheduler import Scheduler

        return Scheduler(self, self._database, self._config_store)

    @property
    def importer(self) -> "ConversationImporter":
        """The importer of other agents' conversations."""
        from ullage.agent.importing.importer import ConversationImporter

        return ConversationImporter(self._database, self.config, os.environ, self.borrow_project)

    @property
    def storage_notice(self) -> str | None:
        return self._database.notice

    @property
    def catalog(self) -> Catalog:
        return self._config_store.catalog

    @property
    def config(self) -> Config:
        return self._config_store.config

    @property
    def running(self) -> list[Conversation]:
        own = (each for each in self._conversations.values() if each.parent_id is None)
        return [each for each in own if each.status is not Status.IDLE]

    @property
    def config_notices(self) -> tuple[str, ...]:
        return self._config_store.config_notices + self._telemetry.notices

    @property
    def config_has_changed(self) -> bool:
        return self._config_store.config_has_changed

    @property
    def config_error(self) -> SetupError | None:
        return self._config_store.config_error

    def subscribe(self, listener: Callable[[Conversation, Update], None]) -> Callable[[], None]:
        """Tell the listener of the updates of every conversation, those of sub-agents included.

        Return the function that ends the subscription.
        """
        self._listeners.append(listener)
        return partial(self._listeners.remove, listener)

    async def reload_config(self) -> None:
        await self._config_store.reload_config()
        await self._telemetry.send_to(self.config.telemetry.otlp_endpoint)

    async def open(self, spec: ConversationSpec) -> Conversation:
        """Open a conversation. A new one is stored with its first message. An old one can be read
        at once, however long it is, and its context is built when that is first needed.
        """
        if not (spec.resume or spec.continue_last):
            assert spec.folder
            folder = await self._add_worktree(spec.folder) if spec.worktree else spec.folder
            state = ConversationState(self._new_log(folder), describe_call)
            conversation = await self._register(state, spec)
        elif spec.fork:
            parent = await self._reopen(replace(spec, model=None, mode=None, effort=None))
            await parent.sync()
            conversation = await self.fork(parent, spec=spec)
        else:
            conversation = await self._reopen(spec)
        if spec.max_cost or spec.max_tokens:
            limit = {"max_cost": spec.max_cost, "max_tokens": spec.max_tokens}
            await conversation.set_stop_conditions(**limit)
        if spec.check is not None:
            await conversation.set_stop_conditions(check=spec.check)
        return self._use(conversation)

    async def fork(
        self,
        parent: Conversation,
        cut: "CutPoint | None" = None,
        spec: ConversationSpec | None = None,
    ) -> Conversation:
        """Copy a conversation up to the cut, or else all that it has finished."""
        state = await parent.history.copy_into(self._new_log(parent.workspace), cut)
        spec = spec or ConversationSpec(mode=parent.mode, attended=parent.is_attended)
        return self._use(await self._register(state, spec))

    def release(self, conversation: Conversation) -> None:
        """Mark a conversation as no longer shown. Its work goes on, and it can be opened again.

        Once nothing uses its project, that project's daemon and MCP servers are stopped.
        """
        self._in_use.discard(conversation.id)
        self._stop_if_unused(conversation.workspace)

    async def close(self) -> None:
        if "scheduler" in vars(self):
            await self.scheduler.close()
        await asyncio.gather(*(each.close() for each in self._conversations.values()))
        await asyncio.gather(*(each.close() for each in self._projects.values()))
        await self._release_new_worktrees()
        await asyncio.gather(self.catalog.close(), self.mcp.close())
        await self._database.close()
        await self._telemetry.send_to(None)

    async def _find(self, spec: ConversationSpec) -> ConversationRow:
        """The stored conversation that a spec names, even if its project has been moved since."""

        async def look() -> ConversationRow | None:
            if spec.resume:
                return await records.conversation(self._database, spec.resume)
            return await records.to_continue(self._database, spec.folder)

        row = await look()
        if spec.continue_last and row is None and spec.folder:
            await (await self._project(spec.folder)).follow_move()
            row = await look()
        elif row and row.id not in self._conversations and await is_gone(row.workspace):
            here = await self._project(spec.folder or str(await asyncio.to_thread(Path.cwd)))
            with suppress(UllageError):  # The conversation must still open for reading.
                await here.follow_move(from_location=spec.folder and row.workspace)
            self._stop_if_unused(here.location)
            row = await look()
        if row is None:
            message = (
                f"There is no conversation {spec.resume!r}. Each run ends by printing its id."
                if spec.resume
                else f"There is no conversation in {spec.folder} to continue. Leave out --continue."
            )
            raise SetupError("no_such_conversation", message)
        return row

    async def _reopen(self, spec: ConversationSpec) -> Conversation:
        async with self._opening:
            # One that is in memory may not be stored yet, as when a sub-agent waits for its turn.
            if not (conversation := self._conversations.get(spec.resume or "")):
                row = await self._find(spec)
                if not (conversation := self._conversations.get(row.id)):
                    log = EventLog(self._database, row.id, row.workspace, row.parent)
                    state = ConversationState(log, describe_call, row.title, is_new=False)
                    return await self._register(state, spec)
        if spec.mode:
            conversation.set_mode(spec.mode)
        if spec.model or spec.effort:
            await conversation.switch_model(
                spec.model or conversation.choice.chosen.model or None, spec.effort
            )
        return conversation

    async def _register(self, state: ConversationState, spec: ConversationSpec) -> Conversation:
        log = state.log
        is_stored = state.is_stored
        last_model = await log.last_model() if is_stored else None
        last_mode = await log.last_mode() if is_stored else None
        spec = replace(
            spec,
            model=spec.model or (last_model.model if last_model else None) or None,
            mode=spec.mode or mode_on_opening(last_mode, self.config.permissions.mode),
            # A sub-agent asks, and is resumed, through its parent.
            attended=spec.attended and log.parent is None,
        )
        sub_agents = SubAgents(state, partial(self._spawn, log))
        project = await self._project(log.workspace)
        conversation = self._conversations[log.id] = Conversation(
            state, project, self._config_store, spec, sub_agents.delegate, _find_command
        )
        state.on_stored = partial(self._telemetry.observe, log.id)
        conversation.subscribe(partial(self._relay, conversation))
        # A conversation opens for reading even if its model is gone. Sending a message then
        # reports that, rather than handing the conversation to another provider.
        with suppress(SetupError):
            await conversation.choice.begin(last_model, spec.effort)
            if spec.model and last_model and last_model.model != spec.model:
                await conversation.billing.warn_of_change(spec.model)
        if is_stored:
            await conversation.restore()
        return conversation

    @asynccontextmanager
    async def _spawn(
        self, parent: EventLog, call_id: str, title: str, shared_seq: int
    ) -> AsyncIterator[Conversation]:
        log = self._new_log(parent.workspace, parent.id)
        if shared_seq:
            state = await self._conversations[parent.id].history.share(log, shared_seq, title)
        else:
            state = ConversationState(log, describe_call, title)
        asker = self._conversations[parent.id]
        spec = ConversationSpec(model=asker.model_id, effort=asker.effort or DEFAULT)
        child = await self._register(state, spec)
        try:
            with child.working_for(asker, call_id):
                yield child
        finally:
            self._forget(child)

    async def _add_worktree(self, folder: str) -> str:
        """Make a git worktree, which `close` removes again if no message was sent in it."""
        from ullage.agent.changes.worktrees import add_worktree

        async with self.borrow_project(await records.project_of(self._database, folder)) as origin:
            made = await add_worktree(self._database, origin)
        self._new_worktrees.add(made)
        return made

    async def _release_new_worktrees(self) -> None:
        while self._new_worktrees:
            from ullage.agent.changes.worktrees import release_worktree

            await release_worktree(self._database, self._new_worktrees.pop(), None)

    async def drop_worktree(self, location: str, conversation_id: str) -> bool:
        """Remove a worktree that one idle conversation has to itself, if that loses nothing.

        The conversation then belongs to the project's own folder. This is not for a front end.
        """
        from ullage.agent.changes.worktrees import remove_worktree

        database = self._database
        origin = await records.project_of(database, location)
        rows = await records.conversations(database, with_archived=True)
        if any(row.workspace == location and row.id != conversation_id for row in rows):
            return False
        async with self._opening:
            here = [each for each in self._conversations.values() if each.workspace == location]
            if any(each.id != conversation_id or each.status is not Status.IDLE for each in here):
                return False
            for conversation in here:
                await conversation.close()
            async with lease(database, conversation_id):
                for conversation in here:
                    self._forget(conversation)
                kept = await remove_worktree(origin, location, self._projects.get(location))
                if kept and not await is_gone(location):
                    return False
                await records.move_conversations(database, location, origin)
                for conversation in here:
                    await conversation.note_worktree_removed()
        self._new_worktrees.discard(location)
        return True

    def _new_log(self, workspace: str, parent_id: str | None = None) -> EventLog:
        return EventLog(self._database, secrets.token_hex(6), workspace, parent_id)

    async def _project(self, location: str) -> Project:
        origin = await records.project_of(self._database, location)
        if location not in self._projects:
            self._rules_by_origin.setdefault(origin, [])
            self._projects[location] = Project(
                location, origin, self._config_store, self._database, self._rules_by_origin
            )
            await self._projects[location].load_rules()
        return self._projects[location]

    @asynccontextmanager
    async def borrow_project(self, location: str) -> AsyncIterator[Project]:
        """Use a project for a moment, and stop it afterwards unless a conversation needs it."""
        project = await self._project(location)
        try:
            yield project
        finally:
            self._stop_if_unused(location)

    def _use(self, conversation: Conversation) -> Conversation:
        self._in_use.add(conversation.id)
        # Someone who is there can review the project's hooks before the first message.
        look = find_hooks if conversation.is_attended else None
        self._projects[conversation.workspace].start_early(look)
        return conversation

    def _forget(self, conversation: Conversation) -> None:
        if self._conversations.pop(conversation.id, None):
            conversation.detach()
            self.release(conversation)

    def _stop_if_unused(self, location: str) -> None:
        project = self._projects[location]
        here = (each for each in self._conversations.values() if each.workspace == location)
        if not any(each.id in self._in_use or each.has_work for each in here):
            project.stop()

    def _relay(self, conversation: Conversation, update: Update) -> None:
        notify_each(self._listeners, conversation, update)
        may_be_done = isinstance(update, StatusChanged | ProjectChanged)
        if may_be_done and conversation.id not in self._in_use:
            self._stop_if_unused(conversation.workspace)


def _find_command(text: str) -> Callable[[Conversation], Awaitable[str]] | None:
    if not text.lstrip().startswith("/"):
        return None
    from ullage.agent.slash.commands import find_command

    return find_command(text)
