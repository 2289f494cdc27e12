"""Edit and resend, retry, fork and rewind, with the sheets that ask before each."""

from collections.abc import Awaitable, Callable, Sequence

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QWidget

from ullage.agent.api import Conversation, CutPoint, FileRestore, Rewinder, Status
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.model_picker import pick_model
from ullage.ui.context_sheets import EditingSheet
from ullage.ui.conversations import open_conversation
from ullage.ui.overlay import Sheet, is_covered
from ullage.ui.tasks import TaskRunner
from ullage.ui.undo import RestoreList
from ullage.ui.view_state import view_state
from ullage.ui.widgets import Button, Label, Part, column, row
from ullage.ui.wording import count
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.undo import UndoItem

_being_forked: set[tuple[str, int]] = set()


@record
class RewindController:
    owner: QWidget
    state: AppState
    conversation: Conversation

    def edit(self, seq: int) -> None:
        self.state.tasks.spawn(self._edit(self.owner.window(), seq))

    def retry(self, seq: int, anchor: QWidget) -> None:
        window, spawn = self.owner.window(), self.state.tasks.spawn
        pick_model(anchor, self.state, lambda model: spawn(self._retry(window, seq, model)))

    def rewind(self, seq: int) -> None:
        self.state.tasks.spawn(self._rewind(self.owner.window(), seq))

    def fork(self, seq: int) -> None:
        self.state.tasks.spawn(self._fork(seq))

    def open_earlier(self, seq: int) -> None:
        self.state.tasks.spawn(self._open_earlier(seq))

    async def _edit(self, window: QWidget, seq: int) -> None:
        rewinder, cut, plan = await self._plan(seq)

        def resend(text: str, restore: FileRestore | None) -> Awaitable[None]:
            return rewinder.resend(cut, restore, text=text)

        ask_to_edit(window, self.state.tasks, cut.required_message.text, plan, resend)

    async def _retry(self, window: QWidget, seq: int, model_id: str) -> None:
        rewinder, cut, plan = await self._plan(seq)

        async def retry(restore: FileRestore | None) -> None:
            await self.conversation.switch_model(model_id)
            await rewinder.resend(cut, restore)

        if plan or cut.first_turn < self.conversation.turn:
            ask_to_retry(window, plan, lambda restore: self.state.tasks.spawn(retry(restore)))
        else:
            await retry(None)

    async def _rewind(self, window: QWidget, seq: int) -> None:
        rewinder, cut, plan = await self._plan(seq)

        async def rewind(messages: bool, restore: FileRestore | None) -> None:
            await rewinder.rewind(cut, restore, messages=messages)
            if messages and self.state.conversation is self.conversation:
                self.state.quoted.emit(cut.required_message)

        spawn = self.state.tasks.spawn
        ask_to_rewind(window, plan, lambda *how: spawn(rewind(*how)), is_mid_turn=cut.is_mid_turn)

    async def _open_earlier(self, seq: int) -> None:
        """Open the conversation as it was before a rewind, reusing the fork if there is one."""
        key = f"conversations/{self.conversation.id}/earlier/{seq}"
        if (made := str(view_state().value(key))) in self.state.rows:
            await open_conversation(self.state, made)
        elif fork_id := await self._fork(seq):
            view_state().setValue(key, fork_id)

    async def _fork(self, seq: int) -> str | None:
        """Return a new fork's id, or None if that fork is under way, as after a double click."""
        place, agent = (self.conversation.id, seq), self.state.agent
        if agent is None or place in _being_forked:
            return None
        _being_forked.add(place)
        try:
            cut = await self.conversation.history.cut_at(seq)
            fork = await agent.fork(self.conversation, cut)
            await open_conversation(self.state, fork.id)
            if cut.message:
                self.state.quoted.emit(cut.message)
        finally:
            _being_forked.remove(place)
        return fork.id

    async def _plan(self, seq: int) -> tuple[Rewinder, CutPoint, list[UndoItem]]:
        if self.conversation.status is not Status.IDLE:
            message = "The conversation can't go back during a turn. Stop it first."
            raise UllageError("busy", message)
        cut = await self.conversation.history.cut_at(seq)
        rewinder = self.conversation.history.rewinder()
        return rewinder, cut, await rewinder.plan(cut)


_KEPT = "What came after leaves the conversation. You can still open it as an earlier version."


class FilesChoice(QWidget):
    """The choice of whether to restore files too. It is hidden if none has changed."""

    def __init__(self, plan: Sequence[UndoItem], visible_lines: int) -> None:
        super().__init__()
        self.box = QCheckBox()
        self._files = RestoreList(plan, visible_lines)
        advice = [Label(self._files.advice, "caption", wrap=True)] if self._files.advice else []
        self.setLayout(column(row(self.box, None), self._files, *advice))
        self._files.ticked.connect(self._count)
        self._count()
        self.box.setChecked(bool(plan))
        self.box.toggled.connect(self._files.setEnabled)
        if not plan:
            self.hide()

    @property
    def restore(self) -> FileRestore | None:
        return FileRestore(self._files.overwrite) if self.box.isChecked() else None

    def _count(self) -> None:
        self.box.setText(f"Restore {count(self._files.restored_files, 'file')} changed since")


def ask_to_edit(
    owner: QWidget,
    tasks: TaskRunner,
    text: str,
    plan: Sequence[UndoItem],
    resend: Callable[[str, FileRestore | None], Awaitable[None]],
) -> None:
    if is_covered(owner):  # A double click must not open a second sheet.
        return
    sheet, files = EditingSheet(owner, tasks, "Edit and resend", _KEPT, text), FilesChoice(plan, 3)
    sheet.editor.moveCursor(QTextCursor.MoveOperation.End)
    sheet.ask("Resend", lambda edited: resend(edited, files.restore), files)


def ask_to_retry(
    owner: QWidget, plan: Sequence[UndoItem], retry: Callable[[FileRestore | None], object]
) -> None:
    files, accept = FilesChoice(plan, 5), Button("Retry", "primary")
    accept.clicked.connect(lambda: retry(files.restore))
    _present(owner, "Retry this turn", _KEPT, accept, files)


def ask_to_rewind(
    owner: QWidget,
    plan: Sequence[UndoItem],
    rewind: Callable[[bool, FileRestore | None], object],
    *,
    is_mid_turn: bool,
) -> None:
    """Ask what to rewind. `rewind` gets whether to cut the messages, and the files' restore."""
    messages = QCheckBox("Take back this message, and all that came after it")
    messages.setChecked(True)
    files, accept = FilesChoice(plan, 5), Button("Rewind", "primary")
    for box in (messages, files.box):
        box.toggled.connect(
            lambda: accept.setEnabled(messages.isChecked() or files.box.isChecked())
        )
    accept.clicked.connect(lambda: rewind(messages.isChecked(), files.restore))
    about = "The message returns to the box below. You can still open the earlier version."
    if is_mid_turn:
        about += " Files go back by whole turns, so this turn's changes stay."
    _present(owner, "Rewind to here", about, accept, *[row(messages, None)] * bool(plan), files)


def _present(owner: QWidget, title: str, about: str, accept: Button, *choices: Part) -> None:
    if is_covered(owner):
        return
    sheet = Sheet(owner, 600)
    accept.clicked.connect(sheet.dismiss)
    heading = Label(title, "heading"), Label(about, "muted", wrap=True)
    sheet.present(*heading, *choices, sheet.button_row(accept), focus=accept)
