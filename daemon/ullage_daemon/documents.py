"""Files that the app reads for itself, such as a project's rules: their text, with no notes."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

from ullage_daemon import cuts, limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.workspace import (
    RULES_FILES,
    Document,
    ReadDocuments,
    ResolvedPath,
    document_text,
)
from ullage_daemon.tools.textfile import Encoding, open_regular, read_bounded
from ullage_daemon.workspace import Workspace


def read_documents(
    workspace: Workspace, secrets: ProjectSecrets, request: ReadDocuments
) -> list[Document]:
    workspace.require_root()
    root = workspace.root
    repository = workspace.repository()
    top = repository.top if repository else root
    folders = [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    folders = folders if request.inherited else [root]
    secrets.refresh(wait_s=0)
    max_bytes = cuts.cap(request.max_bytes, limits.READ_MAX_BYTES)
    listing = functools.cache(_listing)

    def document(path: Path) -> Document:
        name = Path(os.path.relpath(path, root)).as_posix()
        try:
            text = _text(workspace, name, top)
            data = (secrets.masker(file=path).text(text) if request.masked else text).encode()
        except (RefusedError, UnicodeError) as error:
            return Document(name, problem=str(error))
        except OSError as error:
            return Document(name, problem=f"{name} can't be read: {error.strerror}.")
        text, used = cuts.head(data, max_bytes)
        return Document(name, text, truncated=used < len(data))

    return [
        document(path)
        for folder in folders
        for pattern in request.names
        for path in _matches(folder, PurePosixPath(pattern).parts, listing)
    ]


def with_ruled_folders(workspace: Workspace, place: ResolvedPath) -> ResolvedPath:
    path = PurePosixPath(place.relative or ".")
    folders = [str(folder) for folder in (*reversed(path.parents), path)][1:]
    ruled = tuple(folder for folder in folders if _is_ruled(workspace.root / folder))
    return dataclasses.replace(place, ruled_folders=ruled)


def _is_ruled(folder: Path) -> bool:
    try:
        return _lists_rules(folder, folder.stat().st_mtime_ns)
    except OSError:
        return False


@functools.lru_cache(maxsize=1024)
def _lists_rules(folder: Path, _changed_at_ns: int) -> bool:
    """Remembered, since every call with a path asks, and a folder can be huge."""
    return not _listing(folder).keys().isdisjoint(map(str.lower, RULES_FILES))


def _listing(folder: Path) -> dict[str, list[str]]:
    """The names in it, by their lower case."""
    names: dict[str, list[str]] = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (names are enough, and far quicker)
            names.setdefault(name.lower(), []).append(name)
    return names


def _matches(
    path: Path, parts: Sequence[str], listing: Callable[[Path], dict[str, list[str]]]
) -> Iterator[Path]:
    if not parts:
        yield path
    elif parts[0] == "..":
        yield from _matches(path.parent, parts[1:], listing)
    else:
        names = listing(path)
        found = chain(*names.values()) if parts[0] == "*" else names.get(parts[0].lower(), [])
        for name in sorted(found):
            yield from _matches(path / name, parts[1:], listing)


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
