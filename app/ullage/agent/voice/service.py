"""Speech to text as the settings have it: for recordings, dictation and calls."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ullage.agent.attachments.texts import attach_end
from ullage.agent.config_store import ConfigStore
from ullage.agent.conversation import Conversation
from ullage.agent.voice.provider import ProviderRecogniser
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.messages import AssistantMessage, Attachment, UserMessage
from ullage.domain.text import fix_surrogates
from ullage.models.local.install import LocalModel, download_model, saved_bytes
from ullage.settings.programs import Progress
from ullage.settings.schema import VoiceTable
from ullage.store.database import Database
from ullage.voice.models import model_file, speech_models
from ullage.voice.protocol import FinalText, InputOpened, RecognitionJob, Vocabulary
from ullage.voice.recogniser import Recogniser, start_recogniser
from ullage.voice.vocabulary import vocabulary_of

# Nobody waits on a pause in a recording, and Whisper does better with more at once.
_RECORDING_PAUSE_S = 1.5
_RECENT_ENTRIES = 100
_FILE_NAMES = 100


class Voice:
    def __init__(self, config_store: ConfigStore, database: Database) -> None:
        self._config_store, self._database = config_store, database

    @property
    def settings(self) -> VoiceTable:
        return self._config_store.config.voice

    @property
    def missing_model(self) -> LocalModel | None:
        """The model that `fetch_model` must fetch before anything can be recognised."""
        model = None if self.settings.provider else speech_models().get(self.settings.model)
        return model if model and not model.path(self._config_store.home).exists() else None

    def fetched_bytes(self, model: LocalModel) -> int:
        return saved_bytes(self._config_store.home, model)

    async def fetch_model(self, model: LocalModel, on_progress: Progress) -> None:
        await download_model(self._config_store.home, model, on_progress)

    async def check_recording(self, path: Path) -> None:
        """Raise `SetupError` unless the file can be read and has speech. This needs no model."""
        async with start_recogniser(
            RecognitionJob(recording=str(path), only_check=True)
        ) as recogniser:
            async for _ in recogniser.reports():
                pass

    async def transcribe(
        self, path: Path, conversation: Conversation | None, on_line: Callable[[str, float], object]
    ) -> None:
        """Pass on each utterance's words, with the fraction of the recording that is done."""
        vocabulary = await _vocabulary(conversation) if conversation else ""
        job = RecognitionJob(recording=str(path), pause_s=_RECORDING_PAUSE_S, vocabulary=vocabulary)
        length_s = 0.0
        async with self._start(job, conversation) as recogniser:
            async for report in recogniser.reports():
                if isinstance(report, InputOpened):
                    length_s = report.length_s
                elif isinstance(report, FinalText) and report.text:
                    on_line(report.text, report.end_s / length_s)

    def listen(
        self, conversation: Conversation | None, pause_s: float
    ) -> AbstractAsyncContextManager[Recogniser]:
        """Open the microphone, for as long as the block lasts."""
        return self._start(RecognitionJob(pause_s=pause_s), conversation)

    @asynccontextmanager
    async def _start(
        self, job: RecognitionJob, conversation: Conversation | None
    ) -> AsyncIterator[Recogniser]:
        settings, remote = self.settings, None
        if settings.provider:
            remote = ProviderRecogniser(self._config_store, self._database, conversation)
            await remote.check()
        else:
            path = await asyncio.to_thread(model_file, self._config_store.home, settings.model)
            job = replace(job, model=str(path), language=settings.language)
        async with start_recogniser(job, remote.recognise if remote else None) as recogniser:
            yield recogniser


def transcript_of(path: Path, lines: list[str]) -> Attachment:
    """Attach a recording's words as a call's transcript, of which the newest part is sent."""
    name = fix_surrogates(path.name)
    if not lines:
        raise SetupError("bad_recording", f"No words were recognised in {name}.")
    return attach_end(name, "\n".join(lines))


async def prime(recogniser: Recogniser, conversation: Conversation) -> None:
    recogniser.send(Vocabulary(await _vocabulary(conversation)))


async def _vocabulary(conversation: Conversation) -> str:
    texts: list[str] = []
    for entry in reversed(await conversation.history.before(limit=_RECENT_ENTRIES)):
        match entry.event:
            case AssistantMessage(text=text, tool_calls=calls):
                texts += [text, *(call.arguments.replace("\\n", " ") for call in calls)]
            case UserMessage(text=text, is_spoken=False):  # A misheard name must not come back.
                texts.append(text)
    paths: list[str] = []
    with suppress(UllageError):  # The project can't be reached, which a turn will say.
        await conversation.files.refresh_list()
        paths = await conversation.files.find("", _FILE_NAMES)
    return await asyncio.to_thread(vocabulary_of, texts, paths)
