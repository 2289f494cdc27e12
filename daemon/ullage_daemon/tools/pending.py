"""Changes to files that are worked out in memory first, and then written all or none."""

import contextlib
import errno
import os
import re
import stat
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.atomic import replace_file
from ullage_daemon.errors import MASK_REFUSAL, RefusedError, explain
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.seen_files import SeenFile
from ullage_daemon.protocol.tools import ChangeRequest, ToolOutput
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools import diff, notebook
from ullage_daemon.tools.locate import with_lf
from ullage_daemon.tools.textfile import Encoding, digest, open_regular, read_bounded
from ullage_daemon.workspace import Workspace

# The lines that the tools add to what they show.
_NOTICE = re.compile(
    r"\[(?:truncated: true\. [^\]\n]{1,200}|Lines \d+-\d+(?: of \d+)?"
    r"|Not valid UTF-8: [^\]\n]{1,50}|Empty file)\](?=[ \r]*$)|^\[exit \d+\](?=\s*\Z)",
    re.MULTILINE,
)
_UNDECODED = re.compile("[\ud800-\udfff]")
_TOO_LARGE = f"over {limits.CHANGE_MAX_BYTES:,} bytes, the most for a change. Use a command."

# Parallel edits to one file must each see the other's result.
_changing = threading.Lock()


class PartlyWrittenError(RefusedError):
    """The one failure after which the files are not as they were."""


@dataclass(eq=False)
class PendingFile:
    """A file before and after a change. Its content is None where there is no file."""

    path: Path
    name: str
    before: bytes | None
    after: bytes | None
    mode: int | None
    seen: SeenFile | None
    """What the model had seen of it."""
    is_known: bool
    """Whether the model knows all of `after`."""
    moved_from: "PendingFile | None" = None

    def missing(self) -> RefusedError:
        return RefusedError(explain(OSError(errno.ENOENT, ""), self.name))

    def text(self) -> str:
        if self.after is None:
            raise self.missing()
        encoding = self._encoding()
        try:
            return encoding.decode(self.after)
        except UnicodeDecodeError:
            raise RefusedError(
                f"{self.name} is damaged {encoding.name}. Mend it with iconv."
            ) from None

    def set_text(self, text: str, given: str) -> None:
        """Check and set the file's new text. `given` is the part of it that the model wrote."""
        old, encoding = "" if self.after is None else self.text(), self._encoding()
        if _UNDECODED.search(given):
            raise RefusedError("The text holds half of a surrogate pair, which no file can.")
        if not given.isascii() and _UNDECODED.search(old):
            raise RefusedError(
                f"{self.name} is not UTF-8, so only ASCII can be added without damage. "
                "Use edit_file with ASCII text, or convert the file with iconv."
            )
        if text.count(MASK) > old.count(MASK):
            raise RefusedError(MASK_REFUSAL)
        if notices := Counter(_NOTICE.findall(text)) - Counter(_NOTICE.findall(old)):
            raise RefusedError(
                f"Nothing was written: {next(iter(notices))} is a note from a tool, and not part "
                "of the file. To change part of a file, use edit_file."
            )
        if notebook.would_be_corrupted(self.name, old, text):
            raise RefusedError(
                f"{self.name} would not be a notebook, which is JSON with a list of cells. To "
                "change a cell, use edit_file with that cell's text."
            )
        self.after = encoding.encode(text.removeprefix("\ufeff") if encoding.mark else text)
        if len(self.after) > limits.CHANGE_MAX_BYTES:
            raise RefusedError(f"{self.name} would be {_TOO_LARGE}")

    def loses_text(self) -> bool:
        """Whether `after` in place of `before` would take away more than line ends."""
        old, new = (with_lf(_shown(each) or "") for each in (self.before, self.after))
        return bool(old.strip()) and (old != new or Encoding.of(self.before or b"") is None)

    def _encoding(self) -> Encoding:
        if (encoding := Encoding.of(self.after or b"")) is None:
            raise RefusedError(f"{self.name} is a binary file. Change it with a command.")
        return encoding


OnWritten = Callable[[list[PendingFile]], None]


