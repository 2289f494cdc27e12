"""The composer's buttons and keys for dictation and for a call."""

import asyncio
import time
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent

from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.widgets import icon_button

if TYPE_CHECKING:
    from ullage.ui.voice.listening import MicrophoneSession

_DICTATE_KEYS, _CALL_KEYS = "Ctrl+Shift+Space", "Ctrl+Shift+K"
# A shorter press is a tap, which leaves the microphone on.
_HOLD_S = 0.4


class VoiceControls(QObject):
    def __init__(self, state: AppState, composer: Composer, drafts: DraftController) -> None:
        super().__init__(composer)
        self._state, self._composer, self._drafts = state, composer, drafts
        self._listening: MicrophoneSession | None = None
        self._is_on = False
        self._pressed_at_s = 0.0
        self.buttons = [
            icon_button("microphone", "Dictate", self._dictate, f"Dictate (hold {_DICTATE_KEYS})"),
            icon_button("call", "Voice call", self._call, f"Voice call ({_CALL_KEYS})"),
        ]
        for text, act, keys in [
            ("Dictate", self._dictate_while_held, _DICTATE_KEYS),
            ("Start or end a voice call", self._call, _CALL_KEYS),
        ]:
            add_action(composer, "Conversation", text, act, keys).setAutoRepeat(False)
        composer.editor.key_handlers.append(self._take_key)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Watch for the end of the press that began a dictation."""
        is_key = event.type() in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease)
        if is_key and isinstance(event, QKeyEvent) and not event.isAutoRepeat():
            _application().removeEventFilter(self)
            was_held = time.monotonic() - self._pressed_at_s >= _HOLD_S
            if was_held and event.type() is QEvent.Type.KeyRelease:
                self._finish()
        return False

    def _dictate_while_held(self) -> None:
        if not self._is_on:
            self._pressed_at_s = time.monotonic()
            _application().installEventFilter(self)
        self._dictate()

    def _dictate(self) -> None:
        if not (self._listening and self._listening.interrupt()):
            self._toggle(is_call=False)

    def _call(self) -> None:
        self._toggle(is_call=True)

    def _take_key(self, key: Qt.Key) -> bool:
        return key == Qt.Key.Key_Escape and bool(self._listening and self._listening.escape())

    def _toggle(self, *, is_call: bool) -> None:
        if self._is_on:
            self._finish()
        else:
            self._is_on = True
            self._state.tasks.spawn(self._listen(is_call))

    def _finish(self) -> None:
        if self._listening:
            self._listening.finish()
        else:
            self._is_on = False

    async def _listen(self, is_call: bool) -> None:
        await self._state.loaded.wait()
        await asyncio.to_thread(import_module, "ullage.ui.voice.listening")
        from ullage.ui.voice.listening import CallSession, DictationSession

        if not self._is_on or self._listening:
            return
        self._state.tasks.failed.emit(None)
        self._state.page_wanted.emit("")
        self._composer.setFocus()
        try:
            kind = CallSession if is_call else DictationSession
            self._listening = listening = kind(self._state, self._composer, self._drafts)
            await listening.run()
        finally:
            self._listening, self._is_on = None, False
            _application().removeEventFilter(self)


def _application() -> QCoreApplication:
    application = QCoreApplication.instance()
    assert application
    return application
