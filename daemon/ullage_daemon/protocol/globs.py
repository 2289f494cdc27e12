"""Globs in `.gitignore`'s syntax, which searches and the path filters of rules use too."""

import re
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

_CHOICE = re.compile(r"\{([^{}]*)\}")
_MAX_CHOICES = 256


class Pattern(NamedTuple):
    parts: tuple[re.Pattern[str] | None, ...]
    """One for each name in a path; None stands for `**`."""
    anchored: bool
    only_folders: bool
    ignores: bool

    def matches(self, names: tuple[str, ...]) -> bool:
        if not self.anchored:
            return self.parts[0] is None or self.parts[0].match(names[-1]) is not None
        # Tracking every position at once keeps a run of `**` from taking exponential time.
        reached = {0}
        for part in self.parts:
            if part is None:
                reached = set(range(min(reached), len(names) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(names) and part.match(names[at])}
            if not reached:
                return False
        return len(names) in reached


@lru_cache(maxsize=256)
def parse_patterns(text: str) -> tuple[Pattern, ...]:
    """The patterns of one file, last first, since the last to match decides."""
    patterns = []
    for written in reversed(text.splitlines()):
        line = written.rstrip(" ")
        if line.endswith("\\") and line != written:
            line += " "
        body = line.removeprefix("!").removesuffix("/")
        if not body or line.startswith("#"):
            continue
        globs = body.removeprefix("/").split("/")
        if (len(globs) > 1 and globs[-1] == "**") or body == "/**":
            globs.append("*")  # `a/**` means what is in `a`, and not `a` itself.
        parts = tuple(None if glob == "**" else _compile(glob) for glob in globs)
        patterns.append(Pattern(parts, "/" in body, line.endswith("/"), line[0] != "!"))
    return tuple(patterns)


def _compile(glob: str) -> re.Pattern[str]:
    def in_fnmatch_syntax(found: re.Match[str]) -> str:
        if found[1] is None:
            return "[!"
        return f"[{found[1]}]" if found[1] in "*?[" else found[1]

    return re.compile(translate(re.sub(r"\\(.)|\[\^", in_fnmatch_syntax, glob)))


def expand_braces(glob: str) -> list[str]:
    """Write out each choice of `{a,b}`. Raises `ValueError` if there are too many."""
    done: list[str] = []
    pending = [glob]
    while pending:
        if len(done) + len(pending) > _MAX_CHOICES:
            raise ValueError(f"has over {_MAX_CHOICES} choices")
        each = pending.pop()
        if choice := _CHOICE.search(each):
            before, after = each[: choice.start()], each[choice.end() :]
            pending += [before + option + after for option in choice[1].split(",")]
        else:
            done.append(each)
    return done
