"""A hands-free call: what the user says is sent, and the prose of the replies is spoken."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable

from ullage.agent.conversation import Conversation
from ullage.domain.conversations import When
from ullage.domain.events import Entry, Failure, Outcome, Paused, TurnEnd
from ullage.domain.live import ApprovalRequest, CallBegun, Question, Retrying, TextDelta, Update
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.text import fix_surrogates
from ullage.settings.schema import VoiceTable
from ullage.voice.prose import ProseSplitter
from ullage.voice.protocol import FinalText, OwnVoice, Report, SpeechBegan
from ullage.voice.recogniser import Recogniser
from ullage.voice.speaker import require_voice, speak


class VoiceCall:
    """Give `hear` the recogniser's reports, and run `speak_replies` beside it."""

    def __init__(
        self, conversation: Conversation, recogniser: Recogniser, settings: VoiceTable
    ) -> None:
        self._conversation, self._recogniser = conversation, recogniser
        self._speak_command = settings.speak_command
        self._language = "" if settings.language == "auto" else settings.language
        self.unsent: list[str] = []
        """These words have been recognised, and are not in the conversation yet."""
        self._splitter = ProseSplitter()
        self._sentences: deque[str] = deque()
        self._saying: asyncio.Task[None] | None = None
        self._open_utterances = 0
        self._is_reply_hushed = False
        self._changed = asyncio.Event()

    @property
    def is_speaking(self) -> bool:
        return bool(self._saying or self._sentences)

    async def hear(self, report: Report) -> None:
        match report:
            case SpeechBegan():  # The reply waits, and goes on if this was only a cough.
                self._open_utterances += 1
                if self._saying:
                    self._saying.cancel()
            case FinalText(text=text, is_cut=is_cut):
                self.unsent += filter(None, [text])
                self._language = (text and report.language) or self._language
                if not is_cut:
                    await self._send()
                    self._open_utterances -= 1
                    self._changed.set()

    def interrupt(self) -> None:
        """Fall silent for the rest of this reply. The turn goes on."""
        self._is_reply_hushed = any(isinstance(u, TextDelta) for u in self._conversation.live)
        self._sentences.clear()
        if self._saying:
            self._saying.cancel()

    async def speak_replies(self, on_speaking: Callable[[bool], object]) -> None:
        """Run until cancelled. Raises `UllageError` if the system can't speak."""
        require_voice(self._speak_command)
        unsubscribe = self._conversation.subscribe(self._take_update)
        try:
            for update in self._conversation.live:  # A turn may be under way already.
                self._take_update(update)
            while True:
                await self._changed.wait()
                self._changed.clear()
                while self._sentences and not self._open_utterances:
                    on_speaking(True)
                    await self._say_next()
                on_speaking(False)
        finally:
            unsubscribe()
            self._sentences.clear()
            on_speaking(False)

    async def _say_next(self) -> None:
        self._recogniser.send(OwnVoice(True))
        speech = speak(self._speak_command, self._language, self._sentences[0])
        saying = self._saying = asyncio.create_task(speech)
        try:
            await asyncio.wait([saying])
        finally:
            saying.cancel()
            await asyncio.wait([saying])
            self._saying = None
            self._recogniser.send(OwnVoice(False))
        if not saying.cancelled():
            saying.result()
            if self._sentences:
                self._sentences.popleft()

    async def _send(self) -> None:
        # Speech is never a slash command and, as `NEXT_STEP`, never the answer to an approval.
        if text := fix_surrogates(" ".join(self.unsent)).lstrip("/ "):
            self.interrupt()
            await self._conversation.submit(UserMessage(text=text, is_spoken=True), When.NEXT_STEP)
        self.unsent.clear()

    def _take_update(self, update: Update) -> None:
        match update:
            case TextDelta(text):
                self._add_prose(self._splitter.feed(text))
            case CallBegun():
                self._add_prose(self._splitter.end_line())
            case Entry(event=AssistantMessage(interrupted=False)):
                self._add_prose(self._splitter.end_line())
                self._splitter, self._is_reply_hushed = ProseSplitter(), False
            case Retrying() | Entry(event=TurnEnd(outcome=Outcome.CANCELLED)):
                self.interrupt()
                self._splitter, self._is_reply_hushed = ProseSplitter(), False
            case Entry(event=AssistantMessage() | TurnEnd()):
                self._splitter, self._is_reply_hushed = ProseSplitter(), False
            case ApprovalRequest(title=title):
                self._add([f"I need your approval. {title} Please answer in the window."])
            case Question(text=text, choices=choices):
                self._announce("\n".join([text, *choices]))
            case Entry(event=Failure(message=message) | Paused(message=message)):
                self._announce(message)

    def _announce(self, text: str) -> None:
        self._add(ProseSplitter().feed(f"{text}\n"))

    def _add_prose(self, sentences: Iterable[str]) -> None:
        if not self._is_reply_hushed:
            self._add(sentences)

    def _add(self, sentences: Iterable[str]) -> None:
        self._sentences += sentences
        self._changed.set()
