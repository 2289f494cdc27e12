"""Searches every conversation as the user types."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.agent.api import MAX_HITS, MAX_QUERY_CHARS, SearchHit
from ullage.ui import conversations
from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation
from ullage.ui.line_list import ListLine
from ullage.ui.query_sheet import QuerySheet
from ullage.ui.sidebar.outline import age
from ullage.ui.wording import count, project_name

_HINT = "Type words from a title, a message, a command or a file's name."
_SLOW = "Searching… After an upgrade, earlier conversations are indexed first."
_SLOW_AFTER_MS = 400


class SearchSheet(QuerySheet):
    def __init__(self, owner: QWidget, state: AppState) -> None:
        query = QLineEdit(placeholderText="Search conversations", maxLength=MAX_QUERY_CHARS)
        super().__init__(owner, query, "Search results")
        self._state = state
        self._hits: list[SearchHit] = []
        self._is_searching = False
        query.setAccessibleName("Words to find")
        query.textChanged.connect(self._ask)
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_AFTER_MS)
        self._slow.timeout.connect(lambda: self.status.setText(_SLOW))
        self._show([])

    def take(self, index: int) -> None:
        self._state.tasks.spawn(_reveal(self._state, self._hits[index]))

    def dismiss(self) -> None:
        self._is_searching = False
        super().dismiss()

    def _ask(self) -> None:
        if not self._is_searching:
            self._is_searching = True
            self._slow.start()
            self._state.tasks.spawn(self._search())

    async def _search(self) -> None:
        """Run one search at a time, until the results are those of the field's current text."""
        try:
            while self._is_searching:
                text = self.query.text()
                hits = await conversations.library(self._state).search(text)
                if self._is_searching and text == self.query.text():
                    return self._show(hits)
        finally:
            self._is_searching = False

    def _show(self, hits: list[SearchHit]) -> None:
        self._slow.stop()
        self._hits = hits
        if len(hits) == MAX_HITS:
            status = f"The latest {MAX_HITS}. Add a word to find earlier ones."
        elif hits:
            status = count(len(hits), "conversation")
        else:
            status = "Nothing matches. Try fewer words." if self.query.text().strip() else _HINT
        self.list_lines(list(map(_line, hits)), status)


async def _reveal(state: AppState, hit: SearchHit) -> None:
    shown_in = await open_conversation(state, hit.row.id)
    if hit.seq:
        shown_in.reveal_wanted.emit(hit.seq)


def _line(hit: SearchHit) -> ListLine:
    row, excerpt = hit.row, hit.excerpt
    when = "archived" if row.is_archived else age(time.time() - row.updated_at_s)
    return ListLine(
        key=row.id,
        text=row.title,
        icon="archive" if row.is_archived else "conversation",
        note=f"{project_name(row.project)} · {when}",
        detail=str(excerpt or ""),
        detail_match=excerpt.span if excerpt else (0, 0),
    )
