"""How a conversation is to be opened, and what the command line asks of either front end."""

from ullage.domain.modes import Mode
from ullage_daemon.protocol.records import record


@record
class ConversationSpec:
    """Whatever this sets belongs to the one conversation, and not to the process."""

    folder: str | None = None
    """Where a new conversation works. With `resume`, where its project has been moved to."""
    resume: str | None = None
    """The id of the conversation to open."""
    continue_last: bool = False
    """Open the folder's latest conversation."""
    fork: bool = False
    """Go on in a copy of the conversation that `resume` or `continue_last` names."""
    worktree: bool = False
    """Start in a new git worktree of the folder."""
    model: str | None = None
    mode: Mode | None = None
    attended: bool = True
    """Whether someone is there to answer. If not, whatever would ask for approval is refused."""
    effort: str | None = None
    max_cost: float | None = None
    """This and the next two replace the conversation's `StopConditions`, where they are given."""
    max_tokens: int | None = None
    check: str | None = None


@record
class LaunchOptions:
    conversation: ConversationSpec = ConversationSpec()
    context_window: int | None = None
    """Locks every model's window at this many tokens, for as long as the process runs."""
