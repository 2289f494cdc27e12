"""Starts the recogniser's process for one job, and passes on what it reports."""

import asyncio
import base64
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from os import environ

from ullage.domain.errors import SetupError, UllageError
from ullage.executor.process import start_up_environment
from ullage.settings.bundle import module_command
from ullage.voice import protocol
from ullage.voice.protocol import (
    Command,
    FinalText,
    RecognitionFailed,
    RecognitionJob,
    Report,
    UtteranceAudio,
    Vocabulary,
)

RemoteRecogniser = Callable[[bytes, str], Awaitable[str]]
"""Takes an utterance's sound and the vocabulary, and returns the words."""

_LINE_MAX_BYTES = 2**22
_DETAIL_BYTES = 400
# The process gets no keys: only what Python needs, and what leads to the sound system.
_SOUND_PREFIXES = ("PULSE_", "PIPEWIRE_", "ALSA_", "XDG_", "DISPLAY", "TMPDIR")
# Threads that spin while they wait would take the cores from the window, and from each other.
_THREADS = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}


class Recogniser:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        job: RecognitionJob,
        remote: RemoteRecogniser | None,
    ) -> None:
        self._process, self._remote, self._vocabulary = process, remote, job.vocabulary
        self.log_tail = asyncio.create_task(self._read_log())
        self.send(job)

    def send(self, command: Command) -> None:
        assert self._process.stdin
        if isinstance(command, Vocabulary):
            self._vocabulary = command.text
        if not self._process.stdin.is_closing():
            self._process.stdin.write(protocol.encode(command))

    async def reports(self) -> AsyncIterator[Report]:
        """Yield the reports until the job is done.

        `UtteranceAudio` comes as `FinalText`, and `RecognitionFailed` raises.
        """
        assert self._process.stdout
        async for line in self._process.stdout:
            match report := protocol.decode(line):
                case RecognitionFailed(code, message, detail):
                    is_mistake = code in ("bad_recording", "bad_config")
                    raise (SetupError if is_mistake else UllageError)(code, message, detail)
                case UtteranceAudio():
                    assert self._remote
                    sound = base64.b64decode(report.base64)
                    text = await self._remote(sound, self._vocabulary) if sound else ""
                    yield FinalText(text, report.end_s, report.is_cut)
                case _:
                    assert isinstance(report, Report)
                    yield report
        if status := await self._process.wait():
            raise UllageError(
                "recogniser_failed",
                f"The speech recogniser ended unexpectedly, with status {status}. Try again. If it "
                "comes back, the model may be damaged or too large, or the processor may lack "
                "AVX2. Choose another model, or a provider, in Settings.",
                await self.log_tail,
            )

    async def _read_log(self) -> str:
        assert self._process.stderr
        tail = b""
        while chunk := await self._process.stderr.read(2**16):
            tail = (tail + chunk)[-_DETAIL_BYTES:]
        return tail.decode(errors="replace").strip()


@asynccontextmanager
async def start_recogniser(
    job: RecognitionJob, remote: RemoteRecogniser | None = None
) -> AsyncIterator[Recogniser]:
    """Run the job. However the block is left, the process has ended and the microphone is shut."""
    sound = {name: value for name, value in environ.items() if name.startswith(_SOUND_PREFIXES)}
    process = await asyncio.create_subprocess_exec(
        *module_command("ullage.voice.worker"),
        env=start_up_environment() | sound | _THREADS,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        limit=_LINE_MAX_BYTES,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    recogniser = Recogniser(process, job, remote)
    try:
        yield recogniser
    finally:
        assert process.stdin
        assert process.stdout
        process.stdin.close()
        if not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        await asyncio.gather(process.stdout.read(), recogniser.log_tail, process.wait())
