"""Files that the app reads for itself: the text of documents such as a project's rules, and the
digests that tell whether a program has changed since the user trusted it.
"""

import dataclasses
import functools
import hashlib
import os
from pathlib import Path, PurePosixPath

from ullage_daemon import limits, truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.file_finder import FileFinder
from ullage_daemon.protocol.workspace import (
    LOCAL_RULES_FILE,
    RULES_FILES,
    Document,
    ReadDocuments,
    ResolvedPath,
    document_text,
)
from ullage_daemon.tools.textfile import Encoding, open_regular, read_bounded
from ullage_daemon.workspace import Workspace

_PIECE_BYTES = 2**20


def read_documents(
    workspace: Workspace, secrets: ProjectSecrets, request: ReadDocuments
) -> list[Document]:
    workspace.require_root()
    root, top = workspace.root, workspace.checkout
    folders = [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    folders = folders if request.inherited else [root]
    secrets.refresh(wait_s=0)
    max_bytes = truncation.cap(request.max_bytes, limits.READ_MAX_BYTES)
    finder = FileFinder()

    def document(path: Path) -> Document:
        name = Path(os.path.relpath(path, root)).as_posix()
        try:
            text = _text(workspace, name, top)
            data = (secrets.masker(file=path).text(text) if request.masked else text).encode()
        except (RefusedError, UnicodeError) as error:
            return Document(name, problem=str(error))
        except OSError as error:
            return Document(name, problem=f"{name} can't be read: {error.strerror}.")
        text, used = truncation.head(data, max_bytes)
        return Document(name, text, truncated=used < len(data))

    return [
        document(path)
        for folder in folders
        for pattern in request.names
        for path in finder.find(folder, pattern)
    ]


def with_rules_folders(workspace: Workspace, place: ResolvedPath) -> ResolvedPath:
    path = PurePosixPath(place.relative or ".")
    folders = [str(folder) for folder in (*reversed(path.parents), path)][1:]
    ruled = tuple(folder for folder in folders if _has_rules_file(workspace.root / folder))
    return dataclasses.replace(place, ruled_folders=ruled)


def _has_rules_file(folder: Path) -> bool:
    try:
        return _lists_rules(folder, folder.stat().st_mtime_ns)
    except OSError:
        return False


@functools.lru_cache(maxsize=1024)
def _lists_rules(folder: Path, _changed_at_ns: int) -> bool:
    """Whether a folder has a rules file. It is cached, since every call with a path asks."""
    wanted = map(str.lower, (*RULES_FILES, LOCAL_RULES_FILE))
    return not FileFinder().names(folder).keys().isdisjoint(wanted)


def _text(workspace: Workspace, name: str, within: Path) -> str:
    path = workspace.resolve(f"./{name}")
    # A cloned project can link this name to any file of the user's.
    if not path.is_relative_to(within) or workspace.holds_secrets(f"./{name}"):
        raise RefusedError(f"{name} is a link out of the project, or to a file of secrets.")
    if path.is_dir():
        raise RefusedError(f"{name} is a folder.")
    with open_regular(path, name) as file:
        data, _ = read_bounded(file)
    encoding = Encoding.of(data)
    if encoding is None:
        raise RefusedError(f"{name} is not text: it may hold a NUL character. Save it as UTF-8.")
    return document_text(name, data[len(encoding.mark) :], encoding.name)


def file_digest(workspace: Workspace, name: str) -> str:
    try:
        path = workspace.resolve(name)
        status = path.stat()
        if not path.is_relative_to(workspace.checkout):
            return str(path)  # It is not the project's to change, nor to have read.
        # Every turn asks, so large files are cached. A program can reset an mtime, but not a ctime.
        is_large = status.st_size > _PIECE_BYTES
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _cached_digest(path, stamp) if is_large else _digest(path)
    except (OSError, ValueError, RefusedError):
        return ""


@functools.lru_cache(maxsize=64)
def _cached_digest(path: Path, _stamp: tuple[int, ...]) -> str:
    return _digest(path)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with open_regular(path, path.name) as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
    return digest.hexdigest()
