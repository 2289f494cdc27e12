"""Lists folders and reads files for the Files pane, in pieces that the window can draw at once."""

import bisect
import functools
import io
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.mentions import FileList
from ullage_daemon.protocol.browsing import (
    FilePart,
    FindPart,
    FolderListing,
    ListFolder,
    LocateFile,
    ViewFile,
)
from ullage_daemon.protocol.mentions import FindFiles
from ullage_daemon.server import Handlers, RequestContext
from ullage_daemon.tools import textfile
from ullage_daemon.workspace import Workspace

# A part ends at the first line end after either limit. Nearly every source file is one part.
_PART_CHARS, _PART_LINES = 400_000, 10_000
_PIECE_CHARS = 8192
_CANDIDATES = 200


class _PartIndex(NamedTuple):
    positions: list[int]
    first_lines: list[int]
    total_lines: int


def browsing_routes(workspace: Workspace, files: FileList) -> Handlers:
    def route(
        work: Callable[[Path, Any, threading.Event], object],
    ) -> Callable[[Any, RequestContext], object]:
        def answer(request: Any, call: RequestContext) -> object:
            try:
                return work(workspace.resolve(request.path), request, call.cancelled)
            except OSError as error:
                reason = error.strerror or error
                raise RefusedError(f"{request.path} can't be opened: {reason}.") from error

        return answer

    return {
        ListFolder: route(lambda path, request, _: _list_folder(path, request)),
        ViewFile: route(lambda path, request, _: _view_file(path, request)),
        FindPart: route(_find_part),
        LocateFile: lambda request, _: _locate(workspace, files, request),
    }


def _version(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _list_folder(folder: Path, request: ListFolder) -> FolderListing | None:
    if (version := _version(folder.stat())) == request.known_version:
        return None
    with os.scandir(folder) as entries:
        names = [each.name + "/" * _is_folder(each) for each in entries if each.name != ".git"]
    names.sort(key=lambda name: (not name.endswith("/"), name.casefold(), name))
    return FolderListing(names[: request.limit], len(names), version)


def _is_folder(entry: "os.DirEntry[str]") -> bool:
    try:
        return entry.is_dir()
    except OSError:  # It is a link that leads in a circle, or into a folder that is closed.
        return False


def _view_file(path: Path, request: ViewFile) -> FilePart | None:
    status = path.stat()
    if (version := _version(status)) == request.known_version:
        return None
    if (text := _open_text(path, request.path)) is None:
        return FilePart(kind="binary", size_bytes=status.st_size, version=version)
    with text:
        if status.st_size > limits.VIEW_MAX_BYTES:
            raise RefusedError(
                f"{request.path} is over {limits.VIEW_MAX_BYTES // 2**20} MB, which is more than "
                "the viewer opens. Read it with less in the terminal."
            )
        parts = _index(path, version)
        index = min(request.index, len(parts.positions) - 1)
        if request.line:
            index = _part_with(parts.first_lines, request.line)
        text.seek(parts.positions[index])
        return FilePart(
            kind="text",
            size_bytes=status.st_size,
            version=version,
            text=_read_part(text),
            first_line=parts.first_lines[index],
            total_lines=parts.total_lines,
            index=index,
            total_parts=len(parts.positions),
        )


def _part_with(first_lines: list[int], line: int) -> int:
    """A line that is longer than a part is in several, and this gives the first to begin in it."""
    index = bisect.bisect_left(first_lines, line)
    return index if first_lines[index : index + 1] == [line] else max(index - 1, 0)


def _find_part(path: Path, request: FindPart, cancelled: threading.Event) -> int | None:
    if (text := _open_text(path, request.path)) is None:
        return None
    with text:
        positions = _index(path, _version(path.stat())).positions
        for distance in range(1, len(positions) + 1):
            if cancelled.is_set():
                break
            index = (request.index + (-distance if request.backwards else distance)) % len(
                positions
            )
            text.seek(positions[index])
            if request.text.lower() in _read_part(text).lower():
                return index
    return None


def _open_text(path: Path, name: str) -> io.TextIOWrapper | None:
    """Open a file at the start of its text, or return None if it is binary."""
    file = textfile.open_regular(path, name)
    if (encoding := textfile.Encoding.of(file.read(textfile.SNIFF_BYTES) or b"")) is None:
        file.close()
        return None
    file.seek(len(encoding.mark))
    return io.TextIOWrapper(file, encoding.name, errors="replace")


@functools.lru_cache(maxsize=8)
def _index(path: Path, _version: str) -> _PartIndex:
    if (text := _open_text(path, path.name)) is None:
        raise RefusedError(f"{path.name} changed while it was being read. Open it again.")
    with text:
        positions, first_lines, line, ending = [text.tell()], [1], 1, "\n"
        while part := _read_part(text):
            line, ending = line + part.count("\n"), part[-1]
            positions.append(text.tell())
            first_lines.append(line)
    count = max(len(positions) - 1, 1)
    return _PartIndex(positions[:count], first_lines[:count], line - (ending == "\n"))


def _read_part(text: io.TextIOWrapper) -> str:
    pieces, chars, lines = [], 0, 0
    while chars < _PART_CHARS and lines < _PART_LINES and (piece := text.read(_PIECE_CHARS)):
        pieces.append(piece)
        chars, lines = chars + len(piece), lines + piece.count("\n")
    return "".join(pieces) + text.readline(_PART_CHARS)


def _locate(workspace: Workspace, files: FileList, request: LocateFile) -> list[str]:
    """Models often name a file by the end of its path, or by its path from another folder."""
    if os.path.exists(path := workspace.resolve(request.name)):  # noqa: PTH110 - Path's may raise
        return [workspace.name(path).replace(os.sep, "/") + "/" * path.is_dir()]
    ending = "/" + request.name.replace("\\", "/").removeprefix("./")
    for each in map(Path, request.recent):
        if each.as_posix().endswith(ending) and each.is_file():
            return [workspace.name(each).replace(os.sep, "/")]
    files.refresh()
    return [name for name in files.find(FindFiles(ending, _CANDIDATES)) if name.endswith(ending)]
