"""Chooses the files of rules that the model is sent, and follows their `@path` imports."""

import asyncio
import os
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ullage.agent.default_instructions import least_instructions
from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import (
    FOLDER_RULES,
    FoundFile,
    is_user_file,
    read_document,
)
from ullage.agent.state import ConversationState
from ullage.context.rules_text import rules_text
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import filtered_rules_note, folder_rules_note, rules_elsewhere_note
from ullage.domain.events import Event, Notice
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.workspace import RULES_FILES, Document, ReadDocuments, ResolvedPath

if TYPE_CHECKING:
    from ullage.agent.rules.path_filters import FilteredRules

_TOPIC = "rules:"
# This is several times what projects import, and it ends an endless chain.
MOST_IMPORTS = 50
# This many `@` words of each file are tried. Most, such as `@types/node`, name no file.
_MOST_MENTIONS = 200
_POINTER_CHARS = 200
_CODE_OR_MENTION = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@((?:\\ |[^\s`*])+)", re.DOTALL)


class Rules:
    """The rules that are always sent, and those that are added once work reaches their paths.

    The latter are kept by scope: the name of a folder, or of a file of rules with a path filter.
    """

    def __init__(self, state: ConversationState, project: Project) -> None:
        self._state, self._project = state, project
        self._always: list[Document] = []
        self._filtered: dict[str, FilteredRules] = {}
        self._to_read: dict[str, None] = {}
        self._read: set[str] = set()
        self._reported: set[Notice] = set()

    async def begin_turn(self, found: list[FoundFile]) -> list[Notice]:
        self._read.clear()
        self._want(self._joined())  # They may have been edited since.
        documents = [file.document for file in found]
        self._filtered, notices = {}, list[Notice]()
        if any(file.inner_name for file in found):
            from ullage.agent.rules.path_filters import split_by_filter

            root = (await self._project.connect()).root
            documents, self._filtered, notices = split_by_filter(found, root)
        self._always, unused = await self._chosen(documents, ())
        return notices + unused

    def always(self, room: WindowBudget) -> tuple[str, list[Notice]]:
        return rules_text(self._always, room, least_instructions(room))

    def visit(self, place: ResolvedPath) -> None:
        self._want(place.ruled_folders)
        if path := place.relative:
            self._want(name for name, rules in self._filtered.items() if rules.apply_to(path))

    async def join(self, room: WindowBudget) -> None:
        """Store the rules of the paths that have been visited, unless the model has them."""
        for scope in list(self._to_read):
            await self._join(scope, room)

    def _want(self, scopes: Iterable[str]) -> None:
        self._to_read |= {scope: None for scope in scopes if scope not in self._read}

    async def _join(self, scope: str, room: WindowBudget) -> None:
        if filtered := self._filtered.get(scope):
            found = [filtered.document]
        else:
            request = ReadDocuments([f"{scope}/{name}" for name in FOLDER_RULES], READ_MAX_BYTES)
            found = await self._project.executor.call(request)
        documents, notices = await self._chosen(found, [each.name for each in self._always])
        del self._to_read[scope]
        self._read.add(scope)

        joined, topic = self._joined(), _TOPIC + scope
        earlier = joined.pop(scope, None)
        text, cuts = rules_text(documents, room, least_instructions(room))
        if filtered or scope.lower().endswith(".md"):
            note = filtered_rules_note(scope, filtered.globs if filtered else (), text, topic)
        else:
            note = folder_rules_note(scope, text, topic)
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
        """Choose the files that have any text, and what they import. No text is sent twice."""
        firsts: dict[str, Document] = {}
        problems, passed_over = [], []
        for document in found:
            first = firsts.get(slot := _slot_of(document))
            if document.problem and not first:
                problems.append(f"{document.problem} Its rules are not used.")
            elif first and _says_more(document, first):
                passed_over.append((document.name, first.name))
            elif not first and document.text.strip():
                firsts[slot] = document
        texts = {each.text.strip(): each for each in reversed(firsts.values())}
        chosen = [each for each in firsts.values() if texts[each.text.strip()] is each]
        if any("@" in document.text for document in chosen):
            chosen = await with_imports(chosen, self._project, known)
        problems += (
            f"{name} is not used, because {first} comes first. To use both, write "
            f"@{posixpath.basename(name)} in that."
            for name, first in passed_over
            if all(name != each.name for each in chosen)
        )
        return chosen, [Notice(kind="rules", message=problem) for problem in problems]


def _slot_of(document: Document) -> str:
    """A folder's `RULES_FILES` share one slot, which the first of them takes."""
    folder, name = posixpath.split(document.name)
    return f"{folder}/" if name.lower() in map(str.lower, RULES_FILES) else document.name


def _says_more(document: Document, first: Document) -> bool:
    """Whether a file is neither a copy of the first, nor a line that only points to it."""
    text = document.text.strip()
    is_pointer = len(text) < _POINTER_CHARS and posixpath.basename(first.name) in text
    return bool(text) and text != first.text.strip() and not is_pointer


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
