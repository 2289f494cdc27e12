"""An open project: its daemon and its standing permissions, shared by its conversations."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ullage.agent.compaction.memory import move_memory
from ullage.agent.config_store import ConfigStore
from ullage.domain.errors import UllageError
from ullage.domain.locations import is_remote
from ullage.executor.client import Executor
from ullage.permissions.rules import Rule, parse_rules
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.schema import Config
from ullage.store import records
from ullage.store.database import Database
from ullage_daemon.protocol.secrets import Masker
from ullage_daemon.protocol.tools import BackgroundCommand, MaskExcerpt
from ullage_daemon.protocol.workspace import AdoptChanges, InitializeResult, PrepareUndo

if TYPE_CHECKING:
    from ullage.agent.hooks.project_hooks import ProjectHooks
    from ullage.mcp.project import ProjectServers


class Project:
    def __init__(
        self,
        location: str,
        origin: str,
        config_store: ConfigStore,
        database: Database,
        rules_by_origin: dict[str, list[Rule]],
    ) -> None:
        self.location = location
        self.origin = origin
        """This is `location`, or the project whose memory, rules and trust a worktree shares."""
        self.daemon_info: InitializeResult | None = None
        self.background: tuple[BackgroundCommand, ...] = ()
        self.hooks: ProjectHooks | None = None
        """This is None until a file has mentioned hooks."""
        self.watchers: list[Callable[[], None]] = []
        """Called when `daemon_info`, `background` or the listing of `hooks` changes."""
        self.awaiting_edit_errors: set[str] = set()
        """The conversations with edits that a language server has yet to report on."""
        self._open_shells = 0
        self.executor = Executor(
            location,
            config_store.home,
            allow_env=config_store.config.permissions.allow_env,
            deny_env=_denied_variables(config_store.config),
            secrets=config_store.catalog.secrets,
            on_background=self._set_background,
        )
        self._config_store, self._database = config_store, database
        self._rules_by_origin = rules_by_origin
        self.home, self.secrets = config_store.home, config_store.catalog.secrets
        self._is_undo_prepared = self._is_identified = False
        self._starting: asyncio.Task[None] | None = None

    @property
    def rules(self) -> list[Rule]:
        return self._rules_by_origin[self.origin]

    @property
    def config(self) -> Config:
        return self._config_store.config

    async def connect(self) -> InitializeResult:
        config = self._config_store.config
        self.executor.set_env_rules(config.permissions.allow_env, _denied_variables(config))
        daemon_info = await self.executor.initialize()
        if daemon_info != self.daemon_info:
            self.daemon_info = daemon_info
            self._announce()
        return daemon_info

    async def masked(self, text: str, path: str | None = None) -> str:
        """Mask the secrets in a text, as they would be in a tool's output from `path`."""
        keyless = Masker(self.secrets()).text(text)  # No daemon gets a key.
        request = MaskExcerpt(paths=[path] if path else [], text=keyless)
        return (await self.executor.call(request)).text

    def start_early(self, then: Callable[["Project"], Awaitable[object]] | None) -> None:
        """Start the daemon and the MCP servers. If that fails, the first turn will say why."""

        async def start() -> None:
            with suppress(UllageError):
                await self.connect()
                await self.mcp_servers()
                if then:
                    await then(self)

        self._starting = self._starting or asyncio.create_task(start())

    @contextmanager
    def kept_running(self) -> Iterator[None]:
        self._open_shells += 1
        try:
            yield
        finally:
            self._open_shells = max(0, self._open_shells - 1)
            self._announce()

    def stop(self) -> None:
        """End the daemon, and the MCP servers that only it wants. Any use restarts them.

        The user's own shell keeps them running, whichever conversation is shown.
        """
        if self._open_shells:
            return
        if self._starting:
            self._starting.cancel()
        self._starting, self._is_undo_prepared = None, False
        self._config_store.mcp.release(self.location)
        self.executor.stop()

    async def close(self) -> None:
        self._open_shells = 0
        self.stop()
        await self.executor.close()

    async def prepare_for_turn(self, *, may_change_files: bool) -> None:
        with suppress(UllageError):  # The turn itself reports a daemon that can't be reached.
            await self.follow_move()
            # The first snapshot is then taken while the model answers.
            if may_change_files and not self._is_undo_prepared:
                self._is_undo_prepared = True
                await self.executor.call(PrepareUndo())

    async def follow_move(self, from_location: str | None = None) -> None:
        """If this folder was a project under another name, take over what was stored for that.

        The folder is known by its identity on the disk, unless the user says what it was called.
        """
        if self._is_identified and not from_location:
            return
        folder_id = "" if is_remote(self.location) else (await self.connect()).folder_id
        record = self.home.data_dir / "folders" / folder_id
        known_as = await asyncio.to_thread(read_text_file, record) if folder_id else self.location
        if not from_location and known_as not in ("", self.location) and await is_gone(known_as):
            from_location = known_as
        if from_location:
            await self.executor.call(AdoptChanges(from_location))
            await asyncio.to_thread(move_memory, self.home, from_location, self.location)
            await records.move_project(self._database, from_location, self.location)
            await self.load_rules()
        if known_as != self.location:
            await asyncio.to_thread(write_private_file, record, self.location)
        self._is_identified = True

    async def mcp_servers(self) -> "ProjectServers | None":
        """Return the MCP servers as now configured, or None if there have never been any."""
        return await self._config_store.mcp.refresh(self.location, self.origin, self.executor)

    async def load_hooks(self, *, may_have_any: bool) -> "ProjectHooks | None":
        if may_have_any and not self.hooks:
            from ullage.agent.hooks.project_hooks import ProjectHooks

            self.hooks = ProjectHooks(
                self.home, self.location, self.origin, self.executor, self._announce
            )
        if self.hooks:
            await self.hooks.load()
        return self.hooks

    async def load_rules(self) -> None:
        stored = await records.permission_rules(self._database, self.origin)
        self._rules_by_origin[self.origin] = parse_rules(stored)

    async def allow_always(self, rules: Sequence[Rule]) -> None:
        stored = [rule.model_dump_json() for rule in rules]
        await records.add_permission_rules(self._database, self.origin, stored)
        await self.load_rules()

    async def forget_rule(self, rule: Rule) -> None:
        await records.remove_permission_rule(self._database, self.origin, rule.model_dump_json())
        await self.load_rules()

    async def forget_rules(self) -> None:
        await records.clear_permission_rules(self._database, self.origin)
        await self.load_rules()

    def _set_background(self, commands: tuple[BackgroundCommand, ...]) -> None:
        self.background = commands
        self._announce()

    def _announce(self) -> None:
        for watcher in self.watchers:
            watcher()


async def is_gone(location: str) -> bool:
    return not is_remote(location) and not await asyncio.to_thread(Path(location).exists)


def _denied_variables(config: Config) -> list[str]:
    """List the variables to withhold: `deny_env`, and models' keys, which a profile may set."""
    named = (table.env_key for table in (*config.model.values(), *config.model_providers.values()))
    keys = [name for each in named for name in ([each] if isinstance(each, str) else each or ())]
    return [*config.permissions.deny_env, *keys]
