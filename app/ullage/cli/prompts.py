"""The input of a `--print` run: its prompts, the files of `--attach`, and what is piped in."""

import asyncio
import json
import os
import stat
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import AnyStr

from ullage.agent.api import Agent, Conversation, check_count, on_own_thread
from ullage.domain.errors import SetupError
from ullage.domain.events import Notice
from ullage.domain.messages import Attachment

# This is several times the largest window that any model has.
MAX_PROMPT_CHARS = 20_000_000
# A script or an editor may leave standard input open, and never write to it.
SILENCE_S = 2
_CHUNK_BYTES = 2**20


async def prompts(argument: str | None) -> AsyncIterator[str | SetupError]:
    """Yield each prompt, or an error in place of a line that holds none."""
    if argument not in (None, "-"):
        yield _checked(argument)
        return
    # Standard input is opened anew, since Python can't exit while a thread reads `sys.stdin`.
    stdin = os.fdopen(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)
    if argument == "-":
        yield _checked(await _read(stdin.read))
        return
    number = 0
    while line := await _read(stdin.readline):
        number += 1
        if len(line) > MAX_PROMPT_CHARS:
            yield _checked(line)
            return
        if line.strip():
            yield _from_json(line, number)


def _from_json(line: str, number: int) -> str | SetupError:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    match value:
        case {"prompt": str(prompt)}:
            return _checked(prompt)
    return _bad(f'Line {number} of standard input is not of the form {{"prompt": "..."}}.')


def _checked(prompt: str) -> str | SetupError:
    if len(prompt) > MAX_PROMPT_CHARS:
        return _bad(f"The prompt is over the limit of {MAX_PROMPT_CHARS:,} characters.")
    if "\0" in prompt:
        return _bad("The prompt is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return prompt if prompt.strip() else _bad("The prompt is empty. Say what you want done.")


def _bad(message: str) -> SetupError:
    return SetupError("bad_prompt", message)


async def _read(read: Callable[[int], AnyStr], size: int = MAX_PROMPT_CHARS + 1) -> AnyStr:
    try:
        return await on_own_thread(lambda: read(size))
    except OSError as error:
        raise _bad(f"Standard input can't be read: {error.strerror}.") from error


async def answer_to(question: str) -> str:
    """Ask on standard error, and read one line from the terminal."""
    sys.stderr.write(question)
    sys.stderr.flush()
    line = await _read(partial(os.read, sys.stdin.fileno()), _CHUNK_BYTES)
    return line.decode(errors="replace").strip()


async def read_files(agent: Agent, paths: Sequence[str]) -> list[Attachment | Path]:
    """Read every file or raise, so that no turn runs without a file that it was meant to have.

    A recording is only checked, and stays a path, until there is a conversation to pay for it.
    """
    if not paths:
        return []
    check_count(len(paths))
    return [await _read_file(agent, Path(path)) for path in paths]


async def _read_file(agent: Agent, path: Path) -> Attachment | Path:
    from ullage.agent.api import is_recording, read_attachment

    if not is_recording(path):
        return await on_own_thread(partial(read_attachment, path))
    await agent.voice.check_recording(path)
    return path


async def attachments(
    agent: Agent,
    conversation: Conversation,
    files: Sequence[Attachment | Path],
    show: Callable[[Notice], None],
) -> list[Attachment]:
    """Transcribe the recordings among what `read_files` returned, and say what was cut."""

    async def finish(file: Attachment | Path) -> Attachment:
        if not isinstance(file, Path):
            return file
        from ullage.cli.transcribe import transcribe_recording

        return await transcribe_recording(agent, conversation, file)

    return [_announced(await finish(file), show) for file in files]


async def piped_input(window_tokens: int, show: Callable[[Notice], None]) -> list[Attachment]:
    """Standard input, if it is a pipe or a file. Once it has begun, it is read to its end."""
    if sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return []
    read = partial(os.read, sys.stdin.fileno())
    try:
        data = bytearray(await asyncio.wait_for(_read(read, _CHUNK_BYTES), SILENCE_S))
    except TimeoutError:
        message = (
            f"Standard input was silent for {SILENCE_S} s, so it is not sent. Save a slow "
            "command's output and use --attach, or add </dev/null to skip this wait."
        )
        show(Notice(kind="attachment", message=message))
        return []
    if not data:
        return []
    from ullage.agent.api import TEXT_MAX_BYTES, piped_attachment

    while len(data) <= TEXT_MAX_BYTES and (chunk := await _read(read, _CHUNK_BYTES)):
        data += chunk
    return [_announced(piped_attachment(bytes(data), window_tokens), show)] if data.strip() else []


def _announced(attachment: Attachment, show: Callable[[Notice], None]) -> Attachment:
    if attachment.is_cut:
        message = f"{attachment.name}: {attachment.extent}. The model can recall the rest."
        show(Notice(kind="attachment", message=message))
    return attachment
