"""`read_file`: a page of a text, a document or a folder's listing, or a binary file's kind."""

import base64
import io
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ullage_daemon import limits, truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.seen_files import SeenFile
from ullage_daemon.protocol.tools import (
    MediaFile,
    PageRequest,
    ReadBytes,
    ReadFile,
    ToolOutput,
)
from ullage_daemon.tools import textfile
from ullage_daemon.tools.lookalikes import refuse_lookalike
from ullage_daemon.tools.textfile import NOTEBOOK_SUFFIX, Encoding, digest
from ullage_daemon.workspace import Workspace

_MEDIA = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a.*\0", re.DOTALL),
    "image/webp": re.compile(rb"RIFF....WEBPVP8", re.DOTALL),
    "image/bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "image/tiff": re.compile(rb"II\*\0|MM\0\*"),
    "application/pdf": re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-\d"),
}
_WORD_SUFFIXES = (".docx", ".docm", ".dotx")
_CHUNK_BYTES = 2**18
# The app parses each answer on the window's thread, and this much takes it a few milliseconds.
_PIECE_BYTES = 2**20
_NOTE_BYTES = 100
_MOST_NAMED_FILES = 20
_NOT_UTF8 = "\n[Not valid UTF-8: other bytes show as \ufffd]"


def read_file(workspace: Workspace, request: ReadFile) -> ToolOutput:
    path = workspace.resolve(request.path)
    if path.is_dir():
        return text_page(_listing(workspace, path) or "[Empty folder]", request)
    refuse_lookalike(workspace, path)
    _refuse_missing(workspace, path, request.path)
    with textfile.open_regular(path, request.path) as file:
        status = os.fstat(file.fileno())
        start = file.read(textfile.SNIFF_BYTES) or b""
        for media_type, signature in _MEDIA.items():
            if signature.match(start):
                return _media(request.path, media_type, start, file, status)
        encoding, suffix = Encoding.of(start), path.suffix.lower()
        if encoding is None and suffix not in _WORD_SUFFIXES:
            return ToolOutput(f"Binary file: {_media_type(path)}, {status.st_size:,} bytes.")
        is_document = encoding is None or suffix == NOTEBOOK_SUFFIX
        most = limits.DOCUMENT_MAX_BYTES if is_document else limits.CHANGE_MAX_BYTES
        rest, is_complete = textfile.read_bounded(file, most - len(start))
        if encoding and not is_complete and not is_document:
            if encoding.name != "utf-8":
                raise RefusedError(f"{request.path} is large and {encoding.name}: use iconv.")
            file.seek(len(encoding.mark))
            return _page(file, request, "")[0]
    if not is_complete:
        raise _too_large(request.path)
    if encoding is None:
        from ullage_daemon.tools import docx  # Few runs need zipfile and the XML parser.

        return text_page(docx.as_text(request.path, start + rest) or "[No text]", request)
    return _file_page(path, start + rest, encoding, request)


def read_bytes(workspace: Workspace, request: ReadBytes) -> str:
    with textfile.open_regular(workspace.resolve(request.path), request.path) as file:
        file.seek(request.offset)
        return base64.b64encode(file.read(_PIECE_BYTES)).decode()


def _refuse_missing(workspace: Workspace, path: Path, name: str) -> None:
    """A guessed name is often near the right one, so a small folder's files are named with it."""
    if os.path.lexists(path) or not path.parent.is_relative_to(workspace.root):
        return
    with suppress(OSError):
        names = _listing(workspace, path.parent).splitlines()
        if 0 < len(names) <= _MOST_NAMED_FILES:
            raise RefusedError(f"{name} does not exist. Its folder has: {', '.join(names)}")


def _listing(workspace: Workspace, folder: Path) -> str:
    hides_private = not workspace.is_private(folder)
    with os.scandir(folder) as entries:
        names = [
            truncation.as_text(os.fsencode(entry.name)) + "/" * os.path.isdir(entry)  # noqa: PTH112
            for entry in entries
            if not (hides_private and workspace.is_private(Path(entry)))
        ]
    return "".join(f"{name}\n" for name in sorted(names, key=str.casefold))


def _media(
    name: str, media_type: str, start: bytes, file: BinaryIO, status: os.stat_result
) -> ToolOutput:
    """Describe a media file. A small image comes with the answer, and the app fetches others."""
    if status.st_size > limits.DOCUMENT_MAX_BYTES:
        raise _too_large(name)
    version = f"{status.st_dev} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
    output = ToolOutput(
        f"Binary file: {media_type}, {status.st_size:,} bytes.",
        media=MediaFile(media_type, status.st_size, version),
    )
    if not media_type.startswith("image/") or status.st_size > _PIECE_BYTES:
        return output
    encoded = base64.b64encode(start + file.read(_PIECE_BYTES)).decode()
    return replace(output, image_type=media_type, image_base64=encoded)


