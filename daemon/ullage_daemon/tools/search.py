"""`ripgrep`: a page of matching lines, or of file names."""

import contextlib
import itertools
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from ullage_daemon import limits, truncation
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol import sensitive
from ullage_daemon.protocol.tools import Ripgrep, ToolOutput
from ullage_daemon.tools import ripgrep_process, skipped
from ullage_daemon.tools.lookalikes import refuse_lookalike
from ullage_daemon.tools.ripgrep_process import FileGlob, Hit, NumberedLine
from ullage_daemon.tools.textfile import require_regular
from ullage_daemon.workspace import Workspace

_NOTES_BYTES = 150
_QUERIES_KEPT = 32
# After an empty result the search is repeated: in a large folder, for no longer than this.
_RETRY_TIMEOUT_S = 1
_RETRY_MAX_FILES = 50
_OTHER_SEARCHES = "Select-String or Get-ChildItem -Recurse" if os.name == "nt" else "grep or find"

Key = tuple[bytes, int]


@dataclass
class _Query:
    """One request under way, and the page that it has filled so far."""

    request: Ripgrep
    target: Path
    cancelled: threading.Event
    engine: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    has_more: bool = False
    is_cut: bool = False
    """The page holds less than was asked for."""
    secret_file: str | None = None
    """The name of a file of secrets that matched and was left out."""

    @property
    def glob(self) -> FileGlob | None:
        glob = self.request.glob
        if not glob or glob == "*" or not self.target.is_dir():
            return None
        # With no pattern, the glob is all that there is to ignore the case of.
        return FileGlob(glob, ignore_case=self.request.ignore_case and not self.request.pattern)


