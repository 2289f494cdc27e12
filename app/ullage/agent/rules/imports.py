"""Follows the `@path` words by which one file of rules takes in others."""

import asyncio
import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import is_own, read_document
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.workspace import Document, ReadDocuments

# Several times what projects have, and an end to a chain that has none.
MOST_IMPORTS = 50

# Of each file. Most, such as `@types/node`, name nothing.
_MOST_MENTIONS = 200

_CODE_OR_MENTION = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@((?:\\ |[^\s`*])+)", re.DOTALL)


async def with_imports(
    documents: list[Document], project: Project, known: Collection[str]
) -> list[Document]:
    """Each is followed by those that it imports. No file comes twice, nor one that is `known`.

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

    def own(target: str) -> Document:
        path = Path(os.path.normpath(Path(folder, os.path.expanduser(target))))  # noqa: PTH111
        return read_document(path, READ_MAX_BYTES, secrets)

    if is_own(document):
        secrets = list(project.secrets())
        return await asyncio.to_thread(lambda: [own(target) for target in targets])
    names = [posixpath.join(folder, target) for target in targets if target[0] not in "/~"]
    return await project.executor.call(ReadDocuments(names, READ_MAX_BYTES)) if names else []
