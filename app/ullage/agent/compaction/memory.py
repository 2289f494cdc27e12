"""Durable facts about one project, as two Markdown files in Ullage's home.

What a model proposes reaches later conversations only once the user has accepted it, so
that text planted in a project's files can't make itself permanent.
"""

import asyncio
import hashlib
import re
from contextlib import suppress
from pathlib import Path

from ullage.context.compaction_planner import newest_lines
from ullage.context.window_budget import MEMORY_MAX_CHARS
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.domain.text import one_line
from ullage.settings.files import read_text_file, write_private_file
from ullage.settings.home import Home

FACT_MAX_CHARS = 1_000
_REQUEST_TO_REMEMBER = re.compile(
    r"^\W*(?:please,? )?remember(?: that\b|\s*:)\s*(\S.*)", re.IGNORECASE | re.MULTILINE
)


def as_fact(text: str) -> str:
    return f"- {one_line(text)}"


def facts_asked_for(message: str) -> str:
    """Return the facts of a message's lines such as "Remember: we use tabs"."""
    facts = _REQUEST_TO_REMEMBER.findall(message)
    return "\n".join(as_fact(fact) for fact in facts if len(fact) <= FACT_MAX_CHARS)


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
        await self._write_accepted(text)
        await _write(self.proposed_file, "")

    async def add(self, fact: str) -> None:
        """Remember one more fact, which the user gave. The proposals stay as they are."""
        accepted = await self.accepted()
        if fact not in accepted.splitlines():
            await self._write_accepted(f"{accepted}\n{fact}".strip())

    async def _write_accepted(self, text: str) -> None:
        if len(text) > MEMORY_MAX_CHARS:
            raise UllageError(
                "memory_too_large",
                f"That is {len(text):,} characters, and memory holds {MEMORY_MAX_CHARS:,}. "
                "Shorten it.",
            )
        await _write(self.accepted_file, text)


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
