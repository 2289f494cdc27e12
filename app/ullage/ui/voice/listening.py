"""One use of the microphone, from its sign going up to its last words: dictation, or a call."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from PySide6.QtGui import QTextCursor

from ullage.agent.api import VoiceCall, prime
from ullage.domain.errors import UllageError
from ullage.domain.events import Entry, TurnEnd
from ullage.domain.live import Update
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer, DraftContent
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.voice.bar import VoiceBar
from ullage.voice.protocol import (
    FinalText,
    FinishRecognition,
    InputClosed,
    InputLevel,
    InputOpened,
    PartialText,
    Report,
)
from ullage.voice.recogniser import Recogniser


class MicrophoneSession:
    """The microphone is open only while the bar is on screen. Hiding the bar closes it."""

    PAUSE_S: float
    END_BUTTON: str

    def __init__(self, state: AppState, composer: Composer, drafts: DraftController) -> None:
        if not (state.agent and state.conversation):
            raise state.failure or UllageError("no_folder", "Open a folder before you use voice.")
        self._state, self._composer = state, composer
        self._voice, self._conversation = state.agent.voice, state.conversation
        self._add_to_draft = drafts.adder()
        self._bar = VoiceBar(composer)
        self._recogniser: Recogniser | None = None
        self._side_tasks: list[asyncio.Task[None]] = []
        self._is_finishing = False
        self._draft_words = ""

    async def run(self) -> None:
        with self._bar as bar:
            if self._voice.missing_model and not await bar.unless_cancelled(self._fetch_model()):
                return
            bar.say("Opening the microphone…")
            bar.end.present(self.END_BUTTON)
            bar.end.clicked.connect(self.finish)
            bar.hidden.connect(self.finish)
            self._state.switched.connect(self._finish_if_left)
            try:
                await self._listen()
            finally:
                self._state.switched.disconnect(self._finish_if_left)
                self._write(self._unsaved_words())

    def finish(self) -> None:
        """Close the microphone. What has been said is still recognised."""
        self._is_finishing = True
        if self._recogniser:
            self._recogniser.send(FinishRecognition())

    def interrupt(self) -> bool:
        """Stop Ullage's speech, and return whether that is what the dictation key means now."""
        return False

    def escape(self) -> bool:
        """Act on Esc, and return whether it was taken."""
        self._bar.end.click()
        return True

    async def _fetch_model(self) -> None:
        await self._bar.fetch_model(self._voice)
        self._bar.say("The speech model is ready")
        await self._bar.wait_for_press("Start")  # The user may have walked away meanwhile.
        self._is_finishing = self._state.conversation is not self._conversation

    async def _listen(self) -> None:
        async with self._voice.listen(self._conversation, self.PAUSE_S) as recogniser:
            self._recogniser = recogniser
            if self._is_finishing or not self._bar.isVisible():
                return
            self._begin(recogniser)
            try:
                async for report in recogniser.reports():
                    self._show(report)
                    await self._take(report)
            finally:
                for task in self._side_tasks:
                    task.cancel()
                await asyncio.gather(*self._side_tasks, return_exceptions=True)

    def _begin(self, recogniser: Recogniser) -> None:
        self._beside(prime(recogniser, self._conversation))

    async def _take(self, report: Report) -> None:
        if isinstance(report, FinalText):
            self._write(report.text)

    def _beside(self, work: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(self._state.tasks.reporting(work))
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it starts.
        self._side_tasks = [*(each for each in self._side_tasks if not each.done()), task]

    def _show(self, report: Report) -> None:
        match report:
            case InputOpened():
                self._bar.meter.show()
                self._say_on()
            case InputLevel(loudness):
                self._bar.meter.add(loudness)
            case InputClosed():
                self._bar.meter.hide()
                self._bar.say("Microphone off", "Recognising the last words…")
            case PartialText(text):
                self._draft_words = text
                self._bar.show_words(self._unsaved_words())
            case FinalText():
                self._draft_words = ""
                self._bar.show_words("")
                if self._voice.settings.provider:
                    self._state.spent.emit()

    def _say_on(self, hint: str = "") -> None:
        provider = self._voice.settings.provider
        where = f"Sound goes to {provider}." if provider else "Sound stays on this computer."
        self._bar.say("Microphone on", f"{hint} {where}".strip())

    def _unsaved_words(self) -> str:
        return self._draft_words

    def _write(self, text: str) -> None:
        if not text:
            return
        if self._state.conversation is self._conversation:
            _insert_between_words(self._composer.editor.textCursor(), text)
            self._composer.editor.ensureCursorVisible()
        else:
            self._add_to_draft(DraftContent(text))

    def _finish_if_left(self) -> None:
        if self._state.conversation is not self._conversation:
            self.finish()


class DictationSession(MicrophoneSession):
    PAUSE_S = 0.7
    END_BUTTON = "Done"

    async def _listen(self) -> None:
        """Enter ends the dictation, and the message is sent once it has the last words."""
        self._composer.begin_attaching("dictating")
        self._composer.send_delayed.connect(self.finish)
        succeeded = False
        try:
            await super()._listen()
            succeeded = True
        except UllageError as error:
            succeeded = error.code == "microphone_silent"  # No words were lost.
            raise
        finally:
            self._composer.send_delayed.disconnect(self.finish)
            self._composer.end_attaching(succeeded=succeeded)


class CallSession(MicrophoneSession):
    # This is longer than in dictation, since a pause for thought would send half a request.
    PAUSE_S = 1.2
    END_BUTTON = "End call"
    _call: VoiceCall | None = None

    def finish(self) -> None:
        super().finish()
        for task in self._side_tasks:
            task.cancel()

    def interrupt(self) -> bool:
        if self._call:
            self._call.interrupt()
        return True

    def escape(self) -> bool:
        return self._call.is_speaking and self.interrupt() if self._call else super().escape()

    def _begin(self, recogniser: Recogniser) -> None:
        super()._begin(recogniser)
        self._call = call = VoiceCall(self._conversation, recogniser, self._voice.settings)
        self._bar.extra.present("Interrupt")
        self._bar.extra.clicked.connect(call.interrupt)
        self._beside(call.speak_replies(self._bar.extra.setVisible))
        self._beside(self._prime_after_each_turn(recogniser))

    async def _take(self, report: Report) -> None:
        assert self._call
        if not self._is_finishing:
            await self._call.hear(report)
        elif isinstance(report, FinalText):  # After the call has ended, nothing more is sent.
            self._call.unsent.append(report.text)

    async def _prime_after_each_turn(self, recogniser: Recogniser) -> None:
        turn_ended = asyncio.Event()

        def note(update: Update) -> None:
            if isinstance(update, Entry) and isinstance(update.event, TurnEnd):
                turn_ended.set()

        unsubscribe = self._conversation.subscribe(note)
        try:
            while await turn_ended.wait():
                turn_ended.clear()
                await prime(recogniser, self._conversation)
        finally:
            unsubscribe()

    def _say_on(self, hint: str = "") -> None:
        super()._say_on("A pause sends.")

    def _unsaved_words(self) -> str:
        return " ".join([*(self._call.unsent if self._call else ()), self._draft_words]).strip()


def _insert_between_words(cursor: QTextCursor, text: str) -> None:
    document = cursor.document()
    before = document.characterAt(cursor.selectionStart() - 1) if cursor.selectionStart() else " "
    after = document.characterAt(cursor.selectionEnd())
    cursor.insertText(" " * (not before.isspace()) + text + " " * after.isalnum())
