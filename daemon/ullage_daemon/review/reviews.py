"""The reviews that are open, and the answer to each request about them."""

import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol import review as protocol
from ullage_daemon.protocol.review import ChangedFile, FileInReview, Row, Totals
from ullage_daemon.protocol.tools import MaskExcerpt, ToolOutput
from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.review.anchors import find_line, fingerprint
from ullage_daemon.review.comparison import Comparison, OutOfDateError
from ullage_daemon.review.pairs import FilePair, pairs_of, visible
from ullage_daemon.review.word_diff import LINE_MAX_CHARS, legible
from ullage_daemon.review.working_tree import WorkingTree
from ullage_daemon.server import Handlers, RequestContext
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.blame import LIKELY_THE_USERS
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.merge_change_sets import merge_change_sets
from ullage_daemon.snapshots.plan import Step
from ullage_daemon.snapshots.undo import UndoRunner, clear_move_doubts
from ullage_daemon.snapshots.versions import Version, digest_of
from ullage_daemon.workspace import Workspace

# A running turn is compared again after each call, and most of its files are as they were.
_COUNTS_KEPT = 50_000
# When a turn ends, it and the whole conversation are each asked for more than once.
_REVIEWS_KEPT = 2
# With less room than this for each file, it is better to show some well and name the rest.
_PATCH_MIN_CHARS_A_FILE = 1500


class _Counts(NamedTuple):
    added: int = 0
    removed: int = 0
    unified_rows: int = 0
    split_rows: int = 0


@dataclass
class _Review:
    files: list[ChangedFile]
    pairs: dict[str, FilePair]
    new_folders: dict[Path, Step]
    totals: Totals
    undoer: UndoRunner
    """It reads the earlier versions, and writes them back."""
    latest: Comparison | None = None


