"""Keeps each conversation's unsent draft across restarts, and sends what is in the composer."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from ullage.domain.errors import UllageError
from ullage.settings.files import write_private_file
from ullage.settings.home import Home
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer, DraftContent

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.live import ApprovalRequest
    from ullage.domain.messages import Attachment, UserMessage

_SAVE_AFTER_MS = 500


NEW = "new"
"""A conversation that has not begun has this key, so its draft follows to another folder."""

Extras = tuple[tuple["Attachment", ...], tuple["UserMessage", ...]]
"""A draft's extras are its attachments and its queued messages."""


@dataclass
class Draft:
    written: DraftContent = field(default_factory=DraftContent)
    sending: DraftContent = field(default_factory=DraftContent)
    """This message has left the editor, and is not stored yet."""
    queued: tuple["UserMessage", ...] = ()
    """Messages that an earlier version queued wait here until their conversation is opened."""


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
    return Home.find().data_dir / "drafts"


def _read_all() -> tuple[dict[str, str], dict[str, Extras]]:
    texts = {file.stem: file.read_text("utf-8", "replace") for file in _folder().glob("*.txt")}
    return texts, {file.stem: _read_extras(file) for file in _folder().glob("*.json")}


def _read_extras(file: Path) -> Extras:
    from ullage.ui.composer.draft_format import StoredExtras

    try:
        stored = StoredExtras.model_validate_json(file.read_bytes())
    except ValueError:  # One damaged file must not keep every other draft from loading.
        return (), ()
    return stored.attachments, stored.queued


def _write_extras(key: str, extras: Extras) -> None:
    from ullage.ui.composer.draft_format import StoredExtras

    stored = StoredExtras(attachments=extras[0], queued=extras[1])
    _write(f"{key}.json", stored.model_dump_json() if any(extras) else "")


def _write(name: str, text: str) -> None:
    if text:
        write_private_file(_folder() / name, text.encode(errors="replace").decode())
    else:
        (_folder() / name).unlink(missing_ok=True)


