"""`apply_patch`: adds, updates, moves and deletes files, all of them or none."""

import bisect
import os
from collections.abc import Iterator
from typing import NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.tools import ApplyPatch, FilePatch, PatchHunk, ToolOutput
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools import notebook, pending, rewrite
from ullage_daemon.tools.change import refuse_quoted_mask
from ullage_daemon.tools.diff import changes, split_lines
from ullage_daemon.tools.locate import Match, SourceText, with_lf
from ullage_daemon.tools.lookalikes import as_on_disk, refuse_lookalike
from ullage_daemon.tools.pending import PendingChange, PendingFile
from ullage_daemon.tools.whitespace import Replacement
from ullage_daemon.workspace import Workspace


def apply_patch(
    workspace: Workspace, history: History, request: ApplyPatch, on_written: pending.OnWritten
) -> ToolOutput:
    with pending.pending_change(workspace, request, on_written) as change:
        patcher = _Patcher(workspace, change, request.permitted)
        try:
            return change.finish(history, "\n".join(map(patcher.apply, request.files)))
        except pending.PartlyWrittenError:
            raise
        except RefusedError as error:
            message = str(error).removeprefix("Nothing was written: ")
            raise RefusedError(f"No file was changed. {message}") from None


class _Patcher:
    def __init__(
        self, workspace: Workspace, change: PendingChange, permitted: tuple[str, ...]
    ) -> None:
        self._workspace = workspace
        self._change = change
        self._permitted = permitted

    def apply(self, patch: FilePatch) -> str:
        file = self._file(patch.path, removing=patch.action == "delete" or bool(patch.move_to))
        if file.after is None:
            refuse_lookalike(self._workspace, file.path, creating=patch.action == "add")
        if patch.action == "add":
            return self._add(file, patch.content)
        if file.after is None:
            raise file.missing()
        if patch.action == "delete":
            file.after = None
            return f"Deleted {file.name}."
        earlier = file.after
        if patch.hunks:
            _update(file, patch.hunks)
        if patch.move_to and (target := self._file(patch.move_to)) is not file:
            return self._move(file, target)
        return f"{file.name} is unchanged." if file.after == earlier else f"Edited {file.name}."

    def _file(self, path: str, *, removing: bool = False) -> PendingFile:
        named = as_on_disk(self._workspace, path)
        resolved = self._workspace.resolve(named)
        if str(resolved) not in self._permitted:
            raise RefusedError(f"{path} led somewhere else a moment ago. Try again.")
        if removing and (self._workspace.root / os.path.expanduser(named)).is_symlink():  # noqa: PTH111
            raise RefusedError(f"{path} is a symbolic link. Move or delete it with a command.")
        return self._change.file(resolved)

    def _add(self, file: PendingFile, content: str) -> str:
        """Add a file. Deleting one and adding it again replaces it, and is checked as such."""
        file.after = file.before
        file.set_text(rewrite.overwrite(file.text() if file.before else "", content), content)
        self._change.require_seen(file)
        file.is_known = True
        return f"{'Added' if file.before is None else 'Wrote'} {file.name}."

    def _move(self, file: PendingFile, target: PendingFile) -> str:
        # Where letter case is ignored, deleting the old name would delete the new one too.
        if (
            file.before is not None
            and target.before is not None
            and file.path.samefile(target.path)
        ):
            raise RefusedError(f"{file.name} and {target.name} are one file. Rename it with mv.")
        if target.after not in (None, target.before):
            raise RefusedError(f"The patch both changes {target.name} and moves a file over it.")
        target.after, file.after = file.after, None
        self._change.require_seen(target)
        target.moved_from, target.is_known = file.moved_from or file, file.is_known
        return f"Moved {file.name} to {target.name}."


def _update(file: PendingFile, hunks: tuple[PatchHunk, ...]) -> None:
    text = file.text()
    try:
        patched = patched_text(text, hunks)
    except RefusedError as error:
        if notebook.is_notebook(file.name, text):
            raise RefusedError(f"{file.name} is a notebook. Use edit_file on its cells.") from None
        raise RefusedError(f"In {file.name}, {error}") from None
    file.set_text(patched, "".join(map(_added_text, hunks)))


def _added_text(hunk: PatchHunk) -> str:
    old, new = split_lines(hunk.old_text), split_lines(hunk.new_text)
    return "".join(line for c in changes(old, new) for line in new[c.new_start : c.new_end])


