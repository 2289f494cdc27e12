"""Finds what the user and the project have written for agents, as a turn begins.

Each agent keeps its files in a folder of its own, such as `.claude`, both in the user's home and in
a project. Ullage's own folder in the home is the one that holds config.toml.
"""

import asyncio
import codecs
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ullage.agent.project import Project
from ullage.mcp.limits import PROJECT_FILE
from ullage.settings.agent_folders import HOOK_FILES, user_folders
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.file_finder import FileFinder
from ullage_daemon.protocol.secrets import secret_variables
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.protocol.workspace import (
    LOCAL_RULES_FILE,
    RULES_FILES,
    SKILL_FILE,
    Document,
    ReadDocuments,
    document_text,
)

if TYPE_CHECKING:
    from ullage.agent.hooks.project_hooks import ProjectHooks

FOLDER_RULES = (*RULES_FILES, LOCAL_RULES_FILE)

# The files are read at each turn, and seldom change.
_CACHED_FILES = 1_024
_SKILLS = f"skills/*/{SKILL_FILE}"
# Each agent's folder, and the patterns of the files in it. Hooks' files are in `HOOK_FILES`.
_PATTERNS = {
    ".ullage": (_SKILLS, "commands/**/*.md", "agents/**/*.md"),
    ".agents": (_SKILLS,),
    ".claude": ("CLAUDE.md", "rules/**/*.md", _SKILLS, "commands/**/*.md", "agents/**/*.md"),
    ".codex": ("agents/**/*.toml",),
    ".grok": ("agents/*.md",),
}
_IN_PROJECT = [
    *RULES_FILES,
    *(
        f"{folder}/{pattern}"
        for table in (_PATTERNS, HOOK_FILES)
        for folder, patterns in table.items()
        for pattern in patterns
    ),
    LOCAL_RULES_FILE,
    PROJECT_FILE,
]


class FoundFile(NamedTuple):
    document: Document
    inner_name: str
    """Its path from the folder for its kind, such as `git/push.md` in `.claude/commands`."""


class InstructionFiles(NamedTuple):
    """Of two skills, commands or agents, the one nearer to the workspace comes first."""

    rules: list[FoundFile]
    """The user's rules come first, and then the repository's from its top down."""
    skills: list[Document]
    commands: list[FoundFile]
    agents: list[FoundFile]
    has_mcp_file: bool
    may_have_hooks: bool


async def find_instruction_files(project: Project) -> InstructionFiles:
    documents, own = await asyncio.gather(
        project.executor.call(ReadDocuments(_IN_PROJECT, READ_MAX_BYTES, inherited=True)),
        asyncio.to_thread(_read_user_files, project.home.config_dir, list(project.secrets())),
    )
    inner = [(document, _in_agent_folder(document.name)) for document in documents]
    nearest_first = [*sorted(inner, key=lambda each: each[0].name.count("../")), *own]

    def of_kind(kind: str, files: list[tuple[Document, str]]) -> list[FoundFile]:
        return [
            FoundFile(document, name.partition("/")[2])
            for document, name in files
            if _kind_of(name) == kind
        ]

    hook_files = (file.document for file in of_kind("hooks", nearest_first))
    return InstructionFiles(
        of_kind("rules", own + inner),
        [file.document for file in of_kind("skills", nearest_first)],
        _without_copies(of_kind("commands", nearest_first)),
        _without_copies(of_kind("agents", nearest_first)),
        has_mcp_file=bool(of_kind("mcp", inner)),
        may_have_hooks=any("hooks" in d.text or d.problem or d.truncated for d in hook_files),
    )


async def find_hooks(project: Project) -> "ProjectHooks | None":
    """Return the hooks as their files are now, or None if there have never been any."""
    found = await find_instruction_files(project)
    return await project.load_hooks(may_have_any=found.may_have_hooks)


def _without_copies(files: list[FoundFile]) -> list[FoundFile]:
    """People copy their own files into projects, and a copy is no clash of names."""
    firsts: dict[tuple[str, str], FoundFile] = {}
    for file in files:
        firsts.setdefault((file.inner_name, file.document.text), file)
    return list(firsts.values())


def _in_agent_folder(name: str) -> str:
    """Take the way to an agent's folder, and that folder, off a project's file's name."""
    parts = [part for part in name.split("/") if part != ".."]
    return "/".join(parts[1:] or parts)


def _kind_of(name: str) -> str:
    first, is_in_folder, _ = name.lower().partition("/")
    if is_in_folder:
        return first
    return "mcp" if first == PROJECT_FILE else "rules" if first.endswith(".md") else "hooks"


def _read_user_files(config_dir: Path, secrets: list[str]) -> list[tuple[Document, str]]:
    finder, found = FileFinder(), []
    for name, folder in user_folders(config_dir, os.environ).items():
        own_rules = RULES_FILES if folder == config_dir else ()
        for pattern in (*own_rules, *_PATTERNS[name], *HOOK_FILES.get(name, ())):
            for path in finder.find(folder, pattern):
                document = read_document(path, READ_MAX_BYTES, secrets)
                found.append((document, path.relative_to(folder).as_posix()))
    return found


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
    return Document(name, _masked(text, frozenset(secrets)), truncated=len(data) > max_bytes)


@lru_cache(_CACHED_FILES)
def _masked(text: str, keys: frozenset[str]) -> str:
    """Mask one of the user's own files here, since a daemon may be on another machine."""
    from ullage_daemon.protocol.secret_shapes import ShapeMasker

    return ShapeMasker([*keys, *secret_variables(os.environ, ()).values()]).text(text)
