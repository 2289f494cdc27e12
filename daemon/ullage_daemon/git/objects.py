"""Reads blobs out of git's object folders, for undo, which keeps no copy of a clean tracked file.

Git runs in an empty repository of our own that borrows those folders, with no settings at all, so
nothing that a project's repository names is ever run.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ullage_daemon.git.index import GitIndex, common_dir, git_dir, read_index, small_file

# Git itself packs loose objects once there are 6,700. This many in one folder of 256 is 10,000.
_MANY_LOOSE = 40
_ID_BYTES = 20
_CONFIG_TIMEOUT_S = 5
_CONVERSION_SETTINGS = r"^(core\.(autocrlf|attributesfile)|filter\..*)$"
# A file that is as long as Git LFS's pointer to it would pass the check of sizes.
_LFS_POINTER_MAX_BYTES = 200
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class ObjectReader:
    def __init__(self, program: str, repository: Path) -> None:
        self._program, self._repository = program, repository
        self.own_objects = repository / "objects"
        """Object files that are put here are read before the borrowed ones."""

    def differing(self, sizes: Collection[tuple[bytes, int]]) -> set[bytes]:
        """The ids of those blobs that are missing, or that have another size."""
        with self._answers("--batch-check=%(objectsize)", [blob for blob, _ in sizes]) as answers:
            lines = answers.read().splitlines()
        lines += [b""] * (len(sizes) - len(lines))
        pairs = zip(sizes, lines, strict=True)
        return {blob for (blob, size), line in pairs if line != b"%d" % size}

    def contents(
        self, blobs: Iterable[bytes], piece_bytes: int
    ) -> Iterator[tuple[int, Iterator[bytes]]]:
        """The size and the pieces of each blob that there is. Use the pieces before going on."""
        with self._answers("--batch=%(objectsize)", blobs) as answers:
            while line := answers.readline():
                if line.strip().isdigit():
                    lengths = (min(piece_bytes, left) for left in range(int(line), 0, -piece_bytes))
                    pieces = map(answers.read, lengths)
                    yield int(line), pieces
                    for _ in pieces:
                        pass
                    answers.readline()

    @contextmanager
    def _answers(self, option: str, blobs: Iterable[bytes]) -> Iterator[IO[bytes]]:
        settings = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        with tempfile.TemporaryFile(dir=self._repository) as questions:
            questions.write(b"".join(blobs).hex("\n", _ID_BYTES).encode())
            questions.seek(0)
            with subprocess.Popen(
                [self._program, f"--git-dir={self._repository}", "cat-file", "--buffer", option],
                cwd=self._repository,
                env=settings | {"SYSTEMROOT": os.environ.get("SYSTEMROOT", "")},
                stdin=questions,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=_NO_WINDOW,
            ) as process:
                assert process.stdout is not None
                yield process.stdout


@contextmanager
def reading(program: str, folders: Iterable[Path], scratch_dir: Path) -> Iterator[ObjectReader]:
    with tempfile.TemporaryDirectory(dir=scratch_dir) as name:
        repository = Path(name)
        for folder in ("refs", "objects/info"):
            (repository / folder).mkdir(parents=True)
        (repository / "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (repository / "objects/info/alternates").write_bytes(b"\n".join(map(bytes, folders)))
        yield ObjectReader(program, repository)


def has_many_loose(objects: Path) -> bool:
    """Whether there are many loose objects, judged from one folder as git does."""
    try:
        return len(os.listdir(objects / "17")) > _MANY_LOOSE  # noqa: PTH208 (names are enough)
    except OSError:
        return False


class BlobSource:
    """Says which files of a checkout git has byte for byte.

    The index shows that a blob was made from a file, but a filter or a line-end setting may have
    changed the content on the way. All of those but a custom filter and an encoding also change
    its size, so sizes are compared, and a checkout with either of the two lends nothing.
    """

    def __init__(self, top: Path, program: str, scratch_dir: Path) -> None:
        self.objects = common_dir(git_dir(top)) / "objects"
        self._index = read_index(top)
        self._differing: set[bytes] = set()
        self.is_checked = True
        """False if the sizes have yet to be compared, because that would take seconds."""
        settings = _conversion_settings(program, top)
        attributes = _attributes(top, self._index, settings)
        filters = {key.split(".")[1] for key in settings if key.startswith("filter.")}
        self._min_bytes = _LFS_POINTER_MAX_BYTES if filters else 0
        if filters - {"lfs"} or b"working-tree-encoding" in attributes:
            self._index = GitIndex()
        elif attributes or "core.autocrlf" in settings or not has_many_loose(self.objects):
            with reading(program, [self.objects], scratch_dir) as reader:
                self._differing = reader.differing(self._index.blob_sizes())
        else:
            self.is_checked = False

    def blobs(
        self, prefix: bytes, statuses: Mapping[bytes, os.stat_result], max_bytes: int
    ) -> dict[bytes, bytes]:
        """The blobs of those of a folder's files that git has, by the files' names."""
        return {
            name: blob
            for name, blob in self._index.blobs_of(prefix, statuses).items()
            if self._min_bytes <= statuses[name].st_size <= max_bytes
            and blob not in self._differing
        }


def _conversion_settings(program: str, top: Path) -> dict[str, str]:
    """List the settings that convert content. This runs none of the programs that they name."""
    try:
        outcome = subprocess.run(
            [program, "config", "--null", "--get-regexp", _CONVERSION_SETTINGS],
            cwd=top,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=_CONFIG_TIMEOUT_S,
            creationflags=_NO_WINDOW,
        )
    except subprocess.TimeoutExpired as error:
        raise OSError("git did not list its settings") from error
    return dict(re.findall(r"([^\n\0]+)\n?([^\0]*)\0", os.fsdecode(outcome.stdout)))


def _attributes(top: Path, index: GitIndex, settings: dict[str, str]) -> bytes:
    """The text of every attributes file that applies somewhere in the checkout."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    users = settings.get("core.attributesfile") or f"{config_home}/git/attributes"
    names = [".gitattributes", *map(os.fsdecode, index.ending_in(b"/.gitattributes"))]
    files = [top / name for name in (*names, os.path.expanduser(users))]  # noqa: PTH111
    return b"".join(map(small_file, [*files, common_dir(git_dir(top)) / "info/attributes"]))
