"""The sheet in which the user picks a branch to switch to, or names a new one."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.ui.line_list import ListLine
from ullage.ui.query_sheet import QuerySheet
from ullage_daemon.protocol.git import Branch

_LISTED_BRANCHES = 200


class BranchPicker(QuerySheet):
    def __init__(
        self,
        owner: QWidget,
        branches: list[Branch],
        current: str | None,
        choose: Callable[[Branch, bool], object],
    ) -> None:
        """`choose` is given the branch, and whether that has yet to be created."""
        query = QLineEdit(placeholderText="Find a branch, or name a new one")
        query.setAccessibleName("Branch")
        super().__init__(owner, query, "Branches")
        self._branches, self._current, self._choose_branch = branches, current, choose
        self._found: list[Branch] = []
        self._name = ""
        query.textChanged.connect(self._search)
        self._search("")

    def take(self, index: int) -> None:
        if index == len(self._found):
            self._choose_branch(Branch(self._name), True)
        elif self._found[index].name != self._current:
            self._choose_branch(self._found[index], False)

    def _search(self, text: str) -> None:
        name = self._name = "-".join(text.split())
        found = (each for each in self._branches if name.casefold() in each.name.casefold())
        self._found = sorted(found, key=lambda each: each.name != name)[:_LISTED_BRANCHES]
        lines = list(map(self._line, self._found))
        if name and all(each.name != name for each in self._found):
            lines.append(ListLine(key="", text=f"Create {name}", icon="plus"))
        self.list_lines(lines, "Uncommitted changes come with you. A new branch starts from here.")

    def _line(self, branch: Branch) -> ListLine:
        is_current = branch.name == self._current
        note = "in another checkout" if branch.is_in_use and not is_current else branch.remote
        icon = "check" if is_current else "worktree"
        return ListLine(key=branch.name, text=branch.name, icon=icon, note=note or "")
