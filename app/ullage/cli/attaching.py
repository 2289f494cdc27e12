"""What goes with the first message: the files that `--attach` names, and what is piped in."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ullage.agent.api import on_own_thread
from ullage.domain.errors import SetupError
from ullage.domain.events import Notice
from ullage.domain.messages import Attachment

# A script or an editor may leave standard input open, and never write to it.
SILENCE_S = 2
_CHUNK_BYTES = 2**20


async def attachments(paths: Sequence[str], show: Callable[[Notice], None]) -> list[Attachment]:
    """All of them or an error, so that no turn runs without a file that it was meant to have."""
    if not paths:
        return []
    from ullage.agent.api import (
        check_count,
        read_attachment,  # Seldom needed.
    )

    check_count(len(paths))
    read = await on_own_thread(lambda: [read_attachment(Path(path)) for path in paths])
    return [_announced(each, show) for each in read]


async def piped_input(window_tokens: int, show: Callable[[Notice], None]) -> list[Attachment]:
    """Standard input, if it is a pipe or a file. Once it has begun, it is read to its end."""
    if sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return []
    try:
        data = bytearray(await asyncio.wait_for(_read_chunk(), SILENCE_S))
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

    while len(data) <= TEXT_MAX_BYTES and (chunk := await _read_chunk()):
        data += chunk
    return [_announced(piped_attachment(bytes(data), window_tokens), show)] if data.strip() else []


async def _read_chunk() -> bytes:
    try:
        return await on_own_thread(lambda: os.read(sys.stdin.fileno(), _CHUNK_BYTES))
    except OSError as error:
        raise SetupError(
            "bad_prompt", f"Standard input can't be read: {error.strerror}."
        ) from error


def _announced(attachment: Attachment, show: Callable[[Notice], None]) -> Attachment:
    if attachment.is_cut:
        message = f"{attachment.name}: {attachment.extent}. The model can recall the rest."
        show(Notice(kind="attachment", message=message))
    return attachment
