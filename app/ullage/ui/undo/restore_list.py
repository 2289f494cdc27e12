"""Lists what restoring would do to each file, and lets the user opt in to the conflicts."""

from collections.abc import Sequence

from PySide6.QtCore import Signal

from ullage.ui.line_list import LineList, ListLine
from ullage_daemon.protocol.undo import UndoItem

_ORDER = ["conflict", "unrestorable", "restore"]


class RestoreList(LineList):
    ticked = Signal()

    def __init__(self, plan: Sequence[UndoItem], visible_lines: int = 6) -> None:
        super().__init__("Files")
        self._plan = sorted(plan, key=lambda item: _ORDER.index(item.verdict))
        self._conflicts = {item.path for item in plan if item.verdict == "conflict"}
        self._overwrite: set[str] = set()
        self.chosen.connect(self._toggle)
        self._refresh()
        self.setFixedHeight(sum(line.height for line in self.lines[:visible_lines]))

    @property
    def advice(self) -> str:
        return "A file with a conflict is left as it is, unless you tick it." * bool(
            self._conflicts
        )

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
