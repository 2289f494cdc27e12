"""Shows a small model the short files that a message names, before its first step.

Such a model seldom reads a file before it edits it, and so quotes text that it has made up.
"""

import re
from contextlib import suppress

from ullage.agent.project import Project
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import named_files_note
from ullage.domain.errors import UllageError
from ullage.domain.messages import Note, UserMessage
from ullage.domain.modes import Mode
from ullage.permissions import policy
from ullage_daemon.protocol.tools import ReadFile
from ullage_daemon.protocol.workspace import Resolve

_WORD = re.compile(r"[\w.~/\\-]+")
# A word without an extension, such as "test", is more often prose than the name of a file.
_EXTENSION = re.compile(r"\.\w+$")
_MOST_NAMES = 20


async def show_named_files(
    message: UserMessage, project: Project, room: WindowBudget
) -> list[Note]:
    """Return a note with each named file that fits whole, and that needs no approval to read."""
    shown: dict[str, str] = {}
    spare_bytes = room.named_files_bytes
    with suppress(UllageError):  # The turn itself reports a daemon that can't be reached.
        for name in _names(message.text):
            if (text := await _whole_text(name, project, spare_bytes)) is not None:
                shown[name] = text
                spare_bytes -= len(text.encode())
    return [named_files_note(shown)] if shown else []


def _names(text: str) -> list[str]:
    words = (word.rstrip(".").replace("\\", "/") for word in _WORD.findall(text))
    names = (word for word in words if _EXTENSION.search(word) and not word.startswith("/"))
    return list(dict.fromkeys(names))[:_MOST_NAMES]


async def _whole_text(name: str, project: Project, max_bytes: int) -> str | None:
    place = await project.executor.call(Resolve(name))
    if not isinstance(policy.decide_read(place, Mode.ASK, ()), policy.Allow):
        return None
    output = await project.executor.call(ReadFile(path=place.path, max_bytes=max_bytes))
    is_whole = not (output.is_error or output.truncated or output.media)
    return output.text if is_whole and len(output.text.encode()) <= max_bytes else None