class RipgrepSearch:
    """Lets ripgrep use every core, which leaves its order to chance.

    So that pages still join up, a later page skips the very results that earlier ones showed.
    """

    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        fetched: str | None,
        timeout_s: float = limits.SEARCH_TIMEOUT_S,
    ) -> None:
        self._workspace = workspace
        self._environment = environment
        self._fetched = fetched
        self._timeout_s = timeout_s
        self._shown: dict[Ripgrep, list[Key]] = {}

    def program(self, wait_s: float | None = None) -> str | None:
        """Find ripgrep, waiting for the shell profile's PATH only if it is nowhere else."""
        return (
            (self._fetched and shutil.which(self._fetched))
            or self._workspace.find_program("rg")
            or self._workspace.find_program("rg", self._environment.variables(wait_s).get("PATH"))
        )

    def run(self, request: Ripgrep, cancelled: threading.Event) -> ToolOutput:
        _check(request)
        query = _Query(request, self._workspace.resolve(request.path), cancelled)
        if not query.target.is_dir():
            refuse_lookalike(self._workspace, query.target)
            require_regular(query.target.stat().st_mode, request.path)
        key = replace(request, offset=0, limit=None, before=0, after=0, max_bytes=0)
        shown = self._shown.pop(key, [])[: request.offset]
        run = self._search(query, shown)
        if run.needs_pcre2:  # The default engine is quicker, but has no look-around.
            query.engine = ["--pcre2"]
            run = self._search(query, shown)
        if cancelled.is_set():
            raise RefusedError("The search was stopped.")
        if run.was_refused and not query.hits:
            raise RefusedError(ripgrep_process.explain_refusal(run.stderr, request))
        if len(self._shown) >= _QUERIES_KEPT:
            self._shown.pop(next(iter(self._shown)), None)
        self._shown[key] = shown + [hit[:2] for hit in query.hits]
        return self._report(query, run)

    def _running(
        self, query: _Query, options: Sequence[str], timeout_s: float
    ) -> contextlib.AbstractContextManager[ripgrep_process.RipgrepRun]:
        program = self.program()
        if program is None:
            raise RefusedError(
                "ripgrep (rg) is not installed where the workspace is. The user can install it; "
                f"until then, search with {_OTHER_SEARCHES} in the terminal."
            )
        name = self._workspace.relative(query.target) or str(query.target)
        arguments = [program, *options, *query.engine, "--", "./-" if name == "-" else name]
        return ripgrep_process.running(arguments, self._workspace.root, timeout_s, query.cancelled)

    def _search(self, query: _Query, shown: list[Key]) -> ripgrep_process.RipgrepRun:
        request, glob, skip = query.request, query.glob, set(shown)
        options = ripgrep_process.options(request) + ["--no-ignore"] * (request.glob == "*")
        if glob and not request.file_type:  # Two types would add up, and not narrow each other.
            options += glob.options()
        with self._running(query, options, self._timeout_s) as run:
            hits = _hits(run.output, request)
            hits = self._matching(hits, glob, query.target) if glob else hits
            fresh = (hit for hit in self._allowed(hits, query) if hit[:2] not in skip)
            _fill(query, itertools.islice(fresh, request.offset - len(shown), None))
        return run

    def _matching(self, hits: Iterable[Hit], glob: FileGlob, target: Path) -> Iterator[Hit]:
        """Filter hits by a glob. It starts at the target, but models also start it at the root."""
        root = self._workspace.root
        starts = {len(each.parts) for each in (target, root) if target.is_relative_to(each)}
        for path, group in itertools.groupby(hits, key=lambda hit: hit.path):
            names = (root / os.fsdecode(path)).parts
            if glob.admits(*(names[start:] for start in starts)):
                yield from group

    def _allowed(self, hits: Iterable[Hit], query: _Query) -> Iterator[Hit]:
        for path, group in itertools.groupby(hits, key=lambda hit: hit.path):
            name = path.removeprefix(b"." + os.sep.encode())
            if not query.request.include_secrets:
                file = self._workspace.root / os.fsdecode(name)
                if self._workspace.is_private(file):
                    continue
                if query.request.pattern and sensitive.has_secret_name(file):
                    query.secret_file = Path(truncation.as_text(name)).name[-30:]
                    continue
            yield from (hit._replace(path=name) for hit in group)

    def _report(self, query: _Query, run: ripgrep_process.RipgrepRun) -> ToolOutput:
        request, notes = query.request, []
        following = f"offset={request.offset + len(query.hits)}"
        if query.has_more:
            notes.append(f"{'truncated: true' if query.is_cut else 'More'}. Next: {following}")
        elif query.is_cut:
            notes.append("truncated: true. No room for all of the context")
        elif run.timed_out:
            notes.append(f"truncated: true. Stopped after {self._timeout_s:g} s: narrow the path")
        elif run.unreadable_file:
            notes.append(f"Some files could not be read, such as {run.unreadable_file[-30:]}")
        if query.hits:
            lines = _lines(query.hits, request)
        elif request.offset:
            lines = ["No more results."]
        else:
            nothing = "No matches." if request.pattern else "No files."
            lines = [nothing, *([] if run.timed_out else self._skipped(query))]
        if query.secret_file:
            notes.append(f"Skipped files that usually hold secrets, such as {query.secret_file}")
        text = "\n".join(lines + [f"[{note}]" for note in notes])
        if not query.hits:
            text = truncation.head(text.encode(), _room_bytes(request) + _NOTES_BYTES)[0]
        return ToolOutput(text, truncated=query.is_cut or run.timed_out)

    def _skipped(self, query: _Query) -> list[str]:
        """Search again without the filters, so that one is named only if it hid a result."""
        request, glob, is_listing = query.request, query.glob, not query.request.pattern
        if not query.target.is_dir():
            return []
        survey = skipped.FolderSurvey(self._workspace, query.target)
        options = [*ripgrep_process.options(replace(request, output="names")), "--binary"]
        # Ignored folders can be huge, so beside a large project they are only named.
        options.append("--no-ignore" if survey.is_small or request.glob == "*" else "--debug")
        timeout_s = self._timeout_s if survey.is_small else _RETRY_TIMEOUT_S
        with self._running(query, options, timeout_s) as run:
            hits = ripgrep_process.listed_files(run.output)
            hits = self._matching(hits, glob, query.target) if glob and is_listing else hits
            found = list(itertools.islice(self._allowed(hits, query), _RETRY_MAX_FILES))
        admitted = list(self._matching(found, glob, query.target)) if glob else found
        hidden = skipped.hidden_results(
            self._workspace.root,
            [hit.path for hit in admitted],
            [hit.path for hit in found if hit not in admitted],
            is_listing=is_listing,
        )
        documents = [] if is_listing else survey.documents()
        return [*hidden, *skipped.unsearched(run.ignored_paths), *survey.links(), *documents]


