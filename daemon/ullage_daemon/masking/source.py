"""Tells whether what looks like a secret is only a part of the project's source.

A text is looked up when a result first holds it, so a step that shows no secret searches nothing.
"""

import os
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from ullage_daemon.git.index import read_index
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.workspace import Workspace

# What is not found in this time is taken to be a secret.
_SEARCH_S = 2
_MAX_QUOTES = 200
_MAX_COMMITTED_FILES = 100
# Files are dated by a clock that runs up to a tick behind, so a later write can seem earlier.
_FILE_CLOCK_LAG_NS = 20_000_000
# Logs, dumps and plain text are missing on purpose: that is where secrets end up by accident.
_SOURCE_ENDINGS = (
    *(".py", ".pyi", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".rb", ".go"),
    *(".rs", ".java", ".kt", ".kts", ".scala", ".groovy", ".gradle", ".cs", ".swift", ".dart"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".php", ".ex", ".exs", ".erl", ".clj", ".lua", ".pl"),
    *(".sh", ".ps1", ".sql", ".tf", ".html", ".md", ".rst", ".yml", ".yaml", ".toml"),
    *(".r", "dockerfile", "makefile"),
)
# With these, no setting in the repository can make git run a program or call a remote.
_GIT_OPTIONS = ("--literal-pathspecs", "-c", "core.fsmonitor=", "-c", "submodule.recurse=false")
_GIT_ENV = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": ""}
_GREP = ("grep", "-zIF", "--no-color", "--no-line-number", "--no-column", "-f", "-")


class Baseline(NamedTuple):
    """The project at the moment when a secret became known.

    Only what was tracked by then counts, or a copy that a command commits would clear the secret.
    """

    time_ns: int
    commit: str | None


class Quote(NamedTuple):
    text: bytes
    is_guessable: bool


def is_source_file(path: PurePath) -> bool:
    return path.name.lower().endswith(_SOURCE_ENDINGS) and not has_secret_name(path)


class SourceSearch:
    def __init__(self, workspace: Workspace, top: Path) -> None:
        self._workspace = workspace
        self._top = top
        self._verdicts: dict[Quote, bool] = {}

    def baseline(self) -> Baseline:
        commit = b""
        if (self._top / ".git").exists():
            commit = self._git(self._top, "rev-parse", "--verify", "--quiet", "HEAD")
        return Baseline(time.time_ns() - _FILE_CLOCK_LAG_NS, commit.decode().strip() or None)

    def is_source(self, quote: Quote) -> bool:
        """Whether a quote is already known to be source. This searches nothing."""
        return self._verdicts.get(quote, False)

    def accept(self, quote: Quote) -> None:
        self._verdicts[quote] = True

    def forget(self, texts: Collection[bytes]) -> None:
        verdicts = self._verdicts.copy().items()
        self._verdicts = {quote: found for quote, found in verdicts if quote.text not in texts}

    def look_up(self, quotes: Mapping[Quote, Baseline], file: Path | None) -> None:
        """Search the source for the quotes, starting with `file`, where they were read."""
        if file and file.is_file() and not has_secret_name(file):
            # Git is run beside the file, which may be in a repository within the project.
            top = next((each for each in file.parents if (each / ".git").exists()), self._top)
            if file.is_relative_to(top) and top.is_relative_to(self._top):
                unsure = {q: base for q, base in quotes.items() if not self.is_source(q)}
                self._search(unsure, top, [str(file)])
        new = [(quote, base) for quote, base in quotes.items() if quote not in self._verdicts]
        self._search(dict(new[:_MAX_QUOTES]), self._top, [])
        for quote, _ in new[:_MAX_QUOTES]:
            self._verdicts.setdefault(quote, False)

    def _search(self, quotes: Mapping[Quote, Baseline], top: Path, paths: list[str]) -> None:
        in_repository = (top / ".git").exists()
        quotes = {q: base for q, base in quotes.items() if in_repository or q.is_guessable}
        scope = ["--untracked"] if in_repository else ["--no-index", "--exclude-standard"]
        changed: dict[str, dict[Quote, set[str]]] = {}
        for name, quote in self._grep(top, quotes, [*scope, "--", *paths]):
            if self.is_source(quote) or has_secret_name(PurePath(name)):
                continue
            time_ns, commit = quotes[quote]
            if quote.is_guessable and is_source_file(PurePath(name)):
                self.accept(quote)
            elif read_index(top).tracks(name):
                if _changed_ns(top / name) < time_ns:
                    self.accept(quote)
                elif commit:
                    changed.setdefault(commit, {}).setdefault(quote, set()).add(name)
        for commit, names_of in changed.items():
            names = sorted(set().union(*names_of.values()))[:_MAX_COMMITTED_FILES]
            for _, quote in self._grep(top, names_of, [commit, "--", *names]):
                self.accept(quote)

    def _grep(
        self, top: Path, quotes: Collection[Quote], where: list[str]
    ) -> Iterator[tuple[str, Quote]]:
        """Each file that holds a quote. The quotes go by pipe, where no other user can see them."""
        usable = [q for q in quotes if q.text and b"\n" not in q.text and b"\0" not in q.text]
        if not usable:
            return
        patterns = b"\n".join(quote.text for quote in usable)
        for row in self._git(top, *_GREP, *where, given=patterns).split(b"\n"):
            name, _, line = row.partition(b"\0")
            yield from ((os.fsdecode(name), quote) for quote in usable if quote.text in line)

    def _git(self, folder: Path, *arguments: str, given: bytes = b"") -> bytes:
        """What git printed in time. That is nothing if it is missing or fails."""
        if (program := self._workspace.find_program("git")) is None:
            return b""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            return subprocess.run(
                [program, *_GIT_OPTIONS, *arguments],
                cwd=folder,
                env=kept | _GIT_ENV,
                input=given,
                capture_output=True,
                timeout=_SEARCH_S,
                check=False,
            ).stdout
        except subprocess.TimeoutExpired as late:
            return late.stdout or b""
        except OSError:
            return b""


def _changed_ns(path: Path) -> float:
    with suppress(OSError):
        status = path.stat()
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return float("inf")
