"""What a search that found nothing tells the model about the files that it left out."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ullage_daemon import cuts
from ullage_daemon.tools.textfile import open_regular, read_bounded
from ullage_daemon.workspace import Workspace

UNCHECKED = 'Ignored files, if there are any, were not searched. glob="*" includes them.'

_DOCUMENT_SUFFIXES = (".pdf", ".docx")
# The look for links and documents covers the top of a project, in a few milliseconds.
_MOST_ENTRIES = 2000
# These are full of links that no one means to search.
_INSTALLED = ("node_modules", "venv")


def hidden_results(
    root: Path, admitted: list[bytes], outside_glob: list[bytes], *, is_listing: bool
) -> list[str]:
    """One sentence for each filter that hid a result. `admitted` are those that the glob allows."""
    examples: dict[str, bytes] = {}
    for path in sorted(admitted, key=len):
        is_binary = not is_listing and _is_binary(root / os.fsdecode(path))
        examples.setdefault("binary" if is_binary else "ignored", path)
    if outside_glob:
        examples["glob"] = min(outside_glob, key=len)
    sentences = {
        "ignored": 'Skipped {}, which matches but is ignored. Give it as path, or use glob="*".',
        "glob": "Skipped {}, which matches but is outside the glob.",
        "binary": "Skipped {}, which matches but is binary.",
    }
    return [
        sentence.format(cuts.as_text(examples[kind]))
        for kind, sentence in sentences.items()
        if kind in examples
    ]


def never_searched(workspace: Workspace, folder: Path, *, is_listing: bool) -> list[str]:
    """A link out of the folder, and a document whose text is compressed, if it has such."""
    sentences: dict[str, str] = {}
    for entry in itertools.islice(_entries(workspace, folder), _MOST_ENTRIES):
        if entry.is_symlink():
            leads_out = not Path(os.path.realpath(entry)).is_relative_to(folder)
            if leads_out and os.path.exists(entry):  # noqa: PTH110 - it never raises
                sentence = "Links were not followed, such as {}. Give one as path."
                sentences.setdefault(sentence, entry.path)
        elif not is_listing and entry.name.lower().endswith(_DOCUMENT_SUFFIXES):
            sentence = "PDF and Word files were not searched, such as {}. Use read_file."
            sentences.setdefault(sentence, entry.path)
    return [
        sentence.format(cuts.as_text(os.fsencode(workspace.name(Path(path)))))
        for sentence, path in sentences.items()
    ]


def _entries(workspace: Workspace, top: Path) -> Iterator[os.DirEntry[str]]:
    """The shallowest first."""
    folders = deque([top])
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if not is_folder:
                    yield entry
                elif not (entry.name.startswith(".") or entry.name in _INSTALLED):
                    yield entry
                    if not workspace.is_private(Path(entry)):
                        folders.append(Path(entry))


def _is_binary(path: Path) -> bool:
    """As ripgrep judges it: by a NUL anywhere, unless a byte order mark says UTF-16."""
    with contextlib.suppress(OSError), open_regular(path, path.name) as file:
        data, _ = read_bounded(file, 2**20)
        return b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return False
