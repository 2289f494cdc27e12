"""The sheets in which the user writes a comment on some lines, or a commit message."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.agent.api import Committer, QuotedCode
from ullage.domain.errors import UllageError
from ullage.ui.changes.file_list import ChangedFileList
from ullage.ui.overlay import Sheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import SMALL_PX, S, mono_font, scaled
from ullage.ui.widgets import Button, Card, ElidedLabel, Label, row
from ullage.ui.wording import count
from ullage_daemon.protocol.git import CommitPlan


class WritingSheet(Sheet):
    def __init__(self, owner: QWidget, name: str, height: int) -> None:
        super().__init__(owner, 600)
        self.editor = QPlainTextEdit(tabChangesFocus=True)
        self.editor.setAccessibleName(name)
        self.editor.setFixedHeight(scaled(height))
        self.editor.installEventFilter(self)
        self.accept_button, cancel = Button(kind="primary"), Button("Cancel")
        cancel.clicked.connect(self.dismiss)
        self.buttons = row(None, cancel, self.accept_button)

    @property
    def text(self) -> str:
        return self.editor.toPlainText().strip()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress:
            is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
            if is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.accept_button.click()
                return True
        return super().eventFilter(watched, event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Ignore a click beside the sheet once there is text, so that the text is not lost."""
        if not self.text:
            super().mousePressEvent(event)


_SHOWN_LINES = 5


class CommentSheet(WritingSheet):
    def __init__(self, owner: QWidget, quote: QuotedCode, add: Callable[[str], None]) -> None:
        super().__init__(owner, "Comment", height=96)
        self.editor.setPlaceholderText("What should the model do or know about this?")
        self.editor.textChanged.connect(lambda: self.accept_button.setEnabled(bool(self.text)))
        self.accept_button.present("Add to message")
        self.accept_button.setEnabled(False)
        self.accept_button.clicked.connect(self.dismiss)
        self.accept_button.clicked.connect(lambda: add(self.text))
        lines = quote.code.splitlines() or ["The code is left out, as it may hold secrets."]
        shown = lines[:_SHOWN_LINES] + ["…"] * (len(lines) > _SHOWN_LINES)
        labels = [ElidedLabel(line.expandtabs(4), "muted") for line in shown]
        for label in labels:
            label.setFont(mono_font(SMALL_PX))
        code = Card(*labels, margin=S)
        code.body.setSpacing(0)
        heading = ElidedLabel(f"Comment on {quote.place}", "heading")
        self.present(heading, code, self.editor, self.buttons, focus=self.editor)


_VISIBLE_FILES = 4


class CommitSheet(WritingSheet):
    committed = Signal(str)
    """Carries the message that confirms the commit to the user."""

    def __init__(
        self, owner: QWidget, tasks: TaskRunner, committer: Committer, plan: CommitPlan
    ) -> None:
        super().__init__(owner, "Commit message", height=112)
        self._committer = committer
        self._job: asyncio.Task[Any] | None = None
        self._ticked = set(plan.paths) - set(plan.secret_paths) - committer.possible_user_edits
        self._files = ChangedFileList("Files to commit", self._ticked)
        pending = set(plan.paths)
        self._files.set_files([f for f in committer.files if f.path in pending])
        self._files.setFixedHeight(self._files.height_for(_VISIBLE_FILES))
        self._files.chosen.connect(self._refresh)
        self._error = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._error.setObjectName("git_trouble")
        self._error.setFixedHeight(scaled(76))
        self.editor.setPlaceholderText("The model is drafting a message. Or write your own.")
        self.editor.textChanged.connect(self._refresh)
        self.accept_button.clicked.connect(lambda: tasks.spawn(self._replace_job(self._commit)))
        self._refresh()
        self.present(
            ElidedLabel(f"Commit to {plan.branch or 'no branch'}", "heading"),
            Label(_about(plan, committer), "muted", wrap=True),
            self._files,
            self.editor,
            self._error,
            self.buttons,
            focus=self.editor,
        )
        self._error.hide()
        tasks.spawn(self._replace_job(self._draft))

    def dismiss(self) -> None:
        if self._job:
            self._job.cancel()
        super().dismiss()

    @property
    def _paths(self) -> list[str]:
        chosen = (file for file in self._files.files if file.path in self._ticked)
        return [path for file in chosen for path in file.paths]

    def _refresh(self) -> None:
        files = sum(file.path in self._ticked for file in self._files.files)
        is_committing = self.editor.isReadOnly()
        label = "Committing…" if is_committing else f"Commit {count(files, 'file')}"
        self.accept_button.present(label)
        self.accept_button.setEnabled(bool(files and self.text) and not is_committing)

    async def _replace_job(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Cancel the running job, a draft that the user did not wait for, and run `work`."""
        earlier, self._job = self._job, asyncio.current_task()
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        await work()

    async def _draft(self) -> None:
        try:
            message = await self._committer.draft(self._paths)
        except UllageError as error:
            self._show_error(f"No message was drafted, so write your own. {error.message}")
        else:
            if not self.text:
                self.editor.setPlainText(message)
        self.editor.setPlaceholderText("Say what changed, and why.")

    async def _commit(self) -> None:
        self._set_committing(True)
        try:
            commit_id = await self._committer.commit(self._paths, self.text)
        except UllageError as error:
            self._set_committing(False)
            self._show_error(error.message)
        else:
            self._job = None
            self.committed.emit(f"Committed {commit_id}: {self.text.splitlines()[0]}")
            self.dismiss()

    def _set_committing(self, is_committing: bool) -> None:
        self.editor.setReadOnly(is_committing)
        self._files.setEnabled(not is_committing)
        self._error.hide()
        self._refresh()

    def _show_error(self, message: str) -> None:
        self._error.setPlainText(message)
        self._error.setAccessibleName(message)
        self._error.show()


def _about(plan: CommitPlan, committer: Committer) -> str:
    text = "Ticked files are committed as they are now. Whatever else you staged stays staged."
    if plan.secret_paths:
        text += " Those that may hold secrets are not ticked."
    if plan.hooks:
        where = "in" if committer.is_sandboxed else "outside"
        text += f" Your hooks run {where} the sandbox: {', '.join(plan.hooks)}."
    return text
