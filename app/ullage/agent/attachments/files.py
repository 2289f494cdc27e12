"""Reads a file that the user chose, on the user's own machine, or says why it can't be attached."""

import io
import json
import re
from pathlib import Path

from ullage.agent.attachments import captions
from ullage.agent.attachments.texts import attach_end, attach_start
from ullage.domain.errors import SetupError
from ullage.domain.messages import Attachment
from ullage.domain.text import fix_surrogates
from ullage.settings.home import Home
from ullage_daemon.protocol import sensitive

# All of a text is stored, so that it can be recalled. A day-long call's transcript is 5% of this.
TEXT_MAX_BYTES = 10_000_000
IMAGE_FILE_MAX_BYTES = 50_000_000

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic")
_RECORDING_SUFFIXES = (
    *(".wav", ".mp3", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff"),
    *(".amr", ".caf", ".wma", ".webm", ".mka", ".mp4", ".mov", ".mkv"),
)
_IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----\s+[\w+/:-]{8}")


def is_recording(path: Path) -> bool:
    """Whether the file is for `Voice` to transcribe, and not for `read_attachment`."""
    return path.suffix.lower() in _RECORDING_SUFFIXES


def read_attachment(path: Path) -> Attachment:
    return attachment_of(path, _read(path, _name_of(path)))


def attachment_of(path: Path, data: bytes) -> Attachment:
    """Attach the content of a file, which an editor may have sent without saving it."""
    name = _name_of(path)
    if _holds_secrets(path):
        raise _secrets_refusal(name)
    if path.suffix.lower() in _IMAGE_SUFFIXES or _IMAGE_START.match(data):
        _check_size(name, data, IMAGE_FILE_MAX_BYTES)
        from ullage.agent.attachments.images import image_attachment  # Pillow is large.

        return image_attachment(name, data)
    _check_size(name, data, TEXT_MAX_BYTES)
    text = _text(name, data)
    if path.suffix.lower() not in captions.SUFFIXES:
        return attach_start(name, text)
    if not (speech := captions.speech(text)):
        raise _refusal(name, "it has no timed speech in it. If it is plain text, name it .txt.")
    return attach_end(name, speech)


def piped_attachment(data: bytes, window_tokens: int) -> Attachment:
    """Attach the end of standard input, which is usually a log and may hold any bytes."""
    name = "Standard input"
    _check_size(name, data, TEXT_MAX_BYTES)
    # This many characters fill a third of the window, if a token is three characters.
    return attach_end(name, _text(name, data, errors="replace"), max_chars=window_tokens)


def _name_of(path: Path) -> str:
    return fix_surrogates(path.name) or str(path)


def _read(path: Path, name: str) -> bytes:
    try:
        if path.is_dir():
            raise _refusal(name, "it is a folder. Name it in your message, or attach its files.")
        if path.exists() and not path.is_file():  # Reading a pipe or a device may never end.
            raise _refusal(name, "it is not a regular file. Save it as one first.")
        with path.open("rb") as file:
            return file.read(IMAGE_FILE_MAX_BYTES + 1)
    except OSError as error:
        raise _refusal(name, f"it can't be read ({error.strerror}). Check {path}.") from error


def _holds_secrets(path: Path) -> bool:
    stores = [Path.home() / store for store in sensitive.CREDENTIAL_STORES]
    guarded = sensitive.PathSet(each.resolve() for each in (*stores, Home.find().config_file))
    return any(sensitive.has_secret_name(p) or guarded.contains(p) for p in (path, path.resolve()))


def _text(name: str, data: bytes, errors: str = "strict") -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()
    except UnicodeError:
        text = None
    if text is None or "\0" in text or text.startswith("%PDF-"):
        raise _refusal(
            name,
            "it is neither an image nor UTF-8 text. Save it as one of those, "
            "or name its path in your message for the model to work on.",
        )
    if not text.strip():
        raise _refusal(name, "it is empty. Check that it was saved.")
    if _PRIVATE_KEY.search(text):
        raise _secrets_refusal(name)
    return text


def _check_size(name: str, data: bytes, max_bytes: int) -> None:
    if len(data) > max_bytes:
        raise _refusal(
            name,
            f"it is over the limit of {max_bytes // 10**6} MB. "
            "Attach a part, or name its path in your message for the model to search.",
        )


def _secrets_refusal(name: str) -> SetupError:
    return _refusal(
        name,
        "a file of its kind holds secrets, which would go to the provider. "
        "Paste the lines that matter, without their keys.",
    )


def _refusal(name: str, reason: str) -> SetupError:
    return SetupError("bad_attachment", f"{name} was not attached: {reason}")