class Reviews:
    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        secrets: ProjectSecrets,
        history: History,
    ) -> None:
        self._workspace, self._secrets, self._history = workspace, secrets, history
        self._environment, self._undoer = environment, UndoRunner(history)
        self._working_tree = WorkingTree(history, workspace.sandbox_temp_dir.parent)
        self._open: dict[str, _Review] = {}
        self._counts: dict[str, _Counts] = {}
        self._recent = deque[tuple[object, list[Version | None], _Review]](maxlen=_REVIEWS_KEPT)
        """Each is kept with the changes, and the version of each file, that it was made from."""
        self._planning = threading.Lock()
        # Requests come several at a time, and would each compare the same large file.
        self._comparing = threading.Lock()

    def routes(self) -> Handlers:
        return {
            protocol.CountChanges: lambda request, _: self._compare(request.sets, False).totals,
            protocol.OpenReview: self._begin,
            protocol.CloseReview: lambda request, _: self._close(request.review),
            protocol.ListChanged: lambda request, _: self._list(request),
            protocol.OutlineDiff: lambda request, _: self._outline(request),
            protocol.ReadRows: lambda request, _: self._rows(request),
            protocol.FingerprintLine: lambda request, _: fingerprint(
                self._lines(request), request.number
            ),
            protocol.FindLine: lambda request, _: find_line(
                self._lines(request), request.number, request.fingerprint
            ),
            protocol.Revert: lambda request, _: self._revert(request),
            protocol.ReadPatch: lambda request, _: self._patch(request),
            MaskExcerpt: lambda request, _: self._excerpt(request),
        }

    def _begin(self, request: protocol.OpenReview, call: RequestContext) -> Totals:
        if request.sets is None:
            git = Git.of(self._workspace, self._environment, call.cancelled)
            pairs, gaps = self._working_tree.compare(git)
            review = self._assemble(pairs, {}, gaps, self._working_tree)
        else:
            review = self._compare(request.sets, request.is_past)
        if earlier := self._open.get(request.review):
            review.latest = earlier.latest
        self._open[request.review] = review
        return review.totals

    def _close(self, name: str) -> None:
        self._open.pop(name, None)

    def _compare(self, sets: list[ChangeSetState], is_past: bool) -> _Review:
        """Compare, or reuse a comparison if neither the changes nor their files differ from it."""
        history = self._history
        with self._planning:
            changes = visible(merge_change_sets(history.changes(sets)), history, self._undoer)
            gaps = sorted({reason for _, reason in history.gaps(sets)})
            inputs = changes, is_past, gaps
            for earlier, found, review in self._recent:
                if earlier == inputs and all(map(_is_still, changes, found)):
                    return replace(review)
            doubted = clear_move_doubts(changes)
            pairs, folders = pairs_of(doubted, self._undoer.read_copy, is_past=is_past)
            review = self._assemble(pairs, folders, gaps, self._undoer)
            read = {str(pair.step.path): pair.step.current for pair in pairs}
            found = [read.get(name) or _version_at(name) for name in changes]
            self._recent.append((inputs, found, review))
            return replace(review)

    def _assemble(
        self, pairs: list[FilePair], folders: dict[Path, Step], gaps: list[str], undoer: UndoRunner
    ) -> _Review:
        if len(self._counts) > _COUNTS_KEPT:
            self._counts = {}
        with self._comparing:
            files = [self._describe(pair, undoer) for pair in pairs]
        added, removed = sum(f.added for f in files), sum(f.removed for f in files)
        by_path = {file.path: pair for file, pair in zip(files, pairs, strict=True)}
        return _Review(files, by_path, folders, Totals(len(files), added, removed, gaps), undoer)

    def _describe(self, pair: FilePair, undoer: UndoRunner) -> ChangedFile:
        version = _version(pair)
        if version not in self._counts:
            with suppress(OutOfDateError):  # It is being written, and will be compared again.
                diff = Comparison(pair, undoer.read_copy).diff
                self._counts[version] = _Counts(*diff.line_counts(), *diff.row_counts())
        counts = self._counts.get(version, _Counts())
        return ChangedFile(
            path=undoer.label(pair.step.path),
            status=pair.status,
            added=counts.added,
            removed=counts.removed,
            version=version,
            old_path=undoer.label(pair.origin.path) if pair.origin else None,
            may_be_the_users=all(change.doubt in LIKELY_THE_USERS for change in pair.made),
            unified_rows=counts.unified_rows,
            split_rows=counts.split_rows,
        )

    def _review(self, name: str) -> _Review:
        if review := self._open.get(name):
            return review
        raise RefusedError("These changes are no longer open. Open them again.")

    def _list(self, request: protocol.ListChanged) -> list[ChangedFile]:
        return self._review(request.review).files[request.offset :][: protocol.FILES_PAGE]

    def _comparison(self, file: FileInReview) -> Comparison:
        review = self._review(file.review)
        pair = review.pairs.get(file.path)
        if pair is None or _version(pair) != file.version:
            raise OutOfDateError
        with self._comparing:
            if review.latest is None or review.latest.pair != pair:
                review.latest = Comparison(pair, review.undoer.read_copy)
            return review.latest

    def _outline(self, request: protocol.OutlineDiff) -> protocol.DiffOutline:
        return self._comparison(request.file).outline(request.opened)

    def _rows(self, request: protocol.ReadRows) -> list[Row]:
        comparison = self._comparison(request.file)
        wanted = range(request.offset, request.offset + protocol.ROWS_PAGE)
        return comparison.rows(request.opened).read(wanted, request.is_split, comparison.can_revert)

    def _lines(self, request: protocol.FingerprintLine | protocol.FindLine) -> list[str]:
        return self._comparison(request.file).lines(is_old=request.is_old)

    def _revert(self, request: protocol.Revert) -> str:
        comparison, name = self._comparison(request.file), request.record_as
        steps = comparison.reverting(request.hunk)
        review = self._review(request.file.review)
        folders = review.new_folders
        try:
            is_done = len(review.undoer.write(steps, lambda _: name)) == len(steps)
        except OSError as error:
            raise RefusedError(f"Nothing was reverted: {error}.") from error
        if not is_done:  # Half of a rename would lose the file, or double it.
            self._undoer.undo([ChangeSetState(name)], [f"{name}:back"], [])
            raise OutOfDateError
        emptied = [folders[each] for each in reversed(steps[0].path.parents) if each in folders]
        with suppress(OSError):
            self._undoer.write(emptied, lambda _: name)
        part = "" if request.hunk is None else f" ({comparison.diff.title(request.hunk).lower()})"
        return request.file.path + part

    def _patch(self, request: protocol.ReadPatch) -> ToolOutput:
        """Make a masked patch, cut only between lines, since half a secret would not be masked."""
        review, text = self._review(request.review), ""
        paths = [path for path in request.paths if path in review.pairs]
        for at, path in enumerate(paths):
            spare = request.max_chars - len(text)
            share = min(spare, max(spare // (len(paths) - at), _PATCH_MIN_CHARS_A_FILE))
            if spare <= 0:
                text += f"[and {len(paths) - at:,} more files]\n"
                break
            text += self._file_patch(review, path, share)
        return self._masked(text)

    def _file_patch(self, review: _Review, path: str, max_chars: int) -> str:
        pair = review.pairs[path]
        origin = f" from {self._undoer.label(pair.origin.path)}" if pair.origin else ""
        text = f"=== {path} ({pair.status}{origin})\n"
        if any(self._workspace.holds_secrets(str(s.path)) for s in (pair.step, pair.origin) if s):
            return text + "[left out, as it may hold secrets]\n"
        for line in Comparison(pair, review.undoer.read_copy).diff.patch_lines():
            if len(text) > max_chars:
                return text + "[the rest is left out]\n"
            is_long = len(line) > LINE_MAX_CHARS
            text += f"{line[0]}[a long line]\n" if is_long else legible(line.rstrip("\r\n")) + "\n"
        return text

    def _excerpt(self, request: MaskExcerpt) -> ToolOutput:
        is_secret = any(map(self._workspace.holds_secrets, request.paths))
        return self._masked("" if is_secret else request.text)

    def _masked(self, text: str) -> ToolOutput:
        self._secrets.refresh(thoroughly=True)
        return ToolOutput(self._secrets.masker().text(text))


def _version_at(name: str) -> Version | None:
    with suppress(OSError):
        return versions.read(name, versions.try_lstat(name))[0]
    return None


def _is_still(name: str, version: Version | None) -> bool:
    return _version_at(name) == version


def _version(pair: FilePair) -> str:
    parts = *pair.old, *pair.new, *pair.step.current, pair.step.detail
    return digest_of(repr(parts).encode()).hex()