class PendingChange:
    """All the files that one request changes."""

    def __init__(self, workspace: Workspace, request: ChangeRequest, on_written: OnWritten) -> None:
        self._workspace = workspace
        self._request = request
        self._on_written = on_written
        self._files: dict[Path, PendingFile] = {}

    def file(self, path: Path) -> PendingFile:
        """The file as the request has left it so far."""
        if path not in self._files:
            name = self._workspace.name(path)
            data, mode = _load(path, name)
            seen = next((s for s in self._request.seen or () if s.path == str(path)), None)
            is_known = not data or seen == SeenFile(str(path), digest(data))
            self._files[path] = PendingFile(path, name, data, data, mode, seen, is_known)
        return self._files[path]

    def require_seen(self, file: PendingFile) -> None:
        """Refuse to replace the whole of a file with text that may leave out some of it."""
        is_moved = any(other.moved_from is file for other in self._files.values())
        if self._request.seen is None or is_moved or not file.loses_text():
            return
        if file.seen is None:
            problem = "exists, and you have not read it. Read it first"
        elif file.seen.digest != digest(file.before):
            problem = "has changed since you read it. Read it again"
        elif file.seen.unread:
            problem = "has parts that you have not read. Read all of it first"
        else:
            return
        raise RefusedError(f"Nothing was written: {file.name} {problem}, or use edit_file.")

    def finish(self, history: History, summary: str) -> ToolOutput:
        changed = [file for file in self._files.values() if file.after != file.before]
        if self._request.preview:
            return ToolOutput("", diff=_diff(changed), digest=self._digest(lambda f: f.before))
        if self._request.expected_digest not in (None, self._digest(lambda f: f.before)):
            names = " or ".join(file.name for file in self._files.values())
            raise RefusedError(
                f"{names} has changed since this change was worked out, so nothing was written. "
                "Read it again."
            )
        self._write(changed, history)
        self._on_written(changed)
        seen = tuple(
            SeenFile(str(file.path), digest(file.after))
            for file in self._files.values()
            if file.is_known and file.after is not None
        )
        return ToolOutput(
            summary, diff=_diff(changed), digest=self._digest(lambda f: f.after), seen=seen
        )

    def _digest(self, content: Callable[[PendingFile], bytes | None]) -> str:
        return " ".join(digest(content(file)) for file in self._files.values())

    def _write(self, files: list[PendingFile], history: History) -> None:
        """Write all the files or none. Deletions come last, since undoing one takes disk space."""
        with contextlib.ExitStack() as rollback:
            for file in sorted(files, key=lambda file: file.after is None):
                with history.editing(self._request.change_set, file.path):
                    if _load(file.path, file.name)[0] != file.before:
                        raise RefusedError(
                            f"{file.name} changed just now, so nothing was written. Try again."
                        )
                    folders = list(takewhile(lambda folder: not folder.exists(), file.path.parents))
                    with _explaining(file.name):
                        _put(file, file.after, folders)
                rollback.callback(self._put_back, file, folders, history)
            rollback.pop_all()

    def _put_back(self, file: PendingFile, folders: list[Path], history: History) -> None:
        try:
            with history.editing(self._request.change_set, file.path):
                _put(file, file.before, folders)
        except OSError as error:
            raise PartlyWrittenError(
                f"The change failed part of the way, and {file.name} could not be put back: "
                f"{error.strerror}. Check each file."
            ) from error


@contextlib.contextmanager
def pending_change(
    workspace: Workspace, request: ChangeRequest, on_written: OnWritten
) -> Iterator[PendingChange]:
    workspace.require_root()
    with _changing:
        yield PendingChange(workspace, request, on_written)


def _load(path: Path, name: str) -> tuple[bytes | None, int | None]:
    """A file's content and mode, if it exists. Raises if it is not one that may be changed."""
    with _explaining(name):
        try:
            with open_regular(path, name) as file:
                data, is_complete = read_bounded(file)
                mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
        except FileNotFoundError:
            return None, None
    if not is_complete:
        raise RefusedError(f"{name} is {_TOO_LARGE}")
    # Renaming over a file needs no right to the file itself.
    if not os.access(path, os.W_OK):
        raise RefusedError(f"{name} is read-only. Ask the user before you change that.")
    return data, mode


def _put(file: PendingFile, content: bytes | None, new_folders: list[Path]) -> None:
    """Write or delete the file. Folders that were made for it go if it isn't in them afterwards."""
    try:
        if content is None:
            file.path.unlink()
        else:
            origin = file.moved_from if file.moved_from and content is file.after else file
            replace_file(file.path, content, origin.mode)
    finally:
        with contextlib.suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(explain(error, name)) from error


def _diff(files: list[PendingFile]) -> str | None:
    """Return the diff of all the files. Each gets a share of the cap, so none hides the rest."""
    moves = {f: f.moved_from for f in files if f.moved_from and f.before is None}
    moves = {file: origin for file, origin in moves.items() if origin.after is None}
    diffs = []
    for file in (file for file in files if file not in moves.values()):
        origin = moves.get(file, file)
        if len(files) > 1 or file.after is None:
            diffs.append(f"Index: {file.name}\n")
        old, new = _shown(origin.before), _shown(file.after)
        share = limits.DIFF_MAX_BYTES // len(files)
        diffs.append(diff.unified(file.name, old, new, old_name=origin.name, max_bytes=share))
    return "".join(diffs) or None


def _shown(data: bytes | None) -> str | None:
    if data is None:
        return None
    encoding = Encoding.of(data)
    with contextlib.suppress(UnicodeDecodeError):
        if encoding:
            return encoding.decode(data)
    return f"[Binary file, {len(data):,} bytes]\n"
