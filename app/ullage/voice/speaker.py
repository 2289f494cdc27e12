"""Speaks with the system's voice. That is another program, so its licence stays its own."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from ullage.domain.errors import UllageError

_WINDOWS_SCRIPT = (
    "Add-Type -AssemblyName System.Speech; [Console]::InputEncoding = [Text.Encoding]::UTF8; "
    "(New-Object System.Speech.Synthesis.SpeechSynthesizer).Speak([Console]::In.ReadToEnd())"
)


def _command(configured: str | None, language: str = "") -> list[str]:
    """The command that reads a text from its input, and ends once that has been said."""
    if configured:
        # On Windows a backslash separates folders, and escapes nothing.
        return shlex.split(configured.replace("\\", "\\\\") if os.name == "nt" else configured)
    return {
        "darwin": ["say"],
        "win32": ["powershell", "-NoProfile", "-Command", _WINDOWS_SCRIPT],
    }.get(sys.platform, ["espeak-ng", "--stdin", *(["-v", language] if language else [])])


def require_voice(configured: str | None) -> None:
    if not shutil.which(program := _command(configured)[0]):
        raise _mute(f"{program} is not installed. Install it, or set voice.speak_command.")


async def speak(configured: str | None, language: str, text: str) -> None:
    """Return once the text has been said. Cancelling stops the sound at once."""
    if (command := _command(configured, language)) != _command(configured):
        with suppress(UllageError):  # Whisper knows languages for which espeak-ng has no voice.
            await _run(command, text)
            return
    await _run(_command(configured), text)


async def _run(command: list[str], text: str) -> None:
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise _mute(f"{command[0]} can't be started ({error.strerror}).") from error
    try:
        _, complaint = await process.communicate(text.encode(errors="replace") + b"\n")
    except asyncio.CancelledError:
        _kill_with_children(process.pid)
        await process.wait()
        raise
    if process.returncode:
        problem = f"{command[0]} failed, with status {process.returncode}."
        raise _mute(problem, complaint.decode(errors="replace"))


def _kill_with_children(pid: int) -> None:
    """A command of the user's may be a script, whose player would otherwise go on."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _mute(reason: str, detail: str = "") -> UllageError:
    return UllageError("no_voice", f"Replies are not spoken, because {reason}", detail)
