"""Durable facts about one project, as two Markdown files in Ullage's home.

What a summariser proposes reaches later conversations only once the user has accepted it, so
that text planted in a project's files can't make itself permanent.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

from ullage.context.compaction_planner import newest_lines
from ullage.context.window_budget import MEMORY_MAX_CHARS
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.home import Home


class Memory:
    def __init__(self, home: Home, workspace: str) -> None:
        folder = _folder(home, workspace)
        self.accepted_file = folder / "accepted.md"
        self.proposed_file = folder / "proposed.md"

    async def accepted(self) -> str:
        return await _read(self.accepted_file)

    async def proposed(self) -> str:
        return await _read(self.proposed_file)

    async def propose(self, facts: str) -> list[Notice]:
        """Save the facts that are new, and return what to tell the user."""
        if not facts.strip():
            return []
        try:
            proposed = await self.proposed()
            known = f"{await self.accepted()}\n{proposed}".splitlines()
            new = "\n".join(line for line in facts.splitlines() if line not in known)
            if not new.strip():
                return []
            await _write(self.proposed_file, newest_lines([proposed, new], MEMORY_MAX_CHARS))
        except UllageError as error:  # The facts stay in this conversation all the same.
            return [Notice(kind="memory", message=error.message)]
        message = "New facts about this project were noted. Review them with /memory."
        return [Notice(kind="memory", message=message)]

    async def accept(self, text: str) -> None:
        """Make `text` all that is remembered, and clear the proposals."""
        if len(text) > MEMORY_MAX_CHARS:
            raise UllageError(
                "memory_too_large",
                f"That is {len(text):,} characters, and memory holds {MEMORY_MAX_CHARS:,}. "
                "Shorten it.",
            )
        await _write(self.accepted_file, text)
        await _write(self.proposed_file, "")


def move_memory(home: Home, old: str, new: str) -> None:
    """Follow a project's folder to its new name, unless something is remembered there already."""
    with suppress(OSError):
        _folder(home, old).rename(_folder(home, new))


def _folder(home: Home, workspace: str) -> Path:
    return home.data_dir / "memory" / hashlib.sha256(workspace.encode()).hexdigest()[:16]


async def _read(path: Path) -> str:
    return (await asyncio.to_thread(read_text_file, path)).strip()


async def _write(path: Path, text: str) -> None:
    await asyncio.to_thread(write_private_file, path, text)