def _too_large(name: str) -> RefusedError:
    return RefusedError(
        f"{name} is over {limits.DOCUMENT_MAX_BYTES:,} bytes, the most for a file of its kind. "
        "Make a smaller copy with a command."
    )


def _media_type(path: Path) -> str:
    import mimetypes  # It reads the system's tables, which few runs need.

    return mimetypes.guess_type(path.name)[0] or "application/octet-stream"


def _file_page(path: Path, data: bytes, encoding: Encoding, request: PageRequest) -> ToolOutput:
    """A page of a file that could be written, with the record of which part of it this shows."""
    text = data[len(encoding.mark) :]
    if encoding.name != "utf-8":
        text = text.decode(encoding.name, "replace").encode()
    if path.suffix.lower() == NOTEBOOK_SUFFIX:
        from ullage_daemon.tools import notebook  # It loads all that an edit needs.

        text = (notebook.as_text(truncation.as_text(text)) or "").encode(errors="replace") or text
    output, shown = _page(io.BytesIO(text), request, _of_total(text))
    unread = tuple(
        part for part in ((0, shown.start), (shown.stop, len(text))) if part[0] < part[1]
    )
    seen = SeenFile(str(path), digest(data), unread)
    return replace(output, digest=seen.digest, seen=(seen,))


def text_page(text: str, request: PageRequest) -> ToolOutput:
    data = text.encode(errors="replace")
    return _page(io.BytesIO(data), request, _of_total(data))[0]


def _of_total(text: bytes) -> str:
    lines = text.count(b"\n") + (not text.endswith(b"\n"))
    return f" of {lines}"


def _page(file: BinaryIO, request: PageRequest, of_total: str) -> tuple[ToolOutput, range]:
    """The page, and which of the file's bytes it shows."""
    if request.byte < 0 or request.offset < 0 or (request.limit is not None and request.limit < 1):
        raise RefusedError("offset and limit count lines from 1, and byte counts from 0.")
    first = max(request.offset, 1)
    max_bytes = truncation.cap(request.max_bytes, limits.READ_MAX_BYTES)
    _seek_line(file, first)
    _seek_in_line(file, request.byte, first)
    start, is_at_top = file.tell(), first == 1 and not request.byte
    ahead = file.read(max_bytes + 1)
    if not ahead:
        if not is_at_top:
            raise RefusedError(f"There is nothing at line {first}{of_total}: the file ends sooner.")
        return ToolOutput("[Empty file]"), range(0)

    wanted = ahead[: _after_lines(ahead, request.limit)] if request.limit else ahead
    text, used = truncation.head(wanted, max_bytes)
    warning = _NOT_UTF8 if text.encode() != wanted[:used] else ""
    if not is_at_top or used < len(ahead) or warning:
        text, used = truncation.head(wanted, max_bytes - _NOTE_BYTES - len(warning.encode()))
    text, shown = text + warning, range(start, start + used)
    if is_at_top and used == len(ahead):
        return ToolOutput(text), shown

    is_cut = used < len(wanted)
    lines = wanted.count(b"\n", 0, used) + (not is_cut and not wanted.endswith(b"\n"))
    if not lines:
        note = f"truncated: true. Part of line {first}. Next: offset={first}, "
        note += f"byte={request.byte + used}"
    elif is_cut:
        note = f"truncated: true. Lines {first}-{first + lines - 1}{of_total}. "
        note += f"Next: offset={first + lines}"
    else:
        note = f"Lines {first}-{first + lines - 1}{of_total}"
    return ToolOutput(f"{text}\n[{note}]", truncated=is_cut), shown


def _after_lines(data: bytes, lines: int) -> int:
    """Where that many lines end, or the end of `data`."""
    parts = data.split(b"\n", min(lines, len(data)))
    return len(data) - len(parts[-1]) if len(parts) > lines else len(data)


def _seek_line(file: BinaryIO, line: int) -> None:
    to_skip = line - 1
    while to_skip and (chunk := file.read(_CHUNK_BYTES)):
        found = chunk.count(b"\n")
        if found >= to_skip:
            file.seek(_after_lines(chunk, to_skip) - len(chunk), os.SEEK_CUR)
            return
        to_skip -= found


def _seek_in_line(file: BinaryIO, byte: int, line: int) -> None:
    while byte:
        chunk = file.readline(min(byte, _CHUNK_BYTES))
        if not chunk or chunk.endswith(b"\n"):
            raise RefusedError(f"Line {line} ends before that byte. Leave byte out to read it all.")
        byte -= len(chunk)
