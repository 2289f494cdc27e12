"""Guesses whether a command wants input: from its output, its words and the script that it runs."""

import re
from contextlib import suppress
from pathlib import Path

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
