"""The sheets in which the user confirms a commit, a push or a pull request."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from ullage.agent.api import Committer, GitActions
from ullage.domain.errors import UllageError
from ullage.ui.changes.file_list import ChangedFileList
from ullage.ui.overlay import FormSheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import XS, scaled
from ullage.ui.widgets import ENTER_KEYS, Button, ElidedLabel, Icon, Label, Part, column, row
from ullage.ui.wording import count, some_of
from ullage_daemon.protocol.git import OpenedPullRequest, PushPlan

_VISIBLE_FILES, _VISIBLE_COMMITS = 4, 4
_NAMED_GUARDED_FILES = 30


class GitSheet(FormSheet):
    """It runs one job at a time, and stays open with git's words if the job fails."""

    def __init__(self, owner: QWidget, tasks: TaskRunner) -> None:
        super().__init__(owner, 600)
        self._tasks = tasks
        self._job: asyncio.Task[Any] | None = None
        self._closed = asyncio.Event()
        self.is_working = self.is_done = False
        self.accept_button = Button(kind="primary")
        self._error = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._error.setObjectName("git_trouble")
        self._error.setFixedHeight(scaled(76))

    def lay_out(self, *parts: Part, focus: QWidget, other: Button | None = None) -> None:
        buttons = row(other, None) if other else row(None)
        buttons.addWidget(Button("Cancel", on_click=self.dismiss))
        buttons.addWidget(self.accept_button)
        self.present(*parts, self._error, buttons, focus=focus)
        self._error.hide()
        self.refresh()

    def make_editor(self, name: str, height: int) -> QPlainTextEdit:
        editor = QPlainTextEdit(tabChangesFocus=True)
        editor.setAccessibleName(name)
        editor.setMaximumHeight(scaled(height))
        editor.installEventFilter(self)
        return editor

    async def succeeded(self) -> bool:
        """Wait for the sheet to close, and return whether its job was done."""
        await self._closed.wait()
        return self.is_done

    def refresh(self) -> None:
        """Bring the controls up to date with the fields and with `is_working`."""
        raise NotImplementedError

    def start_draft(self, draft: Callable[[], Awaitable[None]], what: str) -> None:
        async def run() -> None:
            try:
                await draft()
            except UllageError as error:
                self._show_error(f"No {what} was drafted, so write your own. {error.message}")

        self._tasks.spawn(self._replace_job(run))

    def start_work(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except UllageError as error:
                self._set_working(False)
                self._show_error(error.message)
            else:
                self._job, self.is_done = None, True
                self.dismiss()

        self._set_working(True)
        self._tasks.spawn(self._replace_job(run))

    def dismiss(self) -> None:
        if self._job:
            self._job.cancel()
        self._closed.set()
        super().dismiss()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress:
            has_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            if event.key() in ENTER_KEYS and has_control:
                self.accept_button.click()
                return True
        return super().eventFilter(watched, event)

    async def _replace_job(self, work: Callable[[], Awaitable[None]]) -> None:
        """Cancel the running job, a draft that the user did not wait for, and run `work`."""
        if self._closed.is_set():
            return
        earlier, self._job = self._job, asyncio.current_task()
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        await work()

    def _set_working(self, is_working: bool) -> None:
        self.is_working = is_working
        self._error.hide()
        self.refresh()

    def _show_error(self, message: str) -> None:
        self._error.setPlainText(message)
        self._error.setAccessibleName(message)
        self._error.show()


class CommitSheet(GitSheet):
    def __init__(
        self,
        owner: QWidget,
        tasks: TaskRunner,
        committer: Committer,
        *,
        brings_back: bool = False,
    ) -> None:
        super().__init__(owner, tasks)
        self._committer, self._brings_back = committer, brings_back
        self.confirmation = ""
        plan = committer.plan
        self._ticked, pending = set(committer.chosen), set(plan.paths)
        self._files = ChangedFileList("Files to commit", self._ticked)
        listed = (file for file in committer.files if file.path in pending)
        self._files.set_files(sorted(listed, key=lambda file: file.path not in self._ticked))
        self._files.setFixedHeight(self._files.height_for(_VISIBLE_FILES))
        self._files.chosen.connect(self.refresh)
        self._editor = self.make_editor("Commit message", 112)
        self._editor.setPlaceholderText("Say what changed, and why.")
        self._editor.textChanged.connect(self.refresh)
        self.accept_button.clicked.connect(lambda: self.start_work(self._commit))
        about = "Ticked files are committed as they are now. Whatever else you staged stays staged."
        about += " Those that may hold secrets are not ticked." * bool(plan.secret_paths)
        self.lay_out(
            ElidedLabel(f"Commit to {plan.branch or 'no branch'}", "heading"),
            Label(about + _about_hooks(plan.hooks, committer.git), "muted", wrap=True),
            self._files,
            self._editor,
            focus=self._editor,
        )
        if self._ticked:
            self.start_draft(self._draft, "message")

    def refresh(self) -> None:
        files = sum(file.path in self._ticked for file in self._files.files)
        label = f"Commit {count(files, 'file')}"
        if self._brings_back:
            label = f"{label} and bring back" if files else "Bring back without these"
        self.accept_button.present("Committing…" if self.is_working else label)
        is_ready = bool(self._message) if files else self._brings_back
        self.accept_button.setEnabled(is_ready and not self.is_working)
        self._editor.setReadOnly(self.is_working)
        self._files.setEnabled(not self.is_working)

    @property
    def _message(self) -> str:
        return self._editor.toPlainText().strip()

    @property
    def _paths(self) -> list[str]:
        chosen = (file for file in self._files.files if file.path in self._ticked)
        return [path for file in chosen for path in file.paths]

    async def _draft(self) -> None:
        usual = self._editor.placeholderText()
        self._editor.setPlaceholderText("The model is drafting a message. Or write your own.")
        try:
            message = await self._committer.draft(self._paths)
        except UllageError:
            self._editor.setPlaceholderText(usual)
            raise
        self._editor.setPlaceholderText(usual)
        if not self._message:
            self._editor.setPlainText(message)

    async def _commit(self) -> None:
        if self._paths:
            commit_id = await self._committer.git.commit(self._paths, self._message)
            self.confirmation = f"Committed {commit_id}: {self._message.splitlines()[0]}"


class PushSheet(GitSheet):
    def __init__(self, owner: QWidget, tasks: TaskRunner, git: GitActions, plan: PushPlan) -> None:
        super().__init__(owner, tasks)
        self._plan = plan
        self.accept_button.clicked.connect(lambda: self.start_work(lambda: git.push(plan)))
        lines = [ElidedLabel(subject) for subject in plan.subjects[:_VISIBLE_COMMITS]]
        if more := plan.new_commits - len(lines):
            lines.append(ElidedLabel(f"and {more:,} more", "muted"))
        commits = column(*(row(Icon("ring"), line) for line in lines), spacing=XS)
        heading = ElidedLabel(f"Push {plan.branch} to {plan.remote}", "heading")
        self.lay_out(heading, *_about_push(plan, git), commits, focus=self.accept_button)

    def refresh(self) -> None:
        commits = self._plan.new_commits
        label = f"Push {count(commits, 'commit')}" if commits else "Push the branch"
        self.accept_button.present("Pushing…" if self.is_working else label)
        self.accept_button.setEnabled(not self.is_working)


class PullRequestSheet(GitSheet):
    def __init__(self, owner: QWidget, tasks: TaskRunner, git: GitActions, plan: PushPlan) -> None:
        super().__init__(owner, tasks)
        self._git, self._plan, self._is_pushed = git, plan, plan.is_pushed
        self.opened: OpenedPullRequest | None = None
        self.body = ""
        self._title, self._base = QLineEdit(), QLineEdit(plan.base)
        self._editor = self.make_editor("Description", 180)
        self._editor.setPlaceholderText("Description")
        self._title.setPlaceholderText("Title")
        for field, name in ((self._title, "Title"), (self._base, "Branch to merge into")):
            field.setAccessibleName(name)
            field.installEventFilter(self)
            field.textChanged.connect(self.refresh)
        self._in_browser = Button(kind="quiet", on_click=lambda: self._start(in_browser=True))
        self.accept_button.clicked.connect(lambda: self._start(in_browser=not plan.tool))
        through = f"Your {plan.tool} opens it at" if plan.tool else "You finish it at"
        self.lay_out(
            ElidedLabel(f"Pull request for {plan.branch}", "heading"),
            *([] if plan.is_pushed else _about_push(plan, git)),
            Label(f"{through} {plan.repository}.", "muted", wrap=True),
            row(Label("Merge into"), self._base),
            self._title,
            self._editor,
            focus=self._title,
            other=self._in_browser if plan.tool else None,
        )
        self.start_draft(self._draft, "text")

    def refresh(self) -> None:
        verb = "Open" if self._is_pushed else "Push and open"
        label = f"{verb} the pull request" if self._plan.tool else f"{verb} in the browser"
        self.accept_button.present("Opening…" if self.is_working else label)
        self._in_browser.present(f"{verb} in the browser")
        is_ready = bool(self._title.text().strip() and self._base.text().strip())
        for button in (self.accept_button, self._in_browser):
            button.setEnabled(is_ready and not self.is_working)
        for field in (self._title, self._base, self._editor):
            field.setReadOnly(self.is_working)

    def _start(self, *, in_browser: bool) -> None:
        self.start_work(lambda: self._open(in_browser))

    async def _draft(self) -> None:
        self._title.setPlaceholderText("The model is drafting a title. Or write your own.")
        try:
            title, body = await self._git.draft_pull_request(self._plan)
        except UllageError:
            self._title.setPlaceholderText("Title")
            raise
        self._title.setPlaceholderText("Title")
        if not self._title.text():
            self._title.setText(title)
        if self._editor.document().isEmpty():
            self._editor.setPlainText(body)

    async def _open(self, in_browser: bool) -> None:
        if not self._is_pushed:
            await self._git.push(self._plan)
            self._is_pushed = True
        base, title = self._base.text().strip(), self._title.text().strip()
        self.body = self._editor.toPlainText().strip()
        self.opened = await self._git.open_pull_request(
            self._plan, base, title, self.body, in_browser=in_browser
        )


class GuardedFilesSheet(GitSheet):
    """Asks before git writes files that other programs run."""

    def __init__(self, owner: QWidget, tasks: TaskRunner, paths: list[str], verb: str) -> None:
        super().__init__(owner, tasks)
        self.accept_button.present(verb)
        self.accept_button.clicked.connect(self._accept)
        about = (
            "Git, your shell or your editor may run them outside the sandbox, without asking. Go "
            "on only if you trust whoever committed them."
        )
        self.lay_out(
            Label("This changes files that run later", "heading"),
            Label(some_of(paths, _NAMED_GUARDED_FILES), wrap=True),
            Label(about, "muted", wrap=True),
            focus=self,
        )

    def refresh(self) -> None:
        """Nothing in this sheet changes."""

    def _accept(self) -> None:
        self.is_done = True
        self.dismiss()


def _about_hooks(hooks: list[str], git: GitActions) -> str:
    where = "in" if git.is_sandboxed else "outside"
    return f" Your hooks run {where} the sandbox: {', '.join(hooks)}." if hooks else ""


def _about_push(plan: PushPlan, git: GitActions) -> list[Label]:
    what = count(plan.new_commits, "commit") if plan.new_commits else "the branch"
    about = f"This sends {what} to {' and '.join(plan.addresses)}."
    labels = [Label(about + _about_hooks(["pre-push"] * plan.runs_hook, git), "muted", wrap=True)]
    if plan.secret_paths:
        warning = f"They have {some_of(plan.secret_paths)}, which may hold secrets."
        labels.append(Label(warning, "warning", wrap=True))
    return labels
