"""Finds other agents' logs, and stores what is new in them as conversations."""

import asyncio
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from ullage.agent.importing.costs import CostComparer
from ullage.agent.importing.entries import digest_of, entries_of, finished_items
from ullage.agent.importing.foreign import ForeignConversation, Item, text_in, user_text
from ullage.agent.importing.masking import with_results_masked
from ullage.agent.importing.report import ImportedConversation, ImportReport, ImportStatus
from ullage.agent.importing.sources import IMPORT_SOURCES, ImportSource
from ullage.agent.project import Project
from ullage.agent.state import LogPosition
from ullage.domain.events import Entry, Imported, ModelSet, ModeSet, QueueSet
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Rewound
from ullage.domain.text import one_line, shorten
from ullage.domain.titles import MAX_TITLE_CHARS, title_of
from ullage.settings.schema import Config
from ullage.store.database import ConversationBusyError, Database, lease
from ullage.store.event_log import EventLog
from ullage.usage.spend import Spend, total
from ullage_daemon.protocol.records import record

# An id is as long as that of a conversation that began here.
_ID_CHARS = 12


@record
class _ReadLog:
    workspace: str | None
    """This is None if the log names no folder that this system can have."""
    title: str
    items: Sequence[Item]
    spend: Spend
    estimate: Spend


class ConversationImporter:
    def __init__(
        self,
        database: Database,
        config: Config,
        environ: Mapping[str, str],
        borrow_project: Callable[[str], AbstractAsyncContextManager[Project]],
    ) -> None:
        self._borrow_project = borrow_project
        self._database, self._config, self._environ = database, config, environ

    async def run(
        self,
        source_id: str | None = None,
        *,
        dry_run: bool = False,
        on_progress: Callable[[int, int], None] = lambda _done, _all: None,
    ) -> ImportReport:
        """Import from one agent or from all. Each conversation is stored whole or not at all."""
        sources = [source for source in IMPORT_SOURCES if source_id in (None, source.id)]
        logs, warnings = await asyncio.to_thread(self._find, sources)
        conversations: list[ImportedConversation] = []
        spend = estimate = Spend()
        done, log_count = 0, sum(map(len, logs.values()))
        for source, paths in logs.items():
            costs = CostComparer(source.api_url, self._config)
            for path in paths.values():
                on_progress(done, log_count)
                done += 1
                try:
                    read = await asyncio.to_thread(_read, source, path, paths, costs)
                except OSError as error:
                    warnings.append(_unreadable(path, error))
                    continue
                spend, estimate = total([spend, read.spend]), total([estimate, read.estimate])
                if read.title and read.workspace:
                    log = EventLog(self._database, _id_of(source, path), read.workspace)
                    status = await self._store(log, source, read, dry_run=dry_run)
                    conversations.append(
                        ImportedConversation(
                            log.id,
                            source.id,
                            read.title,
                            log.workspace,
                            status,
                            read.spend,
                            read.estimate,
                        )
                    )
                elif read.title:
                    warnings.append(f"{path} was left out, as it names no folder on this system.")
        searched = [str(source.home(self._environ)) for source in sources]
        return ImportReport(dry_run, conversations, spend, estimate, warnings, searched)

    def _find(
        self, sources: Sequence[ImportSource]
    ) -> tuple[dict[ImportSource, dict[str, Path]], list[str]]:
        logs, warnings = {}, []
        for source in sources:
            try:
                logs[source] = source.logs(self._environ)
            except OSError as error:
                warnings.append(_unreadable(source.home(self._environ), error))
        return logs, warnings

    async def _store(
        self, log: EventLog, source: ImportSource, read: _ReadLog, *, dry_run: bool
    ) -> ImportStatus:
        try:
            async with nullcontext() if dry_run else lease(self._database, log.id):
                status, known_items = await _compare(log, read.items)
                if status in ("new", "updated") and not dry_run:
                    last = await log.before(None, 1)
                    position = LogPosition(last[0].seq, last[0].turn) if last else LogPosition()
                    mode = await log.last_mode() or self._config.permissions.mode
                    entries = await asyncio.to_thread(
                        _batch, source, read.items, known_items, position, mode
                    )
                    async with self._borrow_project(log.workspace) as project:
                        entries = await with_results_masked(entries, project)
                    await log.append(entries, read.title)
                return status
        except ConversationBusyError:
            return "busy"


def _id_of(source: ImportSource, path: Path) -> str:
    """The same log always gives the same id, which is what keeps a second import from copying."""
    return hashlib.sha256(os.fsencode(f"{source.id} {path.stem}")).hexdigest()[:_ID_CHARS]


def _unreadable(path: Path, error: OSError) -> str:
    return f"{text_in(str(path))} can't be read: {error.strerror}."


def _read(
    source: ImportSource, path: Path, logs: Mapping[str, Path], costs: CostComparer
) -> _ReadLog:
    conversation = source.read_log(path, logs)
    folder = conversation.folder
    workspace = (
        os.path.realpath(folder) if Path(folder).is_absolute() and "\0" not in folder else None
    )
    items = finished_items(conversation.items)
    return _ReadLog(workspace, _title(conversation), items, *costs.compare(conversation))


def _title(conversation: ForeignConversation) -> str:
    """The title is empty if the user said nothing."""
    first = next(filter(None, map(user_text, conversation.items)), "")
    given = shorten(one_line(text_in(conversation.title)), MAX_TITLE_CHARS)
    return first and (given or title_of(first))


async def _compare(log: EventLog, items: Sequence[Item]) -> tuple[ImportStatus, int]:
    """Compare a log with what was imported before. Also return how many items are here already."""
    match (await log.of_kinds(Imported))[-1:]:
        case [Entry(seq=seq, event=Imported() as earlier)]:
            is_prefix = await asyncio.to_thread(digest_of, items[: earlier.items]) == earlier.digest
            if is_prefix and len(items) == earlier.items:
                return "unchanged", len(items)
            since = await log.after(seq + earlier.entries, limit=-1)
            if any(not isinstance(entry.event, ModeSet | ModelSet | QueueSet) for entry in since):
                return "diverged", 0
            return "updated", earlier.items if is_prefix else 0
    return ("diverged" if await log.before(None, 1) else "new"), 0


def _batch(
    source: ImportSource, items: Sequence[Item], known_items: int, position: LogPosition, mode: Mode
) -> list[Entry]:
    """The entries to add. A log that was rewound over there replaces what was imported of it."""
    at_s, opening = items[known_items].at_s, list[Entry]()
    if position.last_seq and not known_items:
        opening.append(position.next_entry(Rewound(to_seq=0), at_s))
        position = position.after(opening[-1])
    turns = entries_of(items[known_items:], position._replace(last_seq=position.last_seq + 1), mode)
    imported = Imported(
        source=source.name, items=len(items), digest=digest_of(items), entries=len(turns)
    )
    return [*opening, position.next_entry(imported, at_s), *turns]
