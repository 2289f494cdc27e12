"""Requests about the workspace itself."""

import codecs

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record

RULES_FILES = ("AGENTS.md", "CLAUDE.md")
"""A folder's rules come from the first of these files that has any text."""

LOCAL_RULES_FILE = "CLAUDE.local.md"
"""One person's rules for a folder, which come after the others."""

SKILL_FILE = "SKILL.md"


@record
class InitializeResult:
    """The daemon's half of the handshake: where it runs and what it can do there."""

    root: str
    home: str
    platform: str
    shell: str
    has_ripgrep: bool
    no_sandbox_reason: str | None
    """Why commands can't be sandboxed on that machine, and what to do; None when they can."""
    holds_home: bool = False
    """The project is the user's home or a folder above it, so nothing is outside the project."""
    folder_id: str = ""
    """This stays the same when the project's folder is renamed. It is empty if there is none."""


@record
class ResolvedPath:
    """Where a path really leads, with `~`, `..` and every link resolved. It need not exist."""

    path: str
    relative: str | None
    """From the workspace's root, with forward slashes; None when it lies outside."""
    holds_secrets: bool
    """A credential store, or a file of a kind that usually holds keys, such as `.env`."""
    runs_later: bool
    """Its content runs outside the sandbox some day, as `.git/hooks` and `.git/config` do."""
    is_scratch: bool = False
    """In the sandbox's own temporary folder, which holds nothing of the user's."""
    ruled_folders: tuple[str, ...] = ()
    """The folders between the workspace's root and this path that have a rules file."""


@record
class Resolve(Request[ResolvedPath]):
    method = "resolve"
    path: str


@record
class FindSecretFiles(Request[list[str]]):
    """List the files that match these shell patterns and that usually hold secrets."""

    method = "find_secret_files"
    patterns: list[str]


@record
class Document:
    name: str
    """From the workspace's root, with forward slashes."""
    text: str = ""
    truncated: bool = False
    problem: str | None = None
    """Why it could not be read, as a sentence that names it."""


@record
class ReadDocuments(Request[list[Document]]):
    """The files at these relative paths, which are `FileFinder`'s patterns, in this order.

    None is read that lies outside the repository, or that usually holds secrets.

    It is for start-up, so it doesn't wait for the shell profile, whose secrets may go unmasked.
    """

    method = "read_documents"
    names: list[str]
    max_bytes: int
    masked: bool = True
    """Masking is off only for documents that the app acts on and never sends to a model."""
    inherited: bool = False
    """First look in each folder above the workspace, from its repository's top down."""


@record
class DigestFiles(Request[list[str]]):
    """Return a digest of each file's content, or the real path of one outside the repository.

    Empty where there is no file.
    """

    method = "digest_files"
    paths: list[str]


@record
class Checkout:
    branch: str | None
    is_dirty: bool


@record
class ReadCheckout(Request[Checkout | None]):
    """Answers with None where there is no repository, or git can't read it."""

    method = "read_checkout"


@record
class AdoptChanges(Request[None]):
    """The project has been moved here from another folder, whose undo store becomes its own."""

    method = "adopt_changes"
    old_root: str


@record
class PrepareUndo(Request[None]):
    """Start the first snapshot in the background, so that the first command need not wait."""

    method = "prepare_undo"


def document_text(name: str, data: bytes, encoding: str) -> str:
    """Raise `UnicodeError` for another encoding. The data may end in the middle of a character."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        raise UnicodeError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
