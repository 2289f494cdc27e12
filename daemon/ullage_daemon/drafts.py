"""The files that stand beside a project's own while those are being replaced."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NAME = re.compile(r"\.ullage-\w+\.tmp$")

_notes_dirs: list[Path] = []


def note_drafts_in(folder: Path) -> None:
    """Keep a note of each later draft in `folder`, so that `remove_noted` can find leftovers."""
    _notes_dirs[:] = [folder]


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`, and afterwards delete any file that still has it."""
    draft = path.with_name(f".ullage-{os.urandom(6).hex()}.tmp")
    notes = [folder / draft.name for folder in _notes_dirs]
    try:
        for note in notes:
            with suppress(OSError):  # The write matters more than its note.
                note.write_bytes(bytes(draft))
        yield draft
    finally:
        for leftover in (draft, *notes):
            with suppress(OSError):
                leftover.unlink()


def remove_noted(folder: Path) -> None:
    for note in folder.glob(".ullage-*"):
        with suppress(OSError):
            if (draft := Path(os.fsdecode(note.read_bytes()))).name == note.name:
                draft.unlink()
