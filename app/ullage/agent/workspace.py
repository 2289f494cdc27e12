"""An open project: its daemon and its standing permissions, shared by its conversations."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.agent.roster import Roster
from ullage.domain.errors import UllageError
from ullage.executor.client import Executor
from ullage.permissions.rules import Rule, parse_rules
from ullage.settings.schema import Config
from ullage.store import records
from ullage.store.database import Database
from ullage_daemon.protocol.tools import BackgroundCommand
from ullage_daemon.protocol.undo import PrepareUndo
from ullage_daemon.protocol.workspace import Welcome

if TYPE_CHECKING:
    from ullage.mcp.project import ProjectServers


class Workspace:
    def __init__(
        self,
        location: str,
        origin: str,
        roster: Roster,
        database: Database,
        rules_by_origin: dict[str, list[Rule]],
    ) -> None:
        self.location = location
        self.origin = origin
        """The same or, for a worktree, the project whose memory, rules and trust it shares."""
        self.welcome: Welcome | None = None
        self.background: tuple[BackgroundCommand, ...] = ()
        self.watchers: list[Callable[[], None]] = []
        """Called when `welcome` or `background` changes."""
        self.executor = Executor(
            location,
            roster.home,
            allow_env=roster.config.permissions.allow_env,
            deny_env=_denied_variables(roster.config),
            secrets=roster.catalog.secrets,
            on_background=self._set_background,
        )
        self._roster, self._database, self._rules_by_origin = roster, database, rules_by_origin
        self._is_undo_prepared = False

    @property
    def rules(self) -> list[Rule]:
        return self._rules_by_origin[self.origin]

    async def connect(self) -> Welcome:
        config = self._roster.config
        self.executor.set_env_rules(config.permissions.allow_env, _denied_variables(config))
        welcome = await self.executor.welcome()
        if welcome != self.welcome:
            self.welcome = welcome
            self._announce()
        return welcome

    async def prepare_undo(self) -> None:
        """Have the first snapshot taken while the model answers. A command takes it otherwise."""
        if not self._is_undo_prepared:
            self._is_undo_prepared = True
            with suppress(UllageError):
                await self.executor.call(PrepareUndo())

    async def mcp_servers(self) -> "ProjectServers | None":
        """As the files have them now. None if there have never been any."""
        return await self._roster.mcp.refresh(self.location, self.origin, self.executor)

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


def _denied_variables(config: Config) -> list[str]:
    """The user's list, and those named for a model's key, which a profile may set."""
    named = (table.env_key for table in (*config.model.values(), *config.model_providers.values()))
    keys = [name for each in named for name in ([each] if isinstance(each, str) else each or ())]
    return [*config.permissions.deny_env, *keys]
