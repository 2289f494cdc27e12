"""Where sound comes from: the microphone, or a recording."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import miniaudio

from ullage.domain.errors import SetupError, UllageError
from ullage.voice.protocol import BYTES_PER_S, SAMPLE_RATE

RECORDING_MAX_HOURS = 4

_PERIOD_MS = 32
_PERIODS = 64  # The system keeps this many, so a busy computer loses no sound.
_CHUNK_SAMPLES = 16_384
_ACCESS_DENIED = -5  # This is miniaudio's MA_ACCESS_DENIED.
# Given no list, miniaudio falls back on a device that records silence.
_BACKENDS = {
    "darwin": [miniaudio.Backend.COREAUDIO],
    "win32": [miniaudio.Backend.WASAPI],
}.get(sys.platform, [miniaudio.Backend.PULSEAUDIO, miniaudio.Backend.ALSA])
_DEFAULT_SOURCE = b"@DEFAULT_SOURCE@"
# PulseAudio offers the sound of each output as a source. A virtual output's may be meant as one.
_SPEAKER_MONITOR = re.compile(rb"(alsa_output|bluez_|auto_null)[^\0]*\.monitor\0")
# These hold only sound and pictures. A playlist could make FFmpeg open other files.
_FFMPEG_FORMATS = "aac,aiff,amr,asf,caf,flac,matroska,mov,mp3,ogg,wav"


def open_microphone(on_sound: Callable[[bytes], None]) -> miniaudio.CaptureDevice:
    """Start the system's default microphone. `on_sound` is called on a thread of its own."""

    def receive() -> Generator[None, Any, None]:
        while True:
            on_sound(bytes((yield)))

    next(receiver := receive())
    try:
        device = miniaudio.CaptureDevice(
            device_id=_pulse_microphone(),
            nchannels=1,
            sample_rate=SAMPLE_RATE,
            buffersize_msec=_PERIOD_MS,
            callback_periods=_PERIODS,
            backends=_BACKENDS,
            app_name="Ullage",
        )
        device.start(receiver)
    except miniaudio.MiniaudioError as error:
        if _ACCESS_DENIED in error.args:
            message = (
                "Ullage may not use the microphone. Allow it in the system's privacy settings."
            )
            raise UllageError("microphone_refused", message) from error
        raise _no_microphone() from error
    return device


def _pulse_microphone() -> object | None:
    """Name PulseAudio's default source, or return None under any other sound system.

    PulseAudio moves a stream without a named source to another when its microphone is pulled out.
    That, like the default where there is no microphone, may be what the speakers play.
    """
    devices = miniaudio.Devices(_BACKENDS) if sys.platform == "linux" else None
    if not devices or devices.backend != "PulseAudio":
        return None
    ids = (bytes(miniaudio.ffi.buffer(each["id"])) for each in devices.get_captures())
    if all(map(_SPEAKER_MONITOR.match, ids)):
        raise _no_microphone()
    device_id: object = miniaudio.ffi.new("ma_device_id *")
    miniaudio.ffi.memmove(device_id, _DEFAULT_SOURCE, len(_DEFAULT_SOURCE))
    return device_id


def _no_microphone() -> UllageError:
    return UllageError(
        "no_microphone",
        "No microphone could be opened. Connect one, and check that the system's sound "
        "and privacy settings let Ullage use it.",
    )


def recording_length_s(path: Path) -> float:
    """Read all of the recording, to learn that it can be read."""
    length_s = 0.0
    with closing(read_recording(path)) as chunks:
        for chunk in chunks:
            length_s += len(chunk) / BYTES_PER_S
            if length_s > RECORDING_MAX_HOURS * 3600:
                problem = f"is over the limit of {RECORDING_MAX_HOURS} hours. Cut it into parts"
                raise bad_recording(path, problem)
    return length_s


def read_recording(path: Path) -> Generator[bytes, None, None]:
    try:
        if path.exists() and not path.is_file():  # Reading a pipe or a device may never end.
            raise bad_recording(path, "is not a regular file. Name a recording")
        with path.open("rb") as file:
            if not file.read(1):
                raise bad_recording(path, "is empty. Check that it was saved")
    except OSError as error:
        raise bad_recording(path, f"can't be read ({error.strerror}). Check {path}") from error
    try:
        stream = miniaudio.stream_file(
            str(path), nchannels=1, sample_rate=SAMPLE_RATE, frames_to_read=_CHUNK_SAMPLES
        )
    except (miniaudio.DecodeError, UnicodeError):
        yield from _read_with_ffmpeg(path)
        return
    try:
        yield from map(bytes, stream)
    except miniaudio.DecodeError as error:
        raise _damaged(path) from error


def _read_with_ffmpeg(path: Path) -> Iterator[bytes]:
    if not (ffmpeg := shutil.which("ffmpeg")):
        raise bad_recording(
            path,
            "is damaged, or is not WAV, MP3, FLAC or Ogg Vorbis. "
            "For other kinds, such as M4A and Opus, install FFmpeg",
        )
    source = ["-format_whitelist", _FFMPEG_FORMATS, "-i", f"file:{path}"]
    target = ["-vn", "-ac", "1", "-ar", str(SAMPLE_RATE), "-f", "s16le", "-"]
    with subprocess.Popen(
        [ffmpeg, "-loglevel", "error", *source, *target],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        assert process.stdout
        while chunk := process.stdout.read(2 * _CHUNK_SAMPLES):
            yield chunk
    if process.returncode:
        raise _damaged(path)


def _damaged(path: Path) -> SetupError:
    return bad_recording(path, "is damaged, or holds no sound. Save it again, as WAV or MP3")


def bad_recording(path: Path, problem: str) -> SetupError:
    return SetupError("bad_recording", f"{path.name or path} {problem}.")
