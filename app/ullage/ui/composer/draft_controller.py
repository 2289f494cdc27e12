"""Sends what is in the composer, and sees that nothing written is ever lost."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.content import DraftContent
from ullage.ui.composer.drafts import NEW, Draft, Drafts

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.messages import UserMessage

_SAVE_AFTER_MS = 500


class DraftController(QObject):
    """The editor clears at once, but until the message is stored it is still part of the draft."""

    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__(composer)
        self._state, self._composer = state, composer
        self._drafts, self._draft = Drafts(), Draft()
        self._key: str | None = None
        """Whose draft is in the editor. None until it is known which conversation opens."""
        self._conversation: Conversation | None = None
        self._restored = asyncio.Event()
        self._save_soon = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._save_soon.timeout.connect(lambda: state.tasks.spawn(self._save()))
        composer.send_wanted.connect(self._send)
        state.quoted.connect(self._quote)
        state.deleted.connect(self._forget)

    async def restore(self) -> None:
        """Bring back the drafts of the last run, once the first conversation is open."""
        await self._drafts.load()
        await self._state.loaded.wait()
        self._follow()
        self._state.watch(self._follow, self._state.occupancy_changed, self._state.listed)
        self._composer.changed.connect(self._save_soon.start)
        self._save_soon.start()
        self._restored.set()

    async def close(self) -> None:
        await self._drafts.load()
        self._follow()
        # The window said, while it was open, that drafts can't be saved.
        with suppress(UllageError):
            await self._save()

    def adder(self) -> Callable[[DraftContent], None]:
        """What adds to the draft that is in front now, even once another is."""
        draft = self._draft
        return lambda more: self._rewrite(draft, lambda written: written + more)

    def _rewrite(self, draft: Draft, change: Callable[[DraftContent], DraftContent]) -> None:
        if draft is self._draft:
            self._composer.set_content(change(self._composer.content))
        else:
            draft.written = change(draft.written)
        self._save_soon.start()

    def _quote(self, said: "str | UserMessage") -> None:
        more = (
            DraftContent(said)
            if isinstance(said, str)
            else DraftContent(said.text, said.attachments)
        )
        self.adder()(more)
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
            from ullage.ui.composer.commands import submit  # It imports the agent.

            self._state.tasks.failed.emit(None)
            left = await submit(
                draft.sending, conversation, self._composer, self._state, after_turn
            )
            draft.sending = left
        finally:
            if unsent := draft.sending:
                self._rewrite(draft, lambda written: unsent + written)
            draft.sending = DraftContent()
            self._save_soon.start()
            self._composer.set_sending(bool(self._draft.sending))

    def _follow(self) -> None:
        self._migrate_queue()
        conversation, drafts = self._state.conversation, self._drafts.by_key
        key = NEW if conversation is None or self._state.is_new else conversation.id
        stays = self._key is None or conversation is self._conversation
        self._conversation = conversation
        if key == self._key:
            return
        self._draft.written = self._composer.content
        if stays:  # The same conversation, which now has a name of its own.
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
