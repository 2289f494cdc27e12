"""What a conversation's tools have to work with."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ullage.agent.journal import Journal
from ullage.agent.purse import Purse
from ullage.agent.roster import Roster
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.context import TurnChanges
from ullage.agent.workspace import Workspace
from ullage.domain.errors import UllageError

if TYPE_CHECKING:
    from ullage.agent.conversation import Conversation

Spawn = Callable[[], AbstractAsyncContextManager["Conversation"]]
"""Makes a conversation for a sub-agent, and lets it go afterwards."""


@dataclass
class Bench:
    journal: Journal
    workspace: Workspace
    roster: Roster
    approvals: Approvals
    purse: Purse
    spawn: Spawn
    changes: TurnChanges = field(default_factory=TurnChanges)
    parent: "Bench | None" = None

    def require_work(self) -> None:
        """A sub-agent has no one to ask or report to once its call has ended."""
        if self.journal.log.parent and not self.parent:
            raise UllageError(
                "sub_agent_ended",
                "This sub-agent has ended. Write in the conversation that it worked for.",
            )

    def begin_turn(self, change_set: str) -> None:
        self.changes = self.parent.changes if self.parent else TurnChanges(change_set)

    @contextmanager
    def serving(self, parent: "Bench", call_id: str) -> Iterator[None]:
        """Work as part of another's turn: in its mode, under its budgets, and undone with it."""
        self.parent, self.purse.payer = parent, parent.purse
        self.approvals.asker = (parent.approvals, call_id)
        try:
            yield
        finally:
            self.parent, self.purse.payer, self.approvals.asker = None, self.purse, None
