"""The title bar's button that names the branch, and whose menu has everything that git does."""

from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QGuiApplication

from ullage.domain.errors import UllageError
from ullage.domain.text import shorten
from ullage.ui.actions import add_action
from ullage.ui.conversations import start_conversation
from ullage.ui.sidebar.sidebar import ask_for_folder
from ullage.ui.widgets import Button, plain_tip, popup_menu
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.live import Update
    from ullage.ui.changes.git_commands import GitCommands
    from ullage.ui.changes.notice_bar import NoticeBar
    from ullage.ui.changes.worktree_banner import WorktreeBanner

_BRANCH_MAX_CHARS = 24
# This delay lets a conversation open first, and turns a burst of events into one request.
_REFRESH_DELAY_MS = 200


class _Command(NamedTuple):
    text: str
    of: Callable[["GitCommands"], Callable[[], Awaitable[None]]]
    keys: str = ""


_COMMANDS = [
    _Command("Switch or create a branch…", lambda git: git.pick_branch, "Ctrl+Shift+G"),
    _Command("Commit…", lambda git: git.commit),
    _Command("Push…", lambda git: git.push),
    _Command("Open a pull request…", lambda git: git.open_pull_request),
    _Command("Bring the work back", lambda git: git.bring_back),
]


class BranchButton(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._name = ""
        self._may_lack_files = False
        """Looking for what a worktree lacks takes a while, so a change of focus skips it."""
        self._banner: WorktreeBanner | None = None
        self._button = Button(kind="quiet", icon="worktree", on_click=self._show_menu)
        window.title_bar.tools.insertWidget(0, self._button)
        self._new_worktree = add_action(
            window, "File", "New conversation in a worktree", self._begin, "Ctrl+Shift+N"
        )
        review = partial(self._state.changes_wanted.emit, "uncommitted")
        self._actions = [add_action(window, "View", "Review uncommitted changes", review)]
        for text, command, keys in _COMMANDS:
            start = partial(self._start, command)
            self._actions.append(add_action(window, "Conversation", text, start, keys))
        self._timer = QTimer(self, singleShot=True, interval=_REFRESH_DELAY_MS)
        self._timer.timeout.connect(self._refresh)
        self._state.switched.connect(self._follow_switch)
        self._state.updated.connect(self._follow_update)
        self._state.git_changed.connect(self._refresh)
        window.activated.connect(self._refresh_soon)
        # The user may have switched in a terminal, also in one inside this window.
        window.composer.editor.installEventFilter(self)
        self._show("", is_worktree=False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.FocusIn:
            self._refresh_soon()
        return False

    @cached_property
    def _notice(self) -> "NoticeBar":
        from ullage.ui.changes.notice_bar import NoticeBar

        notice = NoticeBar("git_notice")
        self._window.above_composer.addWidget(notice)
        self._state.switched.connect(notice.hide)
        return notice

    def _start(self, command: Callable[["GitCommands"], Callable[[], Awaitable[None]]]) -> None:
        from ullage.ui.changes.git_commands import GitCommands

        if conversation := self._state.conversation:
            git = GitCommands(self._window, self._state, conversation, self._notice)
            git.start(command(git))

    def _show_menu(self) -> None:
        menu = popup_menu(self._window)
        menu.addActions([action for action in self._actions if action.isEnabled()])
        menu.addSeparator()
        menu.addAction("Copy the name", partial(QGuiApplication.clipboard().setText, self._name))
        menu.popup(self._button.mapToGlobal(self._button.rect().bottomLeft()))
        self._refresh()

    def _begin(self) -> None:
        if conversation := self._state.conversation:
            self._new_worktree.setEnabled(False)
            self._button.present("Making a worktree…", "worktree")
            self._button.show()
            self._state.tasks.spawn(self._create(conversation.workspace))
        else:
            ask_for_folder(self._window, self._state)

    async def _create(self, workspace: str) -> None:
        try:
            await start_conversation(self._state, workspace, worktree=True)
        finally:
            self._new_worktree.setEnabled(True)
            self._refresh()

    def _follow_switch(self) -> None:
        self._show("", is_worktree=False)
        if self._banner:
            self._banner.say("")
        self._may_lack_files = True
        self._timer.start()

    def _follow_update(self, conversation: "Conversation", update: "Update") -> None:
        from ullage.domain.events import Entry, TurnEnd, Undone

        is_front = conversation is self._state.conversation
        if is_front and isinstance(update, Entry) and isinstance(update.event, TurnEnd | Undone):
            self._may_lack_files = True
            self._timer.start()

    def _refresh_soon(self) -> None:
        """Ask again only where git has answered, so as not to keep calling a host that is down."""
        if self._name:
            self._timer.start()

    def _refresh(self) -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(self._read(conversation))

    async def _read(self, conversation: "Conversation") -> None:
        try:
            head = await conversation.changes.git.head()
            name = head.branch or head.commit
        except UllageError:  # It is no repository, or is missing, which is reported elsewhere.
            name = ""
        if conversation is not self._state.conversation or not self._new_worktree.isEnabled():
            return
        is_worktree = bool(name) and conversation.workspace != conversation.files.origin
        self._show(name, is_worktree=is_worktree)
        self._button.setToolTip(plain_tip(f"On {name}, in {conversation.workspace}"))
        if is_worktree and self._may_lack_files:
            self._may_lack_files = False
            await self._worktree_banner().check(conversation)

    def _show(self, name: str, *, is_worktree: bool) -> None:
        self._name = name
        self._button.present(shorten(name, _BRANCH_MAX_CHARS), "worktree")
        self._button.setAccessibleName(f"Git, on {name}")
        self._button.setVisible(bool(name))
        for action in self._actions:
            action.setEnabled(bool(name))
        self._actions[-1].setEnabled(is_worktree)

    def _worktree_banner(self) -> "WorktreeBanner":
        from ullage.ui.changes.worktree_banner import WorktreeBanner

        if self._banner is None:
            self._banner = WorktreeBanner(self._state)
            self._window.above_composer.insertWidget(0, self._banner)
        return self._banner
