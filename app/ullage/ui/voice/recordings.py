"""Turns a recording that the user attaches into a transcript."""

from pathlib import Path

from ullage.agent.api import transcript_of
from ullage.domain.errors import UllageError
from ullage.domain.messages import Attachment
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.voice.bar import VoiceBar


async def transcribe_recording(state: AppState, composer: Composer, path: Path) -> Attachment:
    """After a failure part of the way through, the words so far are attached all the same."""
    await state.loaded.wait()
    if state.agent is None:
        raise state.failure or UllageError("bad_attachment", f"{path.name} was not attached.")
    voice, conversation = state.agent.voice, state.conversation
    lines: list[str] = []

    def take(line: str, done: float) -> None:
        lines.append(line)
        bar.say("Transcribing", path.name, done=done)
        bar.show_words(line)

    async def transcribe() -> None:
        bar.say("Checking", path.name)
        await voice.check_recording(path)
        await bar.fetch_model(voice)
        bar.say("Transcribing", path.name, done=0)
        await voice.transcribe(path, conversation, take)

    with VoiceBar(composer) as bar:
        try:
            if not await bar.unless_cancelled(transcribe()):
                raise UllageError("bad_attachment", f"{path.name} was not attached: you cancelled.")
        except UllageError as error:
            if error.code == "bad_attachment" or not lines:
                raise
            message = f"Only the start of {path.name} is attached. {error.message}"
            state.tasks.failed.emit(UllageError(error.code, message, error.detail))
        finally:
            state.spent.emit()
    return transcript_of(path, lines)