def patched_text(text: str, hunks: tuple[PatchHunk, ...]) -> str:
    """Apply the hunks. A file that lacks its final line break still lacks it afterwards."""
    lacks_end = bool(text) and not text.endswith("\n")
    ended = text + rewrite.line_end(text) * lacks_end
    source = SourceText(with_lf(ended))
    replacements = []
    for number, hunk, match in sorted(_placed(source, hunks), key=lambda each: each.match):
        try:
            replacements.append(rewrite.replace_match(source, match, hunk.old_text, hunk.new_text))
        except RefusedError as error:  # noqa: PERF203
            raise RefusedError(f"hunk {number} failed. {error}") from None
    patched = rewrite.splice(ended, _trimmed(source, replacements))
    return patched.removesuffix("\n").removesuffix("\r") if lacks_end else patched


def _trimmed(source: SourceText, replacements: list[Replacement]) -> Iterator[Replacement]:
    """Drop each replacement's unchanged outer lines, which a neighbouring hunk may quote too."""
    for start, end, text in replacements:
        old, new = split_lines(source.text[start:end]), split_lines(text)
        if found := list(changes(old, new)):
            first, last = found[0], found[-1]
            yield Replacement(
                start + sum(map(len, old[: first.old_start])),
                end - sum(map(len, old[last.old_end :])),
                "".join(new[first.new_start : last.new_end]),
            )


class _Placed(NamedTuple):
    number: int
    hunk: PatchHunk
    match: Match


def _placed(source: SourceText, hunks: tuple[PatchHunk, ...]) -> list[_Placed]:
    """Hunks come in the file's order, which may settle where a repeated passage is meant.

    Each is put as early as that order allows, and then as late. Where those differ, the patch has
    two meanings.
    """
    earliest: list[Match] = []
    options: list[list[Match]] = []
    for number, hunk in enumerate(hunks, 1):
        try:
            after = earliest[-1].start if earliest else -1
            options.append(_candidates(source, hunk, after))
        except RefusedError as error:
            raise RefusedError(f"hunk {number} {error}") from None
        if hunk.old_text and (hunk, options[-1][0]) in zip(hunks, earliest, strict=False):
            raise RefusedError(
                f"hunk {number} repeats an earlier one, and has no place of its own."
            )
        earliest.append(options[-1][0])
    limit = len(source.text) + 1
    for number, matches in reversed(list(enumerate(options, 1))):
        possible = [match for match in matches if match.start < limit] or matches
        if len(possible) > 1:
            raise RefusedError(
                f"hunk {number} matches {len(possible)} places. Add lines of context, or a line "
                f"from above it after @@.{source.places(possible)}"
            )
        limit = possible[0].start
    return [_Placed(n, *each) for n, each in enumerate(zip(hunks, earliest, strict=True), 1)]


def _candidates(source: SourceText, hunk: PatchHunk, after: int) -> list[Match]:
    """Where the hunk may go: if possible past `after`, and with its exact white space."""
    text, old = source.text, hunk.old_text
    refuse_quoted_mask(text, old)
    anchors = _anchor_lines(source, hunk.anchors)
    if not old:
        if anchors and not hunk.at_end and "\n" in text[anchors[0] : -1]:
            raise RefusedError("only adds lines. Add a line of context to show where they go.")
        return [Match(len(text), len(text))]
    earlier: list[Match] = []
    last_word_end = len(text.rstrip())
    for find in (source.exact_lines, lambda quote: source.inexact(quote, whole_lines=True)):
        matches = [match for match in find(old) if not hunk.at_end or match.end >= last_word_end]
        if later := _first_after_each(anchors, [m for m in matches if m.start > after]):
            return later
        earlier = earlier or _first_after_each(anchors, matches)
    if earlier:
        return earlier
    if elsewhere := source.inexact(old, whole_lines=True):
        where = "at the end of the file" if hunk.at_end else "after its @@ line"
        raise RefusedError(f"is not {where}. It is {source.excerpt(*elsewhere[0][:2])}")
    raise RefusedError(f"was not found. {source.nearest(old)}")


def _first_after_each(anchors: list[int], matches: list[Match]) -> list[Match]:
    if not anchors:
        return matches
    starts = [match.start for match in matches]
    indexes = {bisect.bisect_left(starts, anchor) for anchor in anchors}
    return [matches[index] for index in sorted(indexes - {len(matches)})]


def _anchor_lines(source: SourceText, anchors: tuple[str, ...]) -> list[int]:
    """The start of each line that the last anchor may mean."""
    lines: list[int] = []
    for anchor in anchors:
        # `@@ class Cart` is the usual way to name the line `class Cart(Base):`.
        found = source.inexact(anchor, whole_lines=True) or source.inexact(anchor.strip())
        leading = [
            m for m in found if not source.text[source.line_start(m.start) : m.start].strip()
        ]
        found = _first_after_each(lines, leading or found)
        if not found:
            raise RefusedError(f"has an @@ line that was not found. {source.nearest(anchor)}")
        lines = [source.line_start(match.start) for match in found]
    return lines
