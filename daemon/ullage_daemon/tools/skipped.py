"""What a search that found nothing tells the model about the files that it left out."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ullage_daemon import truncation
from ullage_daemon.tools.textfile import open_regular, read_bounded
from ullage_daemon.workspace import Workspace

_DOCUMENT_SUFFIXES = (".pdf", ".docx")
# This much of a folder can be looked over, or searched, in a few milliseconds.
_SMALL_MAX_ENTRIES = 2000
_SMALL_MAX_BYTES = 50 * 2**20
_NAMES_SHOWN = 3
_TO_SEARCH_IGNORED = 'Give it as path, or use glob="*".'


class FolderSurvey:
    """A quick look at the top of a searched folder, ignored files included."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace
        self._folder = folder
        self._own: list[os.DirEntry[str]] = []
        entries = size_bytes = 0
        for entry, is_own in itertools.islice(self._walk(), _SMALL_MAX_ENTRIES):
            entries += 1
            self._own += [entry] * is_own
            with contextlib.suppress(OSError):
                size_bytes += entry.stat(follow_symlinks=False).st_size
        self.is_small = entries < _SMALL_MAX_ENTRIES and size_bytes < _SMALL_MAX_BYTES

    def links(self) -> list[str]:
        """Name a link that was not followed. One that stays inside the folder hides nothing."""
        links = (entry for entry in self._own if entry.is_symlink() and os.path.exists(entry))  # noqa: PTH110
        outward = (e for e in links if not Path(os.path.realpath(e)).is_relative_to(self._folder))
        return self._example("Links were not followed, such as {}. Give one as path.", outward)

    def documents(self) -> list[str]:
        """Name a PDF or Word file, whose text is compressed, so that no search can match it."""
        found = (entry for entry in self._own if entry.name.lower().endswith(_DOCUMENT_SUFFIXES))
        sentence = "PDF and Word files were not searched, such as {}. Use read_file."
        return self._example(sentence, found)

    def _example(self, sentence: str, entries: Iterator[os.DirEntry[str]]) -> list[str]:
        names = (self._workspace.name(Path(entry)) for entry in itertools.islice(entries, 1))
        return [sentence.format(truncation.as_text(os.fsencode(name))) for name in names]

    def _walk(self) -> Iterator[tuple[os.DirEntry[str], bool]]:
        """The project's own entries, shallowest first, and then the hidden and installed ones."""
        own, others = deque([self._folder]), deque[Path]()
        while own or others:
            is_in_own = bool(own)
            with contextlib.suppress(OSError), os.scandir((own or others).popleft()) as entries:
                for entry in entries:
                    is_aside = entry.name.startswith(".") or entry.name in ("node_modules", "venv")
                    is_own = is_in_own and not is_aside
                    yield entry, is_own
                    is_folder = entry.is_dir(follow_symlinks=False) and entry.name != ".git"
                    if is_folder and not self._workspace.is_private(Path(entry)):
                        (own if is_own else others).append(Path(entry))


def hidden_results(
    root: Path, admitted: list[bytes], outside_glob: list[bytes], *, is_listing: bool
) -> list[str]:
    """One sentence for each filter that hid a result. `admitted` are those that the glob allows."""
    examples: dict[str, bytes] = {}
    for path in sorted(admitted, key=len):
        is_binary = not is_listing and _is_binary(root / os.fsdecode(path))
        examples.setdefault("binary." if is_binary else f"ignored. {_TO_SEARCH_IGNORED}", path)
    if outside_glob:
        examples["outside the glob."] = min(outside_glob, key=len)
    return [
        f"Skipped {truncation.as_text(path)}, which matches but is {reason}"
        for reason, path in examples.items()
    ]


def unsearched(ignored: list[str]) -> list[str]:
    """Name the ignored paths of a folder that is too large to search them too."""
    names = sorted(ignored, key=lambda name: ("cache" in name, name.count(os.sep), name))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    listed = ", ".join(names[:_NAMES_SHOWN]) + more
    return [f"Skipped what is ignored: {listed}. {_TO_SEARCH_IGNORED}"] if names else []


def _is_binary(path: Path) -> bool:
    """Whether ripgrep takes a file for binary: it has a NUL, and no UTF-16 byte order mark."""
    with contextlib.suppress(OSError), open_regular(path, path.name) as file:
        data, _ = read_bounded(file)
        return b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return False
