"""All the conversations: searching, renaming, archiving, exporting and deleting them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ullage.agent.changes.worktrees import release_worktree
from ullage.agent.conversation import Conversation
from ullage.agent.library.export import ExportFormat, exported
from ullage.agent.project import Project
from ullage.domain.conversations import ConversationRow
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.locations import folder_of, is_remote, on_same_machine
from ullage.domain.text import one_line
from ullage.domain.titles import MAX_TITLE_CHARS
from ullage.executor.client import temporary_executor
from ullage.settings.home import Home
from ullage.store import records, scrub, search
from ullage.store.database import Database, StorageError, lease
from ullage.store.event_log import EventLog
from ullage.store.search import Excerpt, Query
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.undo import ForgetChanges

MAX_HITS = 50
MAX_QUERY_CHARS = 200


@record
class SearchHit:
    row: ConversationRow
    seq: int | None
    """This is the matching message's `seq`, or None if only the title matches."""
    excerpt: Excerpt | None


class ConversationLibrary:
    def __init__(
        self,
        database: Database,
        opened: Mapping[str, Conversation] = {},
        projects: Mapping[str, Project] = {},
        forget: Callable[[Conversation], None] = lambda _: None,
    ) -> None:
        self._database, self._opened = database, opened
        self._projects, self._forget = projects, forget

    async def everything(self) -> list[ConversationRow]:
        """List all conversations, newest first, and update the titles of the open ones."""
        rows = await records.conversations(self._database, with_archived=True)
        for row in rows:
            if conversation := self._opened.get(row.id):
                conversation.title = row.title
        return rows

    async def row(self, conversation_id: str) -> ConversationRow:
        if row := await records.conversation(self._database, one_line(conversation_id)):
            return row
        raise SetupError(
            "no_such_conversation",
            f"There is no conversation {conversation_id!r}. `ullage conversations` lists them.",
        )

    async def to_continue(self, folder: str | None) -> ConversationRow | None:
        """Return the conversation that `--continue` opens in this folder, or else in any."""
        return await records.to_continue(self._database, folder)

    async def project_of(self, workspace: str) -> str:
        return await records.project_of(self._database, workspace)

    async def index(self) -> None:
        """Bring the search index up to date. Other work goes on between its steps."""
        with suppress(StorageError):  # On a full disk, what is indexed can still be searched.
            while await self._database.run(search.index_some):
                pass

    async def search(self, text: str) -> list[SearchHit]:
        """One hit for each conversation: those whose title matches, and then the others."""
        if len(text) > MAX_QUERY_CHARS:
            message = f"A search can have {MAX_QUERY_CHARS} characters at most. Shorten it."
            raise SetupError("bad_query", message)
        if not (query := Query(text)):
            return []
        await self.index()
        found = await self._database.run(lambda db: search.find(db, query, MAX_HITS))
        rows = await self.everything()
        titled = {row.id for row in rows if query.is_in(row.title)}
        rows = [row for row in rows if row.id in found or row.id in titled]
        rows.sort(key=lambda row: row.id not in titled)
        return [SearchHit(row, *found.get(row.id, (None, None))) for row in rows[:MAX_HITS]]

    async def rename(self, conversation_id: str, title: str) -> None:
        title = one_line(title)
        if not 0 < len(title) <= MAX_TITLE_CHARS:
            raise SetupError("bad_title", f"Give a title of 1 to {MAX_TITLE_CHARS} characters.")
        await self.row(conversation_id)
        await records.set_field(self._database, conversation_id, "title", title)
        if conversation := self._opened.get(conversation_id):
            conversation.title = title

    async def set_archived(self, conversation_id: str, is_archived: bool) -> None:
        await self.row(conversation_id)
        await records.set_field(self._database, conversation_id, "is_archived", is_archived)
        if is_archived and (conversation := self._opened.get(conversation_id)):
            await conversation.resume_when_freed(False)

    async def set_pinned(self, conversation_id: str, is_pinned: bool) -> None:
        await records.set_field(self._database, conversation_id, "is_pinned", is_pinned)

    async def set_unread(self, conversation_id: str, is_unread: bool) -> None:
        await records.set_field(self._database, conversation_id, "is_unread", is_unread)

    async def export(self, conversation_id: str, form: ExportFormat) -> AsyncIterator[str]:
        """Yield the export in pieces, so that a long one holds neither memory nor the loop."""
        row = await self.row(conversation_id)
        async for piece in exported(row, EventLog(self._database, row.id, row.workspace), form):
            yield piece

    async def save(self, conversation_id: str, form: ExportFormat, path: Path) -> None:
        """Export to a file. An existing file is replaced only once the new one is complete."""
        draft = path.with_name(f".{conversation_id}.part")
        try:
            with await asyncio.to_thread(draft.open, "wb") as file:
                async for piece in self.export(conversation_id, form):
                    await asyncio.to_thread(file.write, piece.encode())
            await asyncio.to_thread(draft.replace, path)
        except OSError as error:
            message = f"{path} can't be written: {error.strerror}. Choose another place."
            raise UllageError("export_failed", message) from error
        finally:
            with suppress(OSError):
                draft.unlink()

    async def delete(
        self, conversation_id: str, when_gone: Callable[[], Awaitable[None]] | None = None
    ) -> str | None:
        """Stop and delete a conversation, unless another process is using it. Then call `scrub`.

        `when_gone` is awaited before its project, which may be slow to reach, is tidied. Returns
        what was kept there, and why.
        """
        row = await self.row(conversation_id)
        if conversation := self._opened.get(conversation_id):
            await conversation.close()
        async with lease(self._database, conversation_id):
            undoable = await records.undoable_by(self._database, conversation_id)
            deleted = await records.delete(self._database, conversation_id)
        for each in deleted:
            await self.forget(each)
            await asyncio.to_thread(self._remove_files, each)
        if when_gone:
            await when_gone()
        unneeded = undoable - await records.referenced_ids(self._database)
        others = await records.conversations(self._database, with_archived=True)
        is_last = all(other.workspace != row.workspace for other in others)
        if not (unneeded or is_last) and row.project == row.workspace:
            return None
        project = self._projects.get(row.workspace)
        return await _remove_leftovers(
            self._database, row.workspace, unneeded, project, is_last=is_last
        )

    async def owes_scrub(self) -> bool:
        return await scrub.is_owed(self._database)

    async def scrub(self) -> None:
        """Erase the last traces of what was deleted. Writes wait: in a large file, for seconds."""
        try:
            await scrub.scrub(self._database.path)
        except StorageError as error:
            raise UllageError(
                "not_erased",
                "The conversation is deleted, but traces of its text may stay in the database "
                f"until Ullage's window next opens. {error.message}",
            ) from error

    async def forget(self, conversation_id: str) -> None:
        """Close and drop a conversation that has been deleted."""
        if conversation := self._opened.get(conversation_id):
            await conversation.close()
            self._forget(conversation)

    def _remove_files(self, conversation_id: str) -> None:
        self._database.lock_file(conversation_id).unlink(missing_ok=True)
        for draft in self._database.path.with_name("drafts").glob(f"{conversation_id}.*"):
            draft.unlink(missing_ok=True)


async def _remove_leftovers(
    database: Database,
    location: str,
    authors: Collection[str],
    project: Project | None,
    *,
    is_last: bool,
) -> str | None:
    """Remove the undo copies of `authors` and an unused worktree. Return what stays, and why.

    With the last conversation of a location goes its whole undo store.
    """
    copies = None
    if authors or is_last:
        prefixes = [f"{id_}:" for id_ in authors]
        request = ForgetChanges(folder_of(location), prefixes, is_last)
        copies = await _forget_changes(location, request, project)
    return await release_worktree(database, location, project) or copies


async def _forget_changes(
    location: str, request: ForgetChanges, project: Project | None
) -> str | None:
    if project and project.executor.is_running:
        with suppress(UllageError):
            await project.executor.call(request)
            return None
    # The project's folder may be gone, but the top of its file system is not.
    top = on_same_machine(location, "/" if is_remote(location) else Path(sys.executable).anchor)
    try:
        async with temporary_executor(top, Home.find()) as executor:
            await executor.call(request)
    except UllageError as error:
        return f"The conversation is deleted, but not its undo copies of files. {error.message}"
    return None
