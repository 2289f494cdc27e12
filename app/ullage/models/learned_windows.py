"""Windows learned from refusals, kept for each endpoint and model across restarts."""

import asyncio
from pathlib import Path

from ullage.domain.frozen import Frozen
from ullage.models.json_cache import read_saved, save
from ullage.models.window_sources import LearnedWindow


class _SavedWindows(Frozen):
    lessons: dict[str, LearnedWindow]


class LearnedWindows:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lessons: dict[str, LearnedWindow] = {}
        self._writing = asyncio.Lock()

    def load(self) -> None:
        self._lessons = self._read()

    def get(self, key: str) -> LearnedWindow | None:
        return self._lessons.get(key)

    def keep(self, key: str, lesson: LearnedWindow | None) -> None:
        """Remember a window, or forget one if given None. `flush` writes that to disk."""
        self._lessons = _with(self._lessons, key, lesson)

    async def flush(self, key: str) -> None:
        async with self._writing:
            await asyncio.to_thread(self._write, key, self.get(key))

    def _read(self) -> dict[str, LearnedWindow]:
        return (read_saved(self._path, _SavedWindows) or _SavedWindows(lessons={})).lessons

    def _write(self, key: str, lesson: LearnedWindow | None) -> None:
        # Read again, to keep what another Ullage has learned meanwhile.
        save(self._path, _SavedWindows(lessons=_with(self._read(), key, lesson)))


def _with(
    lessons: dict[str, LearnedWindow], key: str, lesson: LearnedWindow | None
) -> dict[str, LearnedWindow]:
    others = {name: kept for name, kept in lessons.items() if name != key}
    return others | {key: lesson} if lesson else others