class DraftController(QObject):
    """The editor clears at once, but until the message is stored it is still part of the draft."""

    def __init__(
        self, state: AppState, composer: Composer, first: "DraftController | None" = None
    ) -> None:
        """A later window shares the drafts of `first`, except that of a new conversation."""
        super().__init__(composer)
        self._state, self._composer, self._first = state, composer, first
        self._drafts: Drafts = first._drafts if first else Drafts()
        self._draft = Draft()
        self._new_key = f"{NEW}-{id(self)}" if first else NEW
        self._key: str | None = None
        """This is the key of the editor's draft, or None until the first conversation opens."""
        self._conversation: Conversation | None = None
        self._confirmed: str | None = None
        """The user has said to send this text, though it starts like a command."""
        self._open_at_first_key: ApprovalRequest | None = None
        """An "ok" that was begun before a request for approval appeared is no answer to it."""
        self._was_empty = True
        self._restored = asyncio.Event()
        self._save_soon = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._save_soon.timeout.connect(lambda: state.tasks.spawn(self._save()))
        composer.send_wanted.connect(self._send)
        composer.editor.textChanged.connect(self._note_first_key)
        state.quoted.connect(self._quote)
        state.deleted.connect(self._forget)

    async def restore(self) -> None:
        """Bring back the drafts of the last run, once the first conversation is open."""
        await self._drafts.load()
        await self._state.loaded.wait()
        self._switch_draft()
        self._state.watch(self._switch_draft, self._state.occupancy_changed, self._state.listed)
        self._composer.changed.connect(self._save_soon.start)
        self._save_soon.start()
        self._restored.set()

    async def close(self) -> None:
        await self._drafts.load()
        self._switch_draft()
        if first := self._first:  # No later window would show this one's new draft.
            left = self._composer.content
            self._composer.set_content(DraftContent())
            first._rewrite(self._drafts.by_key[NEW], lambda written: written + left)
        # The window said, while it was open, that drafts can't be saved.
        with suppress(UllageError):
            await self._save()

    def adder(self) -> Callable[[DraftContent], None]:
        """Return a function that adds to the current draft, even after another comes in front."""
        draft = self._draft
        return lambda more: self._rewrite(draft, lambda written: written + more)

    def _rewrite(self, draft: Draft, change: Callable[[DraftContent], DraftContent]) -> None:
        if draft is self._draft:
            self._composer.set_content(change(self._composer.content))
        else:
            draft.written = change(draft.written)
        self._save_soon.start()

    def _note_first_key(self) -> None:
        was_empty, self._was_empty = self._was_empty, self._composer.editor.document().isEmpty()
        if was_empty and not self._was_empty and (conversation := self._state.conversation):
            self._open_at_first_key = conversation.approval

    def _quote(self, quoted: "str | UserMessage") -> None:
        if isinstance(quoted, str):
            self.adder()(DraftContent(quoted))
        else:
            self.adder()(DraftContent(quoted.text, quoted.attachments))
        self._composer.setFocus()

    def _send(self, after_turn: bool) -> None:
        if (content := self._composer.content) and not self._draft.sending:
            self._draft.sending = content
            self._composer.set_content(DraftContent())
            self._composer.set_sending(True)
            self._state.tasks.spawn(
                self._deliver(self._draft, self._state.conversation, after_turn)
            )

    async def _deliver(
        self, draft: Draft, conversation: "Conversation | None", after_turn: bool
    ) -> None:
        try:
            await self._restored.wait()
            if (conversation := conversation or self._state.conversation) is None:
                message = "Your message was not sent, because no folder is open. Open one first."
                raise self._state.failure or UllageError("no_folder", message)
            self._state.tasks.failed.emit(None)
            draft.sending = await self._submit(draft.sending, conversation, after_turn)
        finally:
            if unsent := draft.sending:
                self._rewrite(draft, lambda written: unsent + written)
            draft.sending = DraftContent()
            self._save_soon.start()
            self._composer.set_sending(bool(self._draft.sending))

    async def _submit(
        self, content: DraftContent, conversation: "Conversation", after_turn: bool
    ) -> DraftContent:
        """Send `content`, or carry out the command that it is. Return what stays unsent."""
        from ullage.agent.api import When  # Both imports load the agent.
        from ullage.ui.composer.window_commands import ask_if_unknown, run_in_window

        def send_anyway() -> None:
            self._confirmed = text
            self._send(after_turn)

        state, text, composer = self._state, content.text, self._composer
        is_confirmed, self._confirmed = text == self._confirmed, None
        if not is_confirmed and await ask_if_unknown(text, composer, conversation, send_anyway):
            return content
        if not await run_in_window(text, composer, state, conversation):
            may_answer = conversation.approval is self._open_at_first_key
            when = When.AFTER_TURN if after_turn else When.NOW if may_answer else When.NEXT_STEP
            if (answer := await conversation.submit(content.message(), when)) is None:
                return DraftContent()
            if answer and conversation is state.conversation:
                state.replied.emit(text.strip(), answer)
        return DraftContent(attachments=content.attachments)  # A command takes no attachments.

    def _switch_draft(self) -> None:
        self._migrate_queue()
        conversation, drafts = self._state.conversation, self._drafts.by_key
        key = self._new_key if conversation is None or self._state.is_new else conversation.id
        stays = self._key is None or conversation is self._conversation
        self._conversation = conversation
        if key == self._key:
            return
        self._draft.written = self._composer.content
        if stays:  # It is the same conversation, which now has a key of its own.
            if self._key:
                drafts[self._key] = Draft()
            self._draft.written = drafts[key].written + self._draft.written
            self._draft.queued = drafts[key].queued
            drafts[key] = self._draft
        self._key, self._draft = key, drafts[key]
        self._composer.set_content(self._draft.written)
        self._composer.set_sending(bool(self._draft.sending))

    def _migrate_queue(self) -> None:
        """Format 2 kept a conversation's queue with its draft. Now the log has it."""
        conversation = self._state.conversation
        if conversation and (draft := self._drafts.by_key[conversation.id]).queued:
            conversation.queue.add_held(draft.queued)
            draft.queued = ()
            self._save_soon.start()

    def _forget(self, conversation_id: str) -> None:
        self._drafts.by_key[conversation_id] = Draft()
        self._save_soon.start()

    async def _save(self) -> None:
        self._save_soon.stop()
        self._draft.written = self._composer.content
        if self._key is not None:
            await self._drafts.save()
