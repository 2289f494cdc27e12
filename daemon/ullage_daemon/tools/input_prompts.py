"""Guesses whether a command wants input, and decides when a call has waited long enough for it.

The guess goes by the command's output, its words and the script that it runs.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

from ullage_daemon.processes.output import OutputView

_SCRIPT_MAX_BYTES = 65_536
_LAST_LINES = 3
# A longer command is a script of its own, and would take long to match.
_COMMAND_MAX_CHARS = 1000

_CHOICE = r"[\[(]\s*y(?:es)?\s*[/|,]\s*no?\b[^\n\])]{0,30}[\])]"
_OPEN_PROMPT = re.compile(rf"(?i)(?:[>$#?:»›\u276f→]|{_CHOICE}|[?:] [\[(].*[\])]|\(\w+\)) ?\Z")
# A quotation mark later in the line shows that it is source code which holds a prompt.
_UNANSWERED = re.compile(
    rf"(?:{_CHOICE}|press (?:enter|return|any key))[^\"'\n]*$"
    r"|^(?:>>>|\(Pdb\)|\(gdb\)|In \[\d+\]:) *$"
    r"|(?:\?|(?:password|passphrase)[^\n:]*:) \Z"
    r"|^(?:rm|cp|mv): (?:remove|overwrite|descend) .*\? "
    r"|^EOFError: EOF when reading a line$",
    re.IGNORECASE | re.MULTILINE,
)
_NO_TERMINAL = re.compile(
    r"not a (?:tty|terminal)|terminal is required|requires? (?:a|an interactive) (?:tty|terminal)"
    r"|/dev/tty'?: no such device|raw mode is not supported|no tty present"
    r"|inappropriate ioctl for device|non-?interactive (?:mode|environment|terminal|session)"
    r"|^EOFError|NoSuchElementException: No line found|^Aborted!$|user force closed the prompt"
    r"|\bBdbQuit$",
    re.IGNORECASE | re.MULTILINE,
)
_COMMAND_START = r"(?:\A|&&|\|\||;|\n)\s*(?:\w+=\S*\s+)*"
_REPL = re.compile(
    _COMMAND_START + r"(?:(?:uv|poetry|pipenv) run |bundle exec |npx )?(?:\S*/)?(?:"
    r"(?:i?python[\d.]*|node|deno|ts-node|tsx|irb|pry|ghci|iex|erl|lua[\d.]*|julia|R|jshell|clj"
    r"|bash|sh|zsh|fish|bc|redis-cli)(?: +-[iqlu]+| +--quiet)*"
    r"|python[\d.]* +(?:-i +\S+|\S*manage\.py +(?:db)?shell)|php +-a|rails +c(?:onsole)?"
    r"|sqlite3(?: +-\w+)*(?: +[\w./:-]+)?"
    r"|(?:psql|mysql|mariadb|mongosh)(?: +(?!-\w*[ceflV]\b|--)[\w./:@=-]+)*"
    r")\s*\Z"
)
# Without a terminal, the shell's `read -p` doesn't even print its prompt.
_SHELL_PROMPT = re.compile(r"(?m)^[^#\n'\"]*\bread(?: +-\w+(?: +\d+)?)* +-\w*p(?![^\n]*<)")
_SCRIPT = re.compile(_COMMAND_START + r"(?:(?:ba|z)?sh +([\w./-]+)|([\w.-]*/[\w./-]+))")
# A program that has printed a prompt and then nothing for this long is waiting.
_PROMPT_QUIET_S = 0.1
# Without a prompt to go by, an answer is taken to be whole after this long a pause.
_ANSWER_QUIET_S = 1.0
_SEARCH_BYTES = 2**20
_LAST_LINE_BYTES = 1000


def ends_in_prompt(output: str) -> bool:
    """Whether the output of a command on a terminal stops at what looks like a prompt."""
    return bool(_OPEN_PROMPT.search(output.rpartition("\n")[2][-200:]))


def wanted_input(command: str, folder: Path, output: str, *, failed: bool) -> bool:
    """Whether a command that had no input seems to have needed some. `output` is its end."""
    last_lines = "\n".join(output.rstrip("\n").split("\n")[-_LAST_LINES:])
    if _UNANSWERED.search(last_lines) or (failed and _NO_TERMINAL.search(output)):
        return True
    # The lines of a here-document are not commands, and may be the input.
    if "<<" in command or len(command) > _COMMAND_MAX_CHARS:
        return False
    if _REPL.search(command) or ("|" not in command and _SHELL_PROMPT.search(command)):
        return True
    names = [] if "<" in command else _SCRIPT.findall(command)
    return any(_script_prompts(folder / (run or direct)) for run, direct in names)


def _script_prompts(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _SCRIPT_MAX_BYTES:
            script = path.read_text(errors="replace")
            return "read " in script and bool(_SHELL_PROMPT.search(script))
    return False


class OutputWatch:
    """Follows the output from one view on. A terminal's echo of `typed` is not an answer."""

    def __init__(self, since: OutputView, typed: str = "", awaited: str = "") -> None:
        self._since = self._latest = since
        self._typed = typed
        self._awaited = awaited.encode()
        self._changed_at_s = time.monotonic()
        self._finds_needed = 1 + (typed.count(awaited) if awaited else 0)

    def update(self, view: OutputView) -> None:
        change = view.first_change(self._latest)
        if change < max(view.size, self._latest.size):
            self._changed_at_s = time.monotonic()
        if self._awaited and change < view.size:
            self._search(view, change)
        self._latest = view

    def has_new_output(self) -> bool:
        return self._latest.first_change(self._since) < self._latest.size

    def has_found(self) -> bool:
        return self._finds_needed <= 0

    def is_at_prompt(self, quiet_s: float = _ANSWER_QUIET_S) -> bool:
        ending = self._latest.ending(_LAST_LINE_BYTES)
        return self._is_quiet(quiet_s) and self.has_new_output() and ends_in_prompt(ending)

    def is_stuck_in_line(self) -> bool:
        """Whether the typed text stands there, waiting for the Enter that it lacks."""
        line = self._typed.rpartition("\n")[2]
        is_echoed = bool(line) and self._latest.ending(len(line.encode())) == line
        return is_echoed and self._is_quiet(_ANSWER_QUIET_S)

    def has_answered(self) -> bool:
        new_bytes = self._latest.size - self._latest.first_change(self._since)
        is_more_than_echo = new_bytes > len(self._typed.encode()) or not self._typed.endswith("\n")
        return self.is_at_prompt(_PROMPT_QUIET_S) or (
            self.has_new_output() and is_more_than_echo and self._is_quiet(_ANSWER_QUIET_S)
        )

    def _is_quiet(self, for_s: float) -> bool:
        return time.monotonic() - self._changed_at_s >= for_s

    def _search(self, view: OutputView, offset: int) -> None:
        """Count each place where the text ends at or after `offset`."""
        overlap = len(self._awaited) - 1
        while offset < view.size and not self.has_found():
            start, data = view.read(max(0, offset - overlap), _SEARCH_BYTES + overlap)
            self._finds_needed -= data.count(self._awaited)
            # Where the spool has a gap, the piece before it may end before `offset`.
            offset = start + len(data) if start + len(data) > offset else offset + overlap + 1
