"""Up and Down, in an empty editor, go through what was asked before in the project."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QTextCursor

from ullage.ui.app_state import AppState
from ullage.ui.composer.content import MAX_EDITED_CHARS
from ullage.ui.composer.editor import Editor

_STEPS = {
    Qt.Key.Key_Up: (1, QTextCursor.MoveOperation.Up),
    Qt.Key.Key_Down: (-1, QTextCursor.MoveOperation.Down),
}


class RecentPrompts(QObject):
    """They are read afresh each time that the user starts going back, and never kept."""

    def __init__(self, state: AppState, editor: Editor) -> None:
        super().__init__(editor)
        self._state, self._editor = state, editor
        self._texts: list[str] = []
        """The empty editor, and then the prompts. Nothing unless the user is going through them."""
        self._at = 0
        self._is_reading = False
        editor.key_takers.append(self._take)
        state.switched.connect(self._end)
        state.deleted.connect(self._end)

    def _take(self, key: Qt.Key) -> bool:
        if key not in _STEPS:
            return False
        step, move = _STEPS[key]
        text = self._editor.text
        if self._is_reading:
            self._at += step
        elif text and self._texts and text == self._texts[self._at]:
            if self._editor.textCursor().movePosition(move):
                return False  # The caret has a line to go to.
            self._show(self._at + step)
        elif not text and step > 0:
            self._at, self._is_reading = 1, True
            self._state.tasks.spawn(self._begin())
        else:
            return False
        return True

    async def _begin(self) -> None:
        try:
            if conversation := self._state.conversation:
                prompts = await conversation.history.recent_prompts()
                if conversation is self._state.conversation and not self._editor.text:
                    self._texts = ["", *(p for p in prompts if len(p) <= MAX_EDITED_CHARS)]
                    self._show(self._at)
        finally:
            self._is_reading = False

    def _show(self, at: int) -> None:
        self._at = min(max(at, 0), len(self._texts) - 1)
        self._editor.set_text(self._texts[self._at])
        self._texts[self._at] = self._editor.text  # Qt has its own way with carriage returns.

    def _end(self) -> None:
        self._texts = []
