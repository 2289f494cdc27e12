"""The banner that says what a worktree lacks of the project's checkout, and offers to mend it."""

from contextlib import suppress

from ullage.agent.api import Conversation
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.banners import Banner
from ullage.ui.changes.wording import BUSY
from ullage.ui.view_state import view_state
from ullage.ui.widgets import Button
from ullage.ui.wording import some_of
from ullage_daemon.protocol.git import MissingFiles

_SET_UP = (
    "This is a new git worktree, which lacks {names}. Set that up in the way that the project "
    "documents, and check that the project builds here."
)


class WorktreeBanner(Banner):
    def __init__(self, state: AppState) -> None:
        self._copy = Button("Copy them here", on_click=lambda: state.tasks.spawn(self._copy_all()))
        self._set_up = Button("Have the model set up", on_click=self._ask_model)
        super().__init__(self._copy, self._set_up)
        self._state = state
        self._missing = MissingFiles([], [])

    async def check(self, conversation: Conversation) -> None:
        with suppress(UllageError):  # A missing folder is reported when work is done in it.
            if not view_state().value(_dismissal(conversation)):
                missing = await conversation.changes.git.missing_files()
                if conversation is self._state.conversation:
                    self._show(missing)

    def _show(self, missing: MissingFiles) -> None:
        self._missing = missing
        # Copying comes first, since setting up may need what is copied.
        self._copy.setVisible(bool(missing.to_copy))
        self._set_up.setVisible(not missing.to_copy)
        names = some_of(missing.to_copy + missing.to_set_up)
        advice = " List files in .worktreeinclude to have them copied every time."
        self.say(names and f"This worktree lacks {names}.{advice * bool(missing.to_copy)}")

    async def _copy_all(self) -> None:
        if self._state.is_busy:
            raise UllageError("busy", BUSY)
        if conversation := self._state.conversation:
            await conversation.changes.git.copy_missing_files()
            await self.check(conversation)

    def _ask_model(self) -> None:
        if conversation := self._state.conversation:
            request = _SET_UP.format(names=", ".join(self._missing.to_set_up))
            self._state.tasks.spawn(conversation.submit(request))
            self.hide()

    def _dismiss(self) -> None:
        super()._dismiss()
        if conversation := self._state.conversation:
            view_state().setValue(_dismissal(conversation), True)


def _dismissal(conversation: Conversation) -> str:
    return f"conversations/{conversation.id}/has_seen_missing_files"
