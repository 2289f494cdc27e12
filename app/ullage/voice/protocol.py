"""What the app and the recogniser's process say to each other, as one JSON object a line."""

import json
from dataclasses import asdict
from typing import get_args

from ullage_daemon.protocol.records import record

SAMPLE_RATE = 16_000
"""All sound is mono, in 16-bit samples at this rate, which is what Whisper takes."""
BYTES_PER_S = 2 * SAMPLE_RATE


@record(kw_only=True)
class RecognitionJob:
    """The first message. The process does this one job, and ends."""

    recording: str | None = None
    """The file to read, or None for the microphone."""
    model: str | None = None
    """The model's file. Without one, each utterance comes back as a `UtteranceAudio`."""
    language: str = "auto"
    pause_s: float = 0.8
    """This much silence ends an utterance."""
    vocabulary: str = ""
    only_check: bool = False
    """Whether to end as soon as the recording is known to be readable and to have speech."""


@record
class Vocabulary:
    """Names that are likely to be said from now on."""

    text: str


@record
class OwnVoice:
    """Ullage is about to speak, or has fallen silent."""

    is_on: bool


@record
class FinishRecognition:
    """Close the microphone, recognise what is left, and end."""


@record
class InputOpened:
    """The microphone is open, or the recording has been found readable."""

    length_s: float = 0


@record
class InputClosed:
    """The microphone is closed. The last words may still follow."""


@record
class InputLevel:
    loudness: float
    """This runs from 0 to 1."""


@record
class SpeechBegan:
    """The user has begun to speak. `FinalText` follow, even if they turn out to be empty."""


@record
class PartialText:
    """The words of the utterance so far, which may still change."""

    text: str


@record
class FinalText:
    """The final text of an utterance. It is empty if the sound held no words of the user's."""

    text: str
    end_s: float
    is_cut: bool = False
    """The utterance reached the longest that is recognised at once, and the speaker goes on."""
    language: str = ""


@record
class UtteranceAudio:
    """An utterance for a provider to recognise."""

    base64: str
    end_s: float
    is_cut: bool


@record
class RecognitionFailed:
    """Why the job has ended. It comes after all the words that could be saved."""

    code: str
    message: str
    detail: str = ""


Command = RecognitionJob | Vocabulary | OwnVoice | FinishRecognition
Report = (
    InputOpened
    | InputClosed
    | InputLevel
    | SpeechBegan
    | PartialText
    | FinalText
    | UtteranceAudio
    | RecognitionFailed
)

_KINDS = {kind.__name__: kind for kind in get_args(Command | Report)}


def encode(message: Command | Report) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"


def decode(line: bytes) -> Command | Report:
    kind, fields = json.loads(line)
    message: Command | Report = _KINDS[kind](**fields)
    return message
