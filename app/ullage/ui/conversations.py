"""Opens conversations in the window, and keeps its list of them up to date."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from ullage.domain.errors import SetupError, UllageError
from ullage.domain.options import ConversationSpec
from ullage.ui.desk import AppState
from ullage.ui.view_state import view_state

if TYPE_CHECKING:
    from ullage.agent.api import Conversation, ConversationLibrary
    from ullage.domain.conversations import ConversationRow

# Someone who goes back and forth between two projects should not wait for their servers each time.
RELEASE_AFTER_MS = 120_000

_STILL_READABLE = " You can still read and export this conversation."


async def start_conversation(desk: AppState, folder: str, *, worktree: bool = False) -> None:
    await desk.loaded.wait()
    launch, desk.unused_launch = desk.unused_launch or ConversationSpec(), None
    spec = replace(launch, folder=folder, worktree=worktree or launch.worktree)
    await bring_forward(desk, spec)


async def open_conversation(desk: AppState, conversation_id: str, page: str = "") -> None:
    await bring_forward(desk, ConversationSpec(resume=conversation_id))
    if page:
        desk.page_wanted.emit(page)


async def bring_forward(desk: AppState, spec: ConversationSpec) -> None:
    if desk.agent is None:
        return
    async with desk.switching:
        conversation, before = await desk.agent.open(spec), desk.conversation
        row = desk.rows.get(conversation.id)
        if conversation.title and (row is None or row.workspace != conversation.workspace):
            await refresh_row(desk, conversation.id)
        desk.opened[conversation.id] = conversation
        desk.page_wanted.emit("")
        if conversation is not before:
            desk.conversation = conversation
            desk.tasks.failed.emit(None)
            desk.switched.emit()
            if before:
                _release_soon(desk, before)
        desk.tasks.spawn(_connect(desk, conversation))
        if conversation.title:
            desk.tasks.spawn(conversation.sync())
            desk.tasks.spawn(mark_front_read(desk))


def library(desk: AppState) -> "ConversationLibrary":
    assert desk.agent
    return desk.agent.library


async def refresh_list(desk: AppState) -> None:
    rows = {row.id: row for row in await library(desk).everything()}
    gone = [row for row in desk.rows.values() if row.id not in rows]
    _set_rows(desk, rows)
    for row in gone:
        await _leave(desk, row)
        await library(desk).forget(row.id)
        desk.opened.pop(row.id, None)
        desk.deleted.emit(row.id)
    saved = view_state()
    saved.beginGroup("conversations")
    for conversation_id in set(saved.childGroups()) - {*desk.rows, *desk.opened}:
        saved.remove(conversation_id)


async def refresh_row(desk: AppState, conversation_id: str) -> None:
    """Reading the whole list would hold up the request that a new turn is about to send."""
    with suppress(SetupError):  # It has been deleted, which `refresh_list` sees to.
        row = await library(desk).row(conversation_id)
        known = desk.rows.get(row.id)
        if known and known.updated_at_s == row.updated_at_s:
            _set_rows(desk, desk.rows | {row.id: row})
        elif row.parent is None:
            _set_rows(desk, {row.id: row} | desk.rows | {row.id: row})


async def rename(desk: AppState, row: "ConversationRow", title: str) -> None:
    await library(desk).rename(row.id, title)
    await refresh_list(desk)


async def set_archived(desk: AppState, row: "ConversationRow", is_archived: bool) -> None:
    await library(desk).set_archived(row.id, is_archived)
    await refresh_list(desk)
    if is_archived:
        await _leave(desk, row)
        if conversation := desk.opened.get(row.id):
            _release(desk, conversation)


async def set_unread(desk: AppState, conversation_id: str, is_unread: bool) -> None:
    await library(desk).set_unread(conversation_id, is_unread)
    await refresh_row(desk, conversation_id)


async def mark_front_read(desk: AppState) -> None:
    if desk.front_row and desk.front_row.is_unread:
        await set_unread(desk, desk.front_row.id, False)


async def delete(desk: AppState, row: "ConversationRow") -> None:
    if kept := await library(desk).delete(row.id, when_gone=lambda: refresh_list(desk)):
        raise UllageError("leftovers_kept", kept)


def _set_rows(desk: AppState, rows: dict[str, "ConversationRow"]) -> None:
    desk.rows = rows
    desk.listed.emit()


async def _leave(desk: AppState, row: "ConversationRow") -> None:
    front = desk.conversation
    if front and row.id in (front.id, front.parent_id):
        await start_conversation(desk, row.project)


def _release_soon(desk: AppState, conversation: "Conversation") -> None:
    """One in which nothing was said can't be gone back to, so it is released at once."""
    delay_ms = RELEASE_AFTER_MS if conversation.title else 0
    timer = desk.findChild(QTimer, conversation.id) or QTimer(desk, singleShot=True)
    timer.setObjectName(conversation.id)
    timer.timeout.connect(lambda: _release(desk, conversation))
    timer.timeout.connect(timer.deleteLater)
    timer.start(delay_ms)


def _release(desk: AppState, conversation: "Conversation") -> None:
    if desk.agent and conversation is not desk.conversation:
        desk.agent.release(conversation)


async def _connect(desk: AppState, conversation: "Conversation") -> None:
    """A folder that has gone, or a host that refuses, is told of at once."""
    try:
        await conversation.files.connect()
    except UllageError as error:
        if conversation is desk.conversation:
            comfort = "" if desk.is_new else _STILL_READABLE
            raise UllageError(error.code, error.message + comfort, error.detail) from error
