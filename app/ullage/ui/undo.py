"""The sheet that asks before a turn's file changes are undone or redone, and its file list."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ullage.ui.line_list import LineList, ListLine
from ullage.ui.overlay import Sheet
from ullage.ui.widgets import Button, Label, row
from ullage.ui.wording import count
from ullage_daemon.protocol.undo import UndoItem

_ABOUT = "Only files change: the conversation stays, and you can take this back too."


class UndoSheet(Sheet):
    def __init__(
        self, owner: QWidget, verb: str, plan: Sequence[UndoItem], go: Callable[[list[str]], None]
    ) -> None:
        """`verb` is Undo or Redo. `go` gets the conflicts that the user chose to overwrite."""
        super().__init__(owner, 600)
        self._verb = verb
        self._files, self._accept = RestoreList(plan), Button(kind="primary")
        self._files.ticked.connect(self._refresh)
        self._accept.clicked.connect(self.dismiss)
        self._accept.clicked.connect(lambda: go(self._files.overwrite))
        self._refresh()
        cancel = Button("Cancel" if plan else "Close")
        cancel.clicked.connect(self.dismiss)
        nothing = f"There is nothing to {verb.lower()}: no file would change."
        about = f"{_ABOUT} {self._files.advice}".strip() if plan else nothing
        self.present(
            Label(f"{verb} this turn's changes", "heading"),
            Label(about, "muted", wrap=True),
            self._files,
            row(None, cancel, self._accept),
            focus=cancel,
        )
        self._accept.setVisible(bool(plan))

    def _refresh(self) -> None:
        files = self._files.restored_files
        self._accept.present(f"{self._verb} {count(files, 'file')}")
        self._accept.setEnabled(files > 0)


_CONFLICT_ADVICE = "A file with a conflict is left as it is, unless you tick it."
_ORDER = ["conflict", "unrestorable", "restore"]


class RestoreList(LineList):
    ticked = Signal()

    def __init__(self, plan: Sequence[UndoItem], visible_lines: int = 6) -> None:
        super().__init__("Files")
        self._plan = sorted(plan, key=lambda item: _ORDER.index(item.verdict))
        self._conflicts = {item.path for item in plan if item.verdict == "conflict"}
        self._overwrite: set[str] = set()
        self.advice = _CONFLICT_ADVICE if self._conflicts else ""
        self.chosen.connect(self._toggle)
        self._refresh()
        self.setFixedHeight(sum(line.height for line in self.lines[:visible_lines]))

    @property
    def overwrite(self) -> list[str]:
        return sorted(self._overwrite)

    @property
    def restored_files(self) -> int:
        return sum(item.verdict == "restore" for item in self._plan) + len(self._overwrite)

    def _toggle(self, line: ListLine) -> None:
        self._overwrite ^= {line.key} & self._conflicts
        self._refresh()
        self.ticked.emit()

    def _refresh(self) -> None:
        self.set_lines([self._line(item) for item in self._plan])

    def _line(self, item: UndoItem) -> ListLine:
        icon, note = {
            "restore": ("file", ""),
            "unrestorable": ("warning", "lost" if item.is_lost else "can't be restored"),
            "conflict": ("box", "conflict: kept"),
        }[item.verdict]
        if item.path in self._overwrite:
            icon, note = "box-ticked", "conflict: overwritten"
        return ListLine(
            key=item.path,
            text=item.path,
            detail=item.detail,
            tip=f"{item.path}\n{item.detail}",
            icon=icon,
            note=note,
            note_color="warning",
        )
