"""Runs the ripgrep program: its options for a request, and its complaints in the tool's terms."""

import contextlib
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ullage_daemon import cuts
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
_COMPLAINT_MAX_BYTES = 2**20
_FLAG = re.compile(r"(?<![\w-])--[a-z]")


@dataclass
class RipgrepRun:
    output: IO[bytes]
    timed_out: bool = False
    complaint: str = ""
    """What the program printed as errors. It is set once the run is over."""

    @property
    def unreadable_file(self) -> str | None:
        found = _UNREADABLE.search(self.complaint)
        return found[1] if found else None

    @property
    def ignored_paths(self) -> list[str]:
        """With `--debug`, the files and folders that it passed over because of an ignore file."""
        return _IGNORED.findall(self.complaint)

    @property
    def was_refused(self) -> bool:
        """ripgrep exits alike for a bad pattern, an unreadable file and a glob with no files."""
        is_about_files = "(os error " in self.complaint or "No files were" in self.complaint
        return bool(self.complaint) and not is_about_files

    @property
    def needs_pcre2(self) -> bool:
        return self.was_refused and "--pcre2" in self.complaint


def options(request: Ripgrep) -> list[str]:
    """All but those for its glob and its path."""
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
    """The program is ended at the time limit, on cancellation, or when the block is left."""
    over = threading.Event()
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            arguments, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints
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
        complaints.seek(0)
        run.complaint = cuts.as_text(complaints.read(_COMPLAINT_MAX_BYTES)).strip()


def explain_refusal(complaint: str, request: Ripgrep) -> str:
    """The program's advice names its own flags, which the tool does not take."""
    if "unrecognized file type" in complaint:
        return f'file_type "{request.file_type}" is unknown. Use glob, as in "*.py".'
    if "is not allowed in a regex" in complaint:
        return "The pattern matches a line break. Set multiline to true."
    lines = complaint.removeprefix("rg: ").partition("\n\n")[0].splitlines()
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
