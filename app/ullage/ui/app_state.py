"""What a window has open: the agent, the list of conversations, and the one in front.

Features read it and listen to the signals that concern them, so none of them need know another.
It does nothing itself: `conversations.py` has the functions that open and list conversations.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal, SignalInstance

from ullage.domain.options import ConversationSpec
from ullage.ui.tasks import TaskRunner

if TYPE_CHECKING:
    import asyncio

    from ullage.agent.api import Agent, Conversation
    from ullage.domain.conversations import ConversationRow
    from ullage.domain.errors import UllageError

REQUEST_FIRST_MS = 20
"""The window waits this long to show that a turn has begun, so that its request leaves first."""


class AppState(QObject):
    switched = Signal()
    """Loading has ended, or another conversation is in front."""
    listed = Signal()
    """The list of conversations has changed."""
    configured = Signal()
    """The configuration, or the list of models, has been read again."""
    servers_changed = Signal()
    """An MCP server's state has changed."""
    spent = Signal()
    """Spend, or a limit on it, may have changed."""
    git_changed = Signal()
    """The user has had git switch, commit, push or merge."""
    schedules_changed = Signal()
    """A scheduled task or one of its runs has changed, in any process."""
    run_ended = Signal(object)
    """Carries the `RunReport` of a scheduled run. Only the first window's state has it."""
    deleted = Signal(str)
    """Carries the id of a conversation of which nothing may be kept."""
    updated = Signal(object, object)
    """Carries any open conversation, and an `Update` of it other than a piece of text."""
    status_changed = Signal()
    """Any open conversation has started, ended or begun to wait."""

    # Each of these follows the update of the same name from the conversation in front.
    mode_changed = Signal()
    model_changed = Signal()
    stop_conditions_changed = Signal()
    occupancy_changed = Signal()
    plan_changed = Signal()
    queue_changed = Signal()
    project_changed = Signal()

    # With these, one feature asks another for something.
    load_wanted = Signal()
    setup_wanted = Signal()
    raise_wanted = Signal()
    window_wanted = Signal(str)
    """Carries the id of a conversation to move to a new window."""
    import_wanted = Signal()
    picker_wanted = Signal(str)
    """Carries model or effort: the part of the model picker that gets the keyboard."""
    page_wanted = Signal(str)
    """Carries a page's name, such as spend, or nothing to go back to the conversation."""
    reveal_wanted = Signal(int)
    """Carries the `seq` of an entry of the conversation in front, to scroll to."""
    changes_wanted = Signal(object)
    """Carries the `Scope` of the changes to review, such as a turn, or None for all turns."""
    file_wanted = Signal(str, object)
    """Carries a file's path as a reply gives it, and a line or None, to show in the Files pane."""
    side_pane_wanted = Signal(object)
    """Carries the owner of a pane that is to stand beside the conversation. Any other closes."""
    quoted = Signal(object)
    """Carries text, or a whole `UserMessage`, to add to the message being written."""
    replied = Signal(str, str)
    """Carries a slash command, and its answer to show."""

    def __init__(self, first: "AppState | None" = None) -> None:
        """A later window's state shares the agent and the list with `first`."""
        super().__init__()
        self.windows: list[AppState] = first.windows if first else []
        """This holds the state of each window, starting with the one that the app began with."""
        self.windows.append(self)
        self.is_active = False
        """Whether this window is the one that the user is in."""
        self.tasks = TaskRunner()
        self.agent: Agent | None = first.agent if first else None
        self.failure: UllageError | None = None
        """This says why the agent could not be loaded."""
        self.model_notices: list[str] = []
        """These say why some models may be missing from the catalog."""
        self.rows: dict[str, ConversationRow] = first.rows if first else {}
        """This holds the stored conversations by id, newest first, including archived ones."""
        self.opened: dict[str, Conversation] = first.opened if first else {}
        self.conversation: Conversation | None = None
        self.busy_terminals: set[str] = set()
        """The projects whose terminal in this window runs a command, which closing would end."""
        self.unused_launch: ConversationSpec | None = None
        """The command line's options wait here if there was no folder to open with them."""

    @cached_property
    def loaded(self) -> "asyncio.Event":
        """This event is set once the agent has been loaded, or has failed to load."""
        import asyncio  # The first paint comes before the event loop, and does without it.

        return asyncio.Event()

    @cached_property
    def switching(self) -> "asyncio.Lock":
        """This lock is held while a conversation is opened, so that the last one asked for wins."""
        import asyncio

        return asyncio.Lock()

    @property
    def summaries(self) -> list["ConversationRow"]:
        """The conversations that are not archived."""
        return [row for row in self.rows.values() if not row.is_archived]

    @property
    def at_work(self) -> list["Conversation"]:
        """The conversations whose turn runs, waits for an answer, or will resume by itself."""
        resuming = (c for c in self.opened.values() if c.will_resume and c.status == "idle")
        return [*self.agent.running, *resuming] if self.agent else []

    @property
    def front_row(self) -> "ConversationRow | None":
        """The front conversation's row in the list, which is None until that has begun."""
        return self.rows.get(self.conversation.id) if self.conversation else None

    @property
    def status(self) -> str:
        return self.status_of(self.conversation.id if self.conversation else "")

    @property
    def is_busy(self) -> bool:
        return self.status != "idle"

    @property
    def is_new(self) -> bool:
        """Whether the front conversation has no messages yet, or there is no conversation."""
        return self.conversation is None or not self.conversation.title

    def showing(self, conversation: "Conversation") -> "AppState | None":
        """Return the state of the window that has the conversation in front. At most one does."""
        return next((each for each in self.windows if each.conversation is conversation), None)

    def status_of(self, conversation_id: str) -> str:
        """Return the conversation's status: idle, running or waiting."""
        conversation = self.opened.get(conversation_id)
        return conversation.status if conversation else "idle"

    def watch(self, refresh: Callable[[], object], *signals: SignalInstance) -> None:
        """Call `refresh` at each of these signals, and when another conversation comes in front."""
        for signal in (self.switched, *signals):
            signal.connect(refresh)
