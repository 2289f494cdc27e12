"""The editor's key handlers: completion of `@` files and `/` commands, and prompt history."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QTextCursor

from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import MAX_EDITED_CHARS, Composer, Editor
from ullage.ui.line_list import ListLine
from ullage.ui.widgets import ENTER_KEYS, utf16_length

if TYPE_CHECKING:
    from ullage.ui.composer.suggestions import Suggestions

# A mention can't follow a Latin letter, as in an address. It needs no space, for CJK text.
_MENTION = re.compile(r"(?<![A-Za-z0-9_/`])[@\N{FULLWIDTH COMMERCIAL AT}][^\s`]*$")
_COMMAND = re.compile(r"/[^\s/]*")
_WORD_MAX_CHARS = 200
_MOVES = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}
_STEPS = {
    Qt.Key.Key_Up: (1, QTextCursor.MoveOperation.Up),
    Qt.Key.Key_Down: (-1, QTextCursor.MoveOperation.Down),
}


class Completion(QObject):
    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__(composer)
        self._state, self._composer, self._editor = state, composer, composer.editor
        self._word = ""
        """This is the word being completed, with its `@` or `/`."""
        self._is_dismissed = False
        self._editor.key_handlers.append(self._handle_key)
        self._editor.edited.connect(self._follow)
        for signal in (self._editor.cursorPositionChanged, self._editor.textChanged):
            signal.connect(lambda: self._follow() if self._word else None)
        for signal in (self._editor.left, state.switched):
            signal.connect(lambda: self._complete(""))
        state.switched.connect(self._prepare)

    @cached_property
    def _list(self) -> "Suggestions":
        from ullage.ui.composer.suggestions import Suggestions  # It imports the agent.

        suggestions = Suggestions(self._state, self._composer)
        suggestions.chosen.connect(self._insert)
        return suggestions

    def _prepare(self) -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(self._list.prepare(conversation))

    def _follow(self) -> None:
        cursor = self._editor.textCursor()
        start = max(cursor.block().position(), cursor.position() - _WORD_MAX_CHARS)
        cursor.clearSelection()
        cursor.setPosition(start, QTextCursor.MoveMode.KeepAnchor)
        before = cursor.selectedText()
        found = _MENTION.search(before) or (start == 0 and _COMMAND.fullmatch(before))
        self._is_dismissed = self._is_dismissed and bool(found)
        self._complete(found[0] if found and not self._is_dismissed else "")

    def _complete(self, word: str) -> None:
        if word == self._word or (word and self._state.conversation is None):
            return
        self._word = word
        self._editor.setTabChangesFocus(not word)
        self._list.suggest(word)

    def _handle_key(self, key: Qt.Key) -> bool:
        if not self._word:
            return False
        current = self._list.current
        if key == Qt.Key.Key_Escape and self._list.isVisible():
            self._is_dismissed = True
            self._complete("")
        elif key == Qt.Key.Key_Tab or (key in ENTER_KEYS and self._list.is_looking):
            self._list.choose()
        elif current and key in _MOVES:
            self._list.step(_MOVES[key])
        elif current and key in ENTER_KEYS and current.key != self._word.lower():
            self._list.choose()  # A command that is typed in full is run instead.
        else:
            return False
        return True

    def _insert(self, line: ListLine) -> None:
        cursor = self._editor.textCursor()
        units = utf16_length(self._word)
        cursor.clearSelection()
        cursor.setPosition(cursor.position() - units, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(f"{line.key} ")
        self._editor.setTextCursor(cursor)


class RecentPrompts(QObject):
    """Up and Down, in an empty editor, step through the project's prompts, read anew each time."""

    def __init__(self, state: AppState, editor: Editor) -> None:
        super().__init__(editor)
        self._state, self._editor = state, editor
        self._texts: list[str] = []
        """While the user steps through the history, this holds "" and then the prompts."""
        self._index = 0
        self._is_reading = False
        editor.key_handlers.append(self._handle_key)
        state.switched.connect(self._end)
        state.deleted.connect(self._end)

    def _handle_key(self, key: Qt.Key) -> bool:
        if key not in _STEPS:
            return False
        step, move = _STEPS[key]
        text = self._editor.text
        if self._is_reading:
            self._index += step
        elif text and self._texts and text == self._texts[self._index]:
            if self._editor.textCursor().movePosition(move):
                return False  # The caret has a line to go to.
            self._show(self._index + step)
        elif not text and step > 0:
            self._index, self._is_reading = 1, True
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
                    self._show(self._index)
        finally:
            self._is_reading = False

    def _show(self, at: int) -> None:
        self._index = min(max(at, 0), len(self._texts) - 1)
        self._editor.set_text(self._texts[self._index])
        self._texts[self._index] = self._editor.text  # Qt changes carriage returns.

    def _end(self) -> None:
        self._texts = []
