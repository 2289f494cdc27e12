"""Runs the ripgrep program: its options for a request, its output and its error messages.

The output is read as it comes, and no more of a long line is held than is shown.
"""

import contextlib
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from ullage_daemon import truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.globs import expand_braces, parse_patterns
from ullage_daemon.protocol.tools import Ripgrep

_ALWAYS = ("--no-config", "--hidden", "--no-require-git", "--no-ignore-messages", "--null")
_OUTPUTS = {
    "lines": ("--line-number", "--column", "--no-context-separator"),
    "names": ("--files-with-matches",),
    "counts": ("--count",),
}
# One step through a pattern: a line break, another escape, or a whole class.
_PATTERN_PART = re.compile(r"(\\n|\n)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]", re.DOTALL)
_UNREADABLE = re.compile(r"^(?:rg: )?(?:\./)?(.+?): [^:\n]*\(os error ", re.MULTILINE)
_IGNORED = re.compile(r" ignoring (?:\.[/\\])?(.+?): Ignore\(IgnoreMatch\(Gitignore")
_STDERR_MAX_BYTES = 2**20
_FLAG = re.compile(r"(?<![\w-])--[a-z]")
_PIECE_BYTES = 65_536
_OUTPUT_LINE = re.compile(rb"([^\0]+)\0(\d+)(?::(\d+):|-)")
_COUNT = re.compile(rb"([^\0]+)\0(\d+)\r?\n")
_BINARY = re.compile(rb"(.+?)(?:: |\0)(?:WARNING: stopped searching )?binary file ")


@dataclass
class RipgrepRun:
    output: IO[bytes]
    timed_out: bool = False
    stderr: str = ""
    """What the program printed as errors. It is set once the run is over."""

    @property
    def unreadable_file(self) -> str | None:
        found = _UNREADABLE.search(self.stderr)
        return found[1] if found else None

    @property
    def ignored_paths(self) -> list[str]:
        """With `--debug`, the files and folders that it passed over because of an ignore file."""
        return _IGNORED.findall(self.stderr)

    @property
    def was_refused(self) -> bool:
        """Whether the request was invalid. The exit code is the same for an unreadable file."""
        is_about_files = "(os error " in self.stderr or "No files were" in self.stderr
        return bool(self.stderr) and not is_about_files

    @property
    def needs_pcre2(self) -> bool:
        return self.was_refused and "--pcre2" in self.stderr


def options(request: Ripgrep) -> list[str]:
    """Return ripgrep's options for a request, apart from those for its glob and its path."""
    chosen = [*_ALWAYS, "--glob=!.git/"]
    if request.file_type:
        chosen.append(f"--type={request.file_type}")
    if not request.pattern:
        return [*chosen, "--files"]
    pattern = _escaped(request.pattern) if request.literal else request.pattern
    # ripgrep takes a line break only in multiline mode, and would not match CRLF with it.
    spanning = _PATTERN_PART.sub(lambda part: r"(?:\r?\n)" if part[1] else part[0], pattern)
    switches = {
        "--multiline": request.multiline or spanning != pattern,
        "--multiline-dotall": request.multiline,
        "--ignore-case": request.ignore_case,
        f"--before-context={request.before}": request.before and request.output == "lines",
        f"--after-context={request.after}": request.after and request.output == "lines",
    }
    chosen += ["--with-filename", "--crlf", "--line-buffered", *_OUTPUTS[request.output]]
    return [*chosen, *filter(switches.get, switches), f"--regexp={spanning}"]


@contextlib.contextmanager
def running(
    arguments: list[str], cwd: Path, timeout_s: float, cancelled: threading.Event
) -> Iterator[RipgrepRun]:
    """Run ripgrep, and end it at the time limit, on cancellation, or when the block is left."""
    over = threading.Event()
    with (
        tempfile.TemporaryFile() as stderr_file,
        subprocess.Popen(
            arguments, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr_file
        ) as process,
    ):
        assert process.stdout is not None
        run = RipgrepRun(process.stdout)

        def watch() -> None:
            deadline = time.monotonic() + timeout_s
            while not (run.timed_out or over.wait(0.05) or cancelled.is_set()):
                run.timed_out = time.monotonic() > deadline
            process.kill()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield run
        finally:
            process.kill()
            over.set()
        stderr_file.seek(0)
        run.stderr = truncation.as_text(stderr_file.read(_STDERR_MAX_BYTES)).strip()


def explain_refusal(stderr: str, request: Ripgrep) -> str:
    """Reword ripgrep's error, whose advice names flags that the tool does not take."""
    if "unrecognized file type" in stderr:
        return f'file_type "{request.file_type}" is unknown. Use glob, as in "*.py".'
    if "is not allowed in a regex" in stderr:
        return "The pattern matches a line break. Set multiline to true."
    lines = stderr.removeprefix("rg: ").partition("\n\n")[0].splitlines()
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    reason = " ".join(errors or [line for line in lines if not _FLAG.search(line)])[:300]
    if "glob" in reason:
        return f"The glob is not valid: {reason}."
    if (request.pattern or "").startswith("*"):
        return "pattern is a regex. To find files by name, give glob and no pattern."
    return f"pattern is not a valid regex: {reason}. Put \\ before a plain ( [ {{ * + or ?."


