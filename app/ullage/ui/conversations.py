"""Opens conversations in the window, and keeps its list of them up to date."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from ullage.domain.errors import SetupError, UllageError
from ullage.domain.options import ConversationSpec
from ullage.ui.app_state import AppState
from ullage.ui.view_state import view_state

if TYPE_CHECKING:
    from ullage.agent.api import Conversation, ConversationLibrary
    from ullage.domain.conversations import ConversationRow

# Someone who goes back and forth between two projects should not wait for their servers each time.
RELEASE_AFTER_MS = 120_000

_STILL_READABLE = " You can still read and export this conversation."


async def start_conversation(state: AppState, folder: str, *, worktree: bool = False) -> None:
    await state.loaded.wait()
    launch, state.unused_launch = state.unused_launch or ConversationSpec(), None
    spec = replace(launch, folder=folder, worktree=worktree or launch.worktree)
    await bring_forward(state, spec)


async def open_conversation(state: AppState, conversation_id: str, page: str = "") -> AppState:
    """Return the state of the window that now shows the conversation, which may be another."""
    await bring_forward(state, ConversationSpec(resume=conversation_id))
    conversation = state.opened.get(conversation_id)
    shown_in = (conversation and state.showing(conversation)) or state
    if page:
        shown_in.page_wanted.emit(page)
    return shown_in


async def bring_forward(state: AppState, spec: ConversationSpec) -> None:
    """Open a conversation in this window, or raise the other window that has it."""
    if state.agent is None:
        return
    async with state.switching:
        conversation, before = await state.agent.open(spec), state.conversation
        if (other := state.showing(conversation)) and other is not state:
            other.page_wanted.emit("")
            other.raise_wanted.emit()
            return
        row = state.rows.get(conversation.id)
        if conversation.title and (row is None or row.workspace != conversation.workspace):
            await refresh_row(state, conversation.id)
        state.opened[conversation.id] = conversation
        state.page_wanted.emit("")
        if conversation is not before:
            state.conversation = conversation
            state.tasks.failed.emit(None)
            state.switched.emit()
            if before:
                _release_soon(state, before)
        state.tasks.spawn(_connect(state, conversation))
        if conversation.title:
            state.tasks.spawn(conversation.sync())
            state.tasks.spawn(mark_front_read(state))


def clear_front(state: AppState) -> None:
    """Leave the window with no conversation, so that its features stop following one."""
    state.page_wanted.emit("")
    before, state.conversation = state.conversation, None
    state.switched.emit()
    if before:
        _release_soon(state, before)


def library(state: AppState) -> "ConversationLibrary":
    assert state.agent
    return state.agent.library


async def refresh_list(state: AppState) -> None:
    rows = {row.id: row for row in await library(state).everything()}
    gone = [row for row in state.rows.values() if row.id not in rows]
    _set_rows(state, rows)
    for row in gone:
        await _leave(state, row)
        await library(state).forget(row.id)
        state.opened.pop(row.id, None)
        for window in state.windows:
            window.deleted.emit(row.id)
    saved = view_state()
    saved.beginGroup("conversations")
    for conversation_id in set(saved.childGroups()) - {*state.rows, *state.opened}:
        saved.remove(conversation_id)


async def refresh_row(state: AppState, conversation_id: str) -> None:
    """Reload one row. Reading the whole list would delay a new turn's request."""
    with suppress(SetupError):  # The row has been deleted, which `refresh_list` handles.
        row = await library(state).row(conversation_id)
        known = state.rows.get(row.id)
        if known and known.updated_at_s == row.updated_at_s:
            _set_rows(state, state.rows | {row.id: row})
        elif row.parent is None:
            _set_rows(state, {row.id: row} | state.rows | {row.id: row})


async def rename(state: AppState, row: "ConversationRow", title: str) -> None:
    await library(state).rename(row.id, title)
    await refresh_list(state)


async def set_archived(state: AppState, row: "ConversationRow", is_archived: bool) -> None:
    await library(state).set_archived(row.id, is_archived)
    await refresh_list(state)
    if is_archived:
        await _leave(state, row)
        if conversation := state.opened.get(row.id):
            _release(state, conversation)


async def set_pinned(state: AppState, conversation_id: str, is_pinned: bool) -> None:
    await library(state).set_pinned(conversation_id, is_pinned)
    await refresh_row(state, conversation_id)


async def dismiss(state: AppState, conversation_id: str) -> None:
    """Give up a paused or failed turn, in a conversation that need not be in front."""
    assert state.agent
    conversation = await state.agent.open(ConversationSpec(resume=conversation_id))
    try:
        await conversation.dismiss()
    finally:
        _release(state, conversation)


async def set_unread(state: AppState, conversation_id: str, is_unread: bool) -> None:
    await library(state).set_unread(conversation_id, is_unread)
    await refresh_row(state, conversation_id)


async def mark_front_read(state: AppState) -> None:
    if state.front_row and state.front_row.is_unread:
        await set_unread(state, state.front_row.id, False)


async def delete(state: AppState, row: "ConversationRow") -> None:
    if kept := await library(state).delete(row.id, when_gone=lambda: refresh_list(state)):
        raise UllageError("leftovers_kept", kept)


def _set_rows(state: AppState, rows: dict[str, "ConversationRow"]) -> None:
    for window in state.windows:
        window.rows = rows
        window.listed.emit()


async def _leave(state: AppState, row: "ConversationRow") -> None:
    for window in list(state.windows):
        front = window.conversation
        if front and row.id in (front.id, front.parent_id):
            await start_conversation(window, row.project)


def _release_soon(state: AppState, conversation: "Conversation") -> None:
    """Release the conversation later, or at once if it is empty, since that can't be reopened."""
    delay_ms = RELEASE_AFTER_MS if conversation.title else 0
    state = state.windows[0]  # Another window may close before the time is up.
    timer = state.findChild(QTimer, conversation.id) or QTimer(state, singleShot=True)
    timer.setObjectName(conversation.id)
    timer.timeout.connect(lambda: _release(state, conversation))
    timer.timeout.connect(timer.deleteLater)
    timer.start(delay_ms)


def _release(state: AppState, conversation: "Conversation") -> None:
    if state.agent and not state.showing(conversation):
        state.agent.release(conversation)


async def _connect(state: AppState, conversation: "Conversation") -> None:
    """Connect to the project, so that a missing folder or a refusing host is reported at once."""
    try:
        await conversation.files.connect()
    except UllageError as error:
        if conversation is state.conversation:
            suffix = "" if state.is_new else _STILL_READABLE
            raise UllageError(error.code, error.message + suffix, error.detail) from error
