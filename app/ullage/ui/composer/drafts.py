"""What was written and not yet sent, for each conversation and across restarts."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ullage.ui.composer.content import DraftContent

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment, UserMessage

NEW = "new"
"""The draft of whichever conversation has not begun, so that it follows to another folder."""

Extras = tuple[tuple["Attachment", ...], tuple["UserMessage", ...]]
"""What is attached, and what is queued."""


@dataclass
class Draft:
    written: DraftContent = field(default_factory=DraftContent)
    sending: DraftContent = field(default_factory=DraftContent)
    """A message that has left the editor, and is not stored yet."""
    queued: tuple["UserMessage", ...] = ()
    """What an earlier version had queued, until its conversation is opened."""


class Drafts:
    """A draft's text and its extras have a file each, so that typing never rewrites an image."""

    def __init__(self) -> None:
        self.by_key: defaultdict[str, Draft] = defaultdict(Draft)
        self._texts: dict[str, str] = {}
        self._extras: dict[str, Extras] = {}
        self._is_loaded = False
        self._lock = asyncio.Lock()

    async def load(self) -> None:
        async with self._lock:
            if not self._is_loaded:
                self._texts, self._extras = await asyncio.to_thread(_read_all)
                for key in {*self._texts, *self._extras}:
                    attachments, queued = self._extras.get(key, ((), ()))
                    written = DraftContent(self._texts.get(key, ""), attachments)
                    self.by_key[key] = Draft(written, queued=queued)
                self._is_loaded = True

    async def save(self) -> None:
        async with self._lock:
            for key, draft in list(self.by_key.items()):
                unsent = draft.sending + draft.written
                extras = unsent.attachments, draft.queued
                if extras != self._extras.get(key, ((), ())):
                    await asyncio.to_thread(_write_extras, key, extras)
                    self._extras[key] = extras
                if unsent.text != self._texts.get(key, ""):
                    await asyncio.to_thread(_write, f"{key}.txt", unsent.text)
                    self._texts[key] = unsent.text


def _folder() -> Path:
    from ullage.settings.home import Home  # Not needed for the first paint.

    return Home.find().data_dir / "drafts"


def _read_all() -> tuple[dict[str, str], dict[str, Extras]]:
    texts = {file.stem: file.read_text("utf-8", "replace") for file in _folder().glob("*.txt")}
    return texts, {file.stem: _read_extras(file) for file in _folder().glob("*.json")}


def _read_extras(file: Path) -> Extras:
    from ullage.ui.composer.extras import StoredExtras

    try:
        stored = StoredExtras.model_validate_json(file.read_bytes())
    except ValueError:  # One damaged file must not keep every other draft from loading.
        return (), ()
    return stored.attachments, stored.queued


def _write_extras(key: str, extras: Extras) -> None:
    from ullage.ui.composer.extras import StoredExtras

    stored = StoredExtras(attachments=extras[0], queued=extras[1])
    _write(f"{key}.json", stored.model_dump_json() if any(extras) else "")


def _write(name: str, text: str) -> None:
    from ullage.settings.files import write_private_file

    if text:
        write_private_file(_folder() / name, text.encode(errors="replace").decode())
    else:
        (_folder() / name).unlink(missing_ok=True)
