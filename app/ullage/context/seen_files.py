"""The record of which files the model has seen, and how much of each."""

from collections.abc import Iterable

from ullage.domain.messages import ToolResult
from ullage_daemon.protocol.seen import SeenFile


class SeenFiles:
    """A read counts from the model's next reply, since a write beside it was made without it."""

    def __init__(self) -> None:
        self._by_path: dict[str, SeenFile] = {}
        self._unsent: list[SeenFile] = []

    def of(self, paths: Iterable[str]) -> tuple[SeenFile, ...]:
        return tuple(self._by_path[path] for path in paths if path in self._by_path)

    def add(self, result: ToolResult) -> None:
        if result.name == "read_file":
            self._unsent += result.seen
            return
        written = {seen.path: seen for seen in result.seen}
        self._by_path |= written
        self._unsent = [seen for seen in self._unsent if seen.path not in written]

    def begin_reply(self) -> None:
        _add_pages(self._by_path, self._unsent)
        self._unsent.clear()

    def snapshot(self) -> tuple[SeenFile, ...]:
        """For a compaction, after which the results that it replaces are not read again."""
        by_path = dict(self._by_path)
        _add_pages(by_path, self._unsent)
        return tuple(by_path.values())

    def restore(self, snapshot: Iterable[SeenFile]) -> None:
        """What is known already came later than the snapshot."""
        later, self._by_path = self._by_path, {seen.path: seen for seen in snapshot}
        _add_pages(self._by_path, later.values())


def _add_pages(by_path: dict[str, SeenFile], pages: Iterable[SeenFile]) -> None:
    for page in pages:
        by_path[page.path] = page.after(by_path.get(page.path))
