"""Shows what would be committed, with the model's message to edit, and commits it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.agent.api import Committer
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.changes.file_list import ChangedFileList
from ullage.ui.changes.writing_sheet import WritingSheet
from ullage.ui.theme.tokens import scaled
from ullage.ui.widgets import ElidedLabel, Label
from ullage.ui.wording import count
from ullage_daemon.protocol.git import CommitPlan

_VISIBLE_FILES = 4


class CommitSheet(WritingSheet):
    committed = Signal(str)
    """Carries what to tell the user."""

    def __init__(
        self, owner: QWidget, state: AppState, committer: Committer, plan: CommitPlan
    ) -> None:
        super().__init__(owner, "Commit message", height=112)
        self._state, self._committer = state, committer
        self._job: asyncio.Task[Any] | None = None
        self._ticked = set(plan.paths) - set(plan.secret_paths) - committer.maybe_the_users
        self._files = ChangedFileList("Files to commit", self._ticked)
        pending = set(plan.paths)
        self._files.set_files([f for f in committer.files if f.path in pending])
        self._files.setFixedHeight(self._files.height_for(_VISIBLE_FILES))
        self._files.chosen.connect(self._refresh)
        self._trouble = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._trouble.setObjectName("git_trouble")
        self._trouble.setFixedHeight(scaled(76))
        self.editor.setPlaceholderText("The model is drafting a message. Or write your own.")
        self.editor.textChanged.connect(self._refresh)
        self.accept_button.clicked.connect(lambda: state.tasks.spawn(self._instead(self._commit)))
        self._refresh()
        self.present(
            ElidedLabel(f"Commit to {plan.branch or 'no branch'}", "heading"),
            Label(_about(plan, committer), "muted", wrap=True),
            self._files,
            self.editor,
            self._trouble,
            self.buttons,
            focus=self.editor,
        )
        self._trouble.hide()
        state.tasks.spawn(self._instead(self._draft))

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
        self.accept_button.present(
            "Committing…" if is_committing else f"Commit {count(files, 'file')}"
        )
        self.accept_button.setEnabled(bool(files and self.text) and not is_committing)

    async def _instead(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Of whatever is under way, which is a draft that the user did not wait for."""
        earlier, self._job = self._job, asyncio.current_task()
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        await work()

    async def _draft(self) -> None:
        try:
            message = await self._committer.draft(self._paths)
        except UllageError as error:
            self._complain(f"No message was drafted, so write your own. {error.message}")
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
            self._complain(error.message)
        else:
            self._job = None
            self.committed.emit(f"Committed {commit_id}: {self.text.splitlines()[0]}")
            self.dismiss()

    def _set_committing(self, is_committing: bool) -> None:
        self.editor.setReadOnly(is_committing)
        self._files.setEnabled(not is_committing)
        self._trouble.hide()
        self._refresh()

    def _complain(self, message: str) -> None:
        self._trouble.setPlainText(message)
        self._trouble.setAccessibleName(message)
        self._trouble.show()


def _about(plan: CommitPlan, committer: Committer) -> str:
    text = "Ticked files are committed as they are now. Whatever else you staged stays staged."
    if plan.secret_paths:
        text += " Those that may hold secrets are not ticked."
    if plan.hooks:
        where = "in" if committer.is_sandboxed else "outside"
        text += f" Your hooks run {where} the sandbox: {', '.join(plan.hooks)}."
    return text
