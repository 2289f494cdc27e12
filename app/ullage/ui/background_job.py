"""Runs one piece of work at a time for a form, and cancels it when the form goes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from PySide6.QtCore import QObject, Signal

from ullage.domain.errors import UllageError


class BackgroundJob(QObject):
    """Work that ends with its widget. Starting new work cancels the old."""

    failed = Signal(UllageError)
    changed = Signal()
    """Work has started or ended."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        tasks = self._tasks = list[asyncio.Task[None]]()
        parent.destroyed.connect(lambda: _cancel(tasks))

    @property
    def running(self) -> bool:
        return bool(self._tasks)

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        _cancel(self._tasks)
        self._tasks.append(asyncio.create_task(self._run(work)))
        self.changed.emit()

    def cancel(self) -> None:
        _cancel(self._tasks)
        self.changed.emit()

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        failure = None
        try:
            await work()
        except UllageError as error:
            failure = error
        except Exception as error:  # Whatever it was, the page must not wait for ever.
            logging.getLogger(__name__).exception("Unforeseen failure")
            message = "Ullage met a fault of its own. Try again."
            failure = UllageError("internal", message, str(error))
        if asyncio.current_task() in self._tasks:
            self._tasks.clear()
            if failure:
                self.failed.emit(failure)
            self.changed.emit()


def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    while tasks:
        task = tasks.pop()
        if not task.get_loop().is_closed():
            task.cancel()
