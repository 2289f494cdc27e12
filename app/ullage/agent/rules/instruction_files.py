"""Finds the user's and the project's rules, skills and MCP file, as a turn begins."""

import asyncio
import codecs
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ullage.agent.project import Project
from ullage.mcp.limits import PROJECT_FILE
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.secrets import Masker
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.protocol.workspace import (
    RULES_FILES,
    SKILL_FILE,
    Document,
    ReadDocuments,
    document_text,
)

_SKILL_FOLDERS = (".agents/skills", ".claude/skills")


class InstructionFiles(NamedTuple):
    rules: list[Document]
    """The user's rules come first, and then the repository's from its top down."""
    skills: list[Document]
    """The skills nearest to the workspace come first, and the user's last."""
    has_mcp_file: bool


async def find_instruction_files(project: Project) -> InstructionFiles:
    names = [*RULES_FILES, PROJECT_FILE, *(f"{root}/*/{SKILL_FILE}" for root in _SKILL_FOLDERS)]
    documents, (own_rules, own_skills) = await asyncio.gather(
        project.executor.call(ReadDocuments(names, READ_MAX_BYTES, inherited=True)),
        asyncio.to_thread(_read_user_files, project.home.config_dir, list(project.secrets())),
    )

    def named(*wanted: str) -> list[Document]:
        lowered = [name.lower() for name in wanted]
        return [d for d in documents if posixpath.basename(d.name).lower() in lowered]

    skills = sorted(named(SKILL_FILE), key=lambda document: document.name.count("../"))
    return InstructionFiles(
        own_rules + named(*RULES_FILES), skills + own_skills, bool(named(PROJECT_FILE))
    )


def _read_user_files(config_dir: Path, secrets: list[str]) -> list[list[Document]]:
    roots = [config_dir / "skills", *(Path.home() / root for root in _SKILL_FOLDERS)]
    folders = (folder for root in roots for folder in files_named(root))
    skills = [path for folder in folders for path in files_named(folder, SKILL_FILE)]
    return [
        [read_document(path, READ_MAX_BYTES, secrets) for path in paths]
        for paths in (files_named(config_dir, *RULES_FILES), skills)
    ]


def files_named(folder: Path, *names: str) -> list[Path]:
    """Find the named files in order, ignoring case. With no names, list the whole folder."""
    try:
        listed = sorted(folder.iterdir())
    except OSError:
        return []
    named = [path for name in names for path in listed if path.name.lower() == name.lower()]
    return named if names else listed


def is_user_file(document: Document) -> bool:
    """Whether a file is the user's own. Those have absolute names, unlike a project's."""
    return Path(document.name).is_absolute()


def read_document(path: Path, max_bytes: int, secrets: Iterable[str]) -> Document:
    name = path.as_posix()
    try:
        if not path.is_file():
            return Document(name, problem=f"{name} is not a file.")
        if has_secret_name(path) or has_secret_name(path.resolve()):
            return Document(name, problem=f"{name} is of a kind that usually holds secrets.")
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = document_text(name, data[:max_bytes], "utf-16" if is_wide else "utf-8-sig")
    except UnicodeError as error:
        return Document(name, problem=str(error))
    except OSError as error:
        return Document(name, problem=f"{name} can't be read: {error.strerror}.")
    if "\0" in text:
        return Document(name, problem=f"{name} is not text: it holds a NUL. Save it as UTF-8.")
    text = Masker(secrets).text(text)
    return Document(name, text, truncated=len(data) > max_bytes)
