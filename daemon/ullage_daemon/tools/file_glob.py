"""A search's `glob`. ripgrep's own would override `.gitignore`, so it gets only the file names."""

import re

from ullage_daemon.errors import RefusedError
from ullage_daemon.snapshots.ignore import parse_patterns

_CHOICE = re.compile(r"\{([^{}]*)\}")
_MAX_CHOICES = 256


class FileGlob:
    """A glob in `.gitignore`'s syntax, plus `{a,b}`. A leading `!` makes it an exclusion."""

    def __init__(self, glob: str, *, ignore_case: bool = False) -> None:
        self._ignores_case = ignore_case
        self._leaves_out = glob.startswith("!")
        body = (glob.lower() if ignore_case else glob).removeprefix("!")
        body = body.removeprefix(".") if body.startswith("./") else body
        self._globs = _expand_braces(body + "**" if body.endswith("/") else body)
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


def _expand_braces(glob: str) -> list[str]:
    done: list[str] = []
    pending = [glob]
    while pending:
        if len(done) + len(pending) > _MAX_CHOICES:
            raise RefusedError(f"That glob has over {_MAX_CHOICES} choices. Use a simpler one.")
        each = pending.pop()
        if choice := _CHOICE.search(each):
            before, after = each[: choice.start()], each[choice.end() :]
            pending += [before + option + after for option in choice[1].split(",")]
        else:
            done.append(each)
    return done
