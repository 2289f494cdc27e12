"""Takes the user through a switch of branch, a commit, a push, a pull request or a merge."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation, Scope
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.changes.branch_picker import BranchPicker
from ullage.ui.changes.notice_bar import NoticeBar
from ullage.ui.changes.sheets import CommitSheet, GuardedFilesSheet, PullRequestSheet, PushSheet
from ullage.ui.changes.wording import BUSY
from ullage.ui.overlay import is_covered
from ullage.ui.tasks import TaskRunner
from ullage.ui.wording import count, some_of
from ullage_daemon.protocol.git import Branch

_RESOLVE = (
    "This branch conflicts with {target} in: {files}. Merge {target} into this branch with `git "
    "merge`, resolve the conflicts so that the work of both sides is kept, check that the result "
    "works, and commit the merge."
)


class GitCommands:
    """Each command ends in a notice, which offers the usual next step."""

    def __init__(
        self, owner: QWidget, state: AppState, conversation: Conversation, notice: NoticeBar
    ) -> None:
        self._owner, self._state, self._notice = owner, state, notice
        self._conversation, self._git = conversation, conversation.changes.git

    def start(self, command: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await command()
            except UllageError as error:
                self._say(error.message)
            self._state.git_changed.emit()

        self._notice.hide()
        if self._state.status_of(self._conversation.id) == "idle":
            self._state.tasks.spawn(run())
        else:
            self._say(BUSY)

    async def pick_branch(self) -> None:
        def choose(branch: Branch, is_new: bool) -> None:
            self.start(partial(self._switch, branch, is_new))

        branches, head = await self._git.branches(), await self._git.head()
        if self._can_ask:
            BranchPicker(self._owner, branches, head.branch, choose)

    async def commit(self, scope: Scope = None) -> None:
        """Offer every uncommitted file, with those of `scope` ticked."""
        if confirmation := await self._commit(scope):
            if self._conversation.workspace == self._conversation.files.origin:
                self._say(confirmation, "Push…", partial(self.start, self.push))
            else:
                self._say(confirmation, "Bring the work back", partial(self.start, self.bring_back))

    async def push(self) -> None:
        plan = await self._git.plan_push()
        if plan.is_pushed:
            text = f"{plan.remote} has every commit of {plan.branch} already."
        elif self._can_ask and await PushSheet(*self._place, self._git, plan).succeeded():
            text = f"Pushed {plan.branch} to {plan.remote}."
        else:
            return
        action = "Open a pull request…" if plan.repository and plan.branch != plan.base else ""
        self._say(text, action, partial(self.start, self.open_pull_request))

    async def open_pull_request(self) -> None:
        plan = await self._git.plan_push()
        if plan.repository is None:
            self._say(f"{plan.remote} is a folder, which takes no pull requests.")
        elif plan.branch == plan.base:
            text = f"You are on {plan.base}, and a pull request needs a branch of its own."
            self._say(text, "Create a branch…", partial(self.start, self.pick_branch))
        elif self._can_ask:
            sheet = PullRequestSheet(*self._place, self._git, plan)
            if await sheet.succeeded() and (opened := sheet.opened):
                browse = partial(QDesktopServices.openUrl, QUrl.fromEncoded(opened.url.encode()))
                if opened.is_created:
                    self._say(f"Opened {opened.url}", "Show it", browse)
                    return
                text = "Finish the pull request in your browser."
                if not browse():
                    QGuiApplication.clipboard().setText(opened.url)
                    text = "No browser could be opened. The form's address is on the clipboard."
                elif not opened.has_body:
                    QGuiApplication.clipboard().setText(sheet.body)
                    text += " The description is on the clipboard."
                self._say(text)

    async def bring_back(self) -> None:
        """Commit what is uncommitted in the worktree, and merge it into the project's branch."""
        self._require_idle_in(self._conversation.files.origin)
        if await self._commit("uncommitted", brings_back=True) is None:
            return
        outcome = await self._git.merge_back()
        while outcome.guarded:
            if not await self._accepts(outcome.guarded, "Bring back"):
                return
            outcome = await self._git.merge_back(outcome.guarded)
        if outcome.conflicts is not None:
            files = some_of(outcome.conflicts) or "some folders"
            text = f"This conflicts with {outcome.target} in {files}. Neither side was changed."
            request = _RESOLVE.format(target=outcome.target, files=files)
            self._say(text, "Have the model resolve it", partial(self._send, request))
        elif outcome.commits:
            self._say(f"Brought {count(outcome.commits, 'commit')} back to {outcome.target}.")
        else:
            self._say(f"{outcome.target} has all of this worktree's commits already.")

    @property
    def _place(self) -> tuple[QWidget, TaskRunner]:
        return self._owner, self._state.tasks

    @property
    def _can_ask(self) -> bool:
        """Whether a sheet can be shown. The user may have moved on while git answered."""
        is_in_front = self._conversation is self._state.conversation
        return is_in_front and not is_covered(self._owner.window())

    def _say(self, text: str, action: str = "", act: Callable[[], object] = lambda: None) -> None:
        if self._conversation is self._state.conversation:
            self._notice.present(text, action, act)

    def _send(self, text: str) -> None:
        self._state.tasks.spawn(self._conversation.submit(text))

    def _require_idle_in(self, folder: str) -> None:
        """Refuse to change files under a turn, which would take them for its own work."""
        for other in self._state.opened.values():
            if other.workspace == folder and other.status != "idle":
                message = f"“{other.title}” is at work in that checkout. Wait for it, or stop it."
                raise UllageError("checkout_busy", message)

    async def _accepts(self, guarded: list[str], verb: str) -> bool:
        return self._can_ask and await GuardedFilesSheet(*self._place, guarded, verb).succeeded()

    async def _switch(self, branch: Branch, is_new: bool) -> None:
        if not is_new:
            self._require_idle_in(self._conversation.workspace)
        guarded: list[str] = []
        while guarded := await self._git.switch(branch, is_new=is_new, accepted=guarded):
            if not await self._accepts(guarded, "Switch"):
                return

    async def _commit(self, scope: Scope, *, brings_back: bool = False) -> str | None:
        """Return the words that confirm the commit, "" if none was needed, or None if cancelled."""
        changes = self._conversation.changes
        async with aclosing(changes.review()) as review:
            try:
                committer = await changes.committer(review, scope)
            except UllageError as error:
                if brings_back and error.code == "nothing_to_commit":
                    return ""
                raise
            if not self._can_ask:
                return None
            sheet = CommitSheet(*self._place, committer, brings_back=brings_back)
            return sheet.confirmation if await sheet.succeeded() else None