def _escaped(text: str) -> str:
    """`re.escape` also escapes characters, such as a space, that ripgrep 13 takes only bare."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text.replace("\r\n", "\n"))


class NumberedLine(NamedTuple):
    number: int
    text: str


class Hit(NamedTuple):
    path: bytes
    line: int = 0
    """The line's number, or 0 if the hit is the file as a whole."""
    text: str = ""
    context: tuple[NumberedLine, ...] = ()


def listed_files(stream: IO[bytes]) -> Iterator[Hit]:
    """Parse the output of `--null` with `--files` or `--files-with-matches`."""
    rest = b""
    while piece := stream.read1(_PIECE_BYTES):  # type: ignore[attr-defined]
        *paths, rest = (rest + piece).split(b"\0")
        yield from map(Hit, paths)


def counted_files(stream: IO[bytes]) -> Iterator[Hit]:
    """Parse the output of `--null --with-filename --count`. The count is each hit's text."""
    piece = b""
    for more in stream:
        piece += more
        if match := _COUNT.match(piece):
            yield Hit(match[1], 0, match[2].decode())
            piece = b""


def matching_lines(
    stream: IO[bytes], line_max_bytes: int, before: int, after: int
) -> Iterator[Hit]:
    """Parse the output of the options in `_OUTPUTS["lines"]`, with `--null --with-filename`."""
    lines = _printed_lines(stream, line_max_bytes)
    return _with_context(lines, after) if before or after else (hit for hit, _ in lines)


def _printed_lines(stream: IO[bytes], line_max_bytes: int) -> Iterator[tuple[Hit, bool]]:
    """Each line, and whether it is a match rather than context."""
    piece = b""
    while more := stream.readline(_PIECE_BYTES):
        piece += more
        if match := _OUTPUT_LINE.match(piece):
            text = _excerpt(piece[match.end() :], int(match[3] or 1) - 1, stream, line_max_bytes)
            yield Hit(match[1], int(match[2]), text), bool(match[3])
        elif match := _BINARY.match(piece):
            yield Hit(match[1], 0, "[binary file matches]"), True
        else:
            continue  # The file's name has a line break in it.
        piece = b""


def _with_context(lines: Iterable[tuple[Hit, bool]], after: int) -> Iterator[Hit]:
    """A line of context goes to the match above it if that is near enough, or else to the next."""
    held: Hit | None = None
    context: list[NumberedLine] = []
    for hit, is_match in lines:
        if held and (is_match or hit.path != held.path or hit.line > held.line + after):
            yield held._replace(context=tuple(context))
            held, context = None, []
        if is_match:
            held = hit
        else:
            context.append(NumberedLine(hit.line, hit.text))
    if held:
        yield held._replace(context=tuple(context))


def _excerpt(piece: bytes, column: int, stream: IO[bytes], most: int) -> str:
    # Each line of a match that spans several is given the column at which the first one matched.
    column = 0 if piece.endswith(b"\n") and column >= len(piece) else column
    start = max(0, column - most)
    kept, seen = piece[start : column + 2 * most], len(piece)
    while not piece.endswith(b"\n") and (piece := stream.readline(_PIECE_BYTES)):
        kept += piece[max(0, start - seen) : max(0, column + 2 * most - seen)]
        seen += len(piece)
    kept = kept.rstrip(b"\r\n")
    if not start and len(kept) <= most:
        return truncation.as_text(kept)
    before, back = truncation.tail(kept[: column - start], most // 3)
    after, ahead = truncation.head(kept[column - start :], most - back)
    return "…" * (back < column) + before + after + "…" * (column - start + ahead < len(kept))


class FileGlob:
    """A glob in `.gitignore`'s syntax, plus `{a,b}`. A leading `!` makes it an exclusion.

    ripgrep's own `--glob` would override `.gitignore`, so ripgrep is given only the file names.
    """

    def __init__(self, glob: str, *, ignore_case: bool = False) -> None:
        self._ignores_case = ignore_case
        self._leaves_out = glob.startswith("!")
        body = (glob.lower() if ignore_case else glob).removeprefix("!")
        body = body.removeprefix(".") if body.startswith("./") else body
        try:
            self._globs = expand_braces(body + "**" if body.endswith("/") else body)
        except ValueError as error:
            raise RefusedError(f"That glob {error}. Use a simpler one.") from error
        self._patterns = parse_patterns("\n".join(self._globs))

    def options(self) -> list[str]:
        """Return options that let ripgrep skip the files whose names alone can't match."""
        names = {glob.rpartition("/")[2].replace(":", "?") for glob in self._globs}
        if self._leaves_out or self._ignores_case or names & {"", "**"}:
            return []
        return [*(f"--type-add=asked:{name}" for name in sorted(names)), "--type=asked"]

    def admits(self, *paths: tuple[str, ...]) -> bool:
        """Whether the glob allows a file, given its path from each folder that it may start in."""
        if self._ignores_case:
            paths = tuple(tuple(map(str.lower, names)) for names in paths)
        if self._leaves_out:
            paths = tuple(names[:end] for names in paths for end in range(1, len(names) + 1))
        matches = any(pattern.matches(names) for pattern in self._patterns for names in paths)
        return matches != self._leaves_out
