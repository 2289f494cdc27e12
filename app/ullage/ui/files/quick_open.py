"""The sheet that finds a file by a few letters of its path."""

import re
from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.agent.api import ProjectFiles
from ullage.domain.errors import UllageError
from ullage.ui.line_list import path_line
from ullage.ui.query_sheet import QuerySheet
from ullage.ui.tasks import TaskRunner

_MAX_RESULTS = 50
_LINE = re.compile(r":(\d{0,9})(?::\d*)?$")


class QuickOpen(QuerySheet):
    def __init__(
        self,
        owner: QWidget,
        tasks: TaskRunner,
        files: ProjectFiles,
        open_path: Callable[[str, int | None], None],
        text: str,
    ) -> None:
        query = QLineEdit(text, placeholderText="Part of a file's path, and :line if you like")
        query.setAccessibleName("Go to file")
        super().__init__(owner, query, "Matching files")
        self._tasks, self._files, self._open_path = tasks, files, open_path
        self._paths: list[str] = []
        self._words = ""
        """These are the letters that the paths were found for."""
        self._status, self._searches, self._is_open = "Listing the files…", 0, True
        self.list_lines([], self._status)
        query.textChanged.connect(lambda: tasks.spawn(self._search()))
        tasks.spawn(self._search())  # An earlier listing answers until the new one is ready.
        tasks.spawn(self._list_afresh())

    def take(self, index: int) -> None:
        words, line = self._typed()
        if words == self._words:
            self._open_path(self._paths[index], line)
        else:  # Enter came before the answer to the last letters.
            self._tasks.spawn(self._open_best(words, line))

    def dismiss(self) -> None:
        self._is_open = False
        super().dismiss()

    async def _list_afresh(self) -> None:
        try:
            is_whole = await self._files.refresh_list()
            self._status = "" if is_whole else "There are too many files to list them all."
        except UllageError as error:
            self._status = error.message
        await self._search()

    async def _search(self) -> None:
        if self._is_open:
            self._searches = search = self._searches + 1
            paths = await self._files.find(words := self._typed()[0], _MAX_RESULTS)
            if self._is_open and search == self._searches:
                if paths != self._paths:  # Otherwise the line that the user has moved to stays.
                    self.list_lines([path_line(path, path) for path in paths], "")
                self._words, self._paths = words, paths
                self.status.present(self._status or ("" if paths else "No file matches."))

    async def _open_best(self, words: str, line: int | None) -> None:
        for path in await self._files.find(words, 1):
            self._open_path(path, line)

    def _typed(self) -> tuple[str, int | None]:
        text = self.query.text().replace(" ", "")
        place = _LINE.search(text)
        return (text[: place.start()], int(place[1] or 0) or None) if place else (text, None)
