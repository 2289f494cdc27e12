"""Chooses the files of rules that the model is sent, and follows their `@path` imports."""

import asyncio
import os
import posixpath
import re
from collections.abc import Collection, Iterable
from itertools import groupby
from pathlib import Path

from ullage.agent.default_instructions import least_instructions
from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import is_user_file, read_document
from ullage.agent.state import ConversationState
from ullage.context.rules_text import rules_text
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import folder_rules_note, rules_elsewhere_note
from ullage.domain.events import Event, Notice
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.workspace import RULES_FILES, Document, ReadDocuments

_TOPIC = "rules:"
# This is several times what projects import, and it ends an endless chain.
MOST_IMPORTS = 50
# This many `@` words of each file are tried. Most, such as `@types/node`, name no file.
_MOST_MENTIONS = 200
_CODE_OR_MENTION = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@((?:\\ |[^\s`*])+)", re.DOTALL)


class Rules:
    """The rules that are always sent, and those of subfolders, added once work reaches them."""

    def __init__(self, state: ConversationState, project: Project) -> None:
        self._state, self._project = state, project
        self._always: list[Document] = []
        self._to_read: dict[str, None] = {}
        self._read: set[str] = set()
        self._reported: set[Notice] = set()

    async def begin_turn(self, found: list[Document]) -> list[Notice]:
        self._read.clear()
        self.visit(self._joined())  # They may have been edited since.
        self._always, notices = await self._chosen(found, ())
        return notices

    def always(self, room: WindowBudget) -> tuple[str, list[Notice]]:
        return rules_text(self._always, room, least_instructions(room))

    def visit(self, folders: Iterable[str]) -> None:
        self._to_read |= {folder: None for folder in folders if folder not in self._read}

    async def join(self, room: WindowBudget) -> None:
        """Store the rules of the folders that have been visited, unless the model has them."""
        for folder in list(self._to_read):
            await self._join(folder, room)

    async def _join(self, folder: str, room: WindowBudget) -> None:
        request = ReadDocuments([f"{folder}/{name}" for name in RULES_FILES], READ_MAX_BYTES)
        found = await self._project.executor.call(request)
        documents, notices = await self._chosen(found, [each.name for each in self._always])
        del self._to_read[folder]
        self._read.add(folder)

        joined, topic = self._joined(), _TOPIC + folder
        earlier = joined.pop(folder, None)
        text, cuts = rules_text(documents, room, least_instructions(room))
        note = folder_rules_note(folder, text, topic)
        if documents and sum(map(len, [note.text, *joined.values()])) > room.persistent_chars:
            name = documents[0].name
            note = rules_elsewhere_note(name, topic)
            message = f"There is no room to keep {name} in view, so the model is told to read it."
            cuts = [Notice(kind="rules", message=message)]
        events: list[Event] = [notice for notice in notices + cuts if notice not in self._reported]
        self._reported.update(notices, cuts)
        if note.text != earlier and (documents or earlier):
            events.append(note)
        await self._state.append(*events)

    def _joined(self) -> dict[str, str]:
        return self._state.context.persistent.texts(_TOPIC)

    async def _chosen(
        self, found: list[Document], known: Collection[str]
    ) -> tuple[list[Document], list[Notice]]:
        """Choose each folder's first file that has any text, and the files that it imports."""
        chosen, notices = [], []
        for _, documents in groupby(found, lambda document: posixpath.dirname(document.name)):
            for document in documents:
                if document.problem:
                    message = f"{document.problem} Its rules are not used."
                    notices.append(Notice(kind="rules", message=message))
                if document.text.strip():
                    chosen.append(document)
                    break
        if any("@" in document.text for document in chosen):
            chosen = await with_imports(chosen, self._project, known)
        return chosen, notices


async def with_imports(
    documents: list[Document], project: Project, known: Collection[str]
) -> list[Document]:
    """Put each document's imports after it. No file comes twice, nor one that is `known`.

    What can't be read unasked stays a mention, which the model may follow under its permissions.
    """
    seen, imports = {*known, *(document.name for document in documents)}, 0
    pending, done = documents[::-1], []
    while pending:
        done.append(document := pending.pop())
        fresh = []
        for each in await _mentioned(document, project):
            if each.text.strip() and each.name not in seen and imports < MOST_IMPORTS:
                seen.add(each.name)
                fresh.append(each)
                imports += 1
        pending += reversed(fresh)
    return done


def mentions_in(text: str) -> list[str]:
    words = (word.rstrip(".,;:!?)") for word in _CODE_OR_MENTION.findall(text))
    return [word.replace("\\ ", " ") for word in dict.fromkeys(words) if word][:_MOST_MENTIONS]


async def _mentioned(document: Document, project: Project) -> list[Document]:
    targets, folder = mentions_in(document.text), posixpath.dirname(document.name)

    def read_user_file(target: str) -> Document:
        path = Path(os.path.normpath(Path(folder, os.path.expanduser(target))))  # noqa: PTH111
        return read_document(path, READ_MAX_BYTES, secrets)

    if is_user_file(document):
        secrets = list(project.secrets())
        return await asyncio.to_thread(lambda: [read_user_file(target) for target in targets])
    names = [posixpath.join(folder, target) for target in targets if target[0] not in "/~"]
    return await project.executor.call(ReadDocuments(names, READ_MAX_BYTES)) if names else []