def _check(request: Ripgrep) -> None:
    if request.offset < 0 or (request.limit is not None and request.limit < 1):
        raise RefusedError("offset counts results from 0, and limit from 1.")
    if not all(0 <= n <= limits.SEARCH_MAX_CONTEXT_LINES for n in (request.before, request.after)):
        raise RefusedError(f"context can be from 0 to {limits.SEARCH_MAX_CONTEXT_LINES} lines.")


def _room_bytes(request: Ripgrep) -> int:
    return truncation.cap(request.max_bytes, limits.TERMINAL_MAX_BYTES) - _NOTES_BYTES


def _hits(stream: IO[bytes], request: Ripgrep) -> Iterator[Hit]:
    if not request.pattern or request.output == "names":
        return ripgrep_process.listed_files(stream)
    if request.output == "counts":
        return ripgrep_process.counted_files(stream)
    line_max_bytes = min(limits.SEARCH_LINE_MAX_BYTES, _room_bytes(request) * 2 // 3)
    return ripgrep_process.matching_lines(stream, line_max_bytes, request.before, request.after)


def _fill(query: _Query, hits: Iterable[Hit]) -> None:
    request, page = query.request, query.hits
    room = _room_bytes(request)
    for hit in hits:
        is_new_file = not page or page[-1].path != hit.path
        size = _size_bytes(hit, request) - (0 if is_new_file else _heading_bytes(hit))
        is_full = size > room or len(page) == limits.SEARCH_MAX_RESULTS
        if page and (is_full or len(page) == request.limit):
            query.has_more = True
            query.is_cut |= len(page) != request.limit
            return
        if size > room:  # A first result that is too long is shortened, so that the page advances.
            query.is_cut = bool(hit.context)
            hit = _shortened(hit, room, request)
        page.append(hit)
        room -= size


def _shortened(hit: Hit, room: int, request: Ripgrep) -> Hit:
    """Shorten a hit to fit `room`, dropping its context first, from the outside in."""
    spare = room - _size_bytes(hit._replace(context=()), request)
    if spare < 0:
        text = hit.text.encode()
        return Hit(hit.path, hit.line, truncation.head(text, max(len(text) + spare, 0))[0])
    nearest = sorted(hit.context, key=lambda line: abs(line.number - hit.line))
    sizes = itertools.accumulate(map(_line_bytes, nearest))
    kept = (line for line, size in zip(nearest, sizes, strict=True) if size <= spare)
    return hit._replace(context=tuple(sorted(kept)))


def _size_bytes(hit: Hit, request: Ripgrep) -> int:
    own = _line_bytes(NumberedLine(hit.line, hit.text)) if hit.line or hit.text else 0
    divider = len("--\n") if hit.line and (request.before or request.after) else 0
    return _heading_bytes(hit) + own + divider + sum(map(_line_bytes, hit.context))


def _heading_bytes(hit: Hit) -> int:
    return len(truncation.as_text(hit.path).encode()) + 1


def _line_bytes(line: NumberedLine) -> int:
    return len(f"{line.number}:{line.text}\n".encode())


def _lines(hits: list[Hit], request: Ripgrep) -> list[str]:
    """As ripgrep prints them: `12:` before a match, `11-` before context, `--` between groups."""
    lines = []
    for path, group in itertools.groupby(sorted(hits), key=lambda hit: hit.path):
        name, in_file = truncation.as_text(path), list(group)
        if request.pattern and request.output == "counts":
            lines.append(f"{name}:{in_file[0].text}")
            continue
        rows = {n: f"{n}-{text}" for hit in in_file for n, text in hit.context}
        rows |= {hit.line: f"{hit.line}:{hit.text}" for hit in in_file if hit.line}
        lines += [name, *(hit.text for hit in in_file if hit.text and not hit.line)]
        for index, number in enumerate(sorted(rows)):
            is_apart = index and number - 1 not in rows and (request.before or request.after)
            lines += ["--", rows[number]] if is_apart else [rows[number]]
    return lines
