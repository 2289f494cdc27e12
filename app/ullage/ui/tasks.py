"""Runs the window's background work, and reports what fails."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from ullage.domain.errors import UllageError

if TYPE_CHECKING:
    import asyncio


class TaskRunner(QObject):
    failed = Signal(object)
    """Carries an `UllageError` to show, or None when the last one no longer applies."""

    def __init__(self) -> None:
        super().__init__()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_stopped = False

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work` in the background, and tell the user if it fails."""
        import asyncio  # The first paint comes before the event loop, and does without it.

        if self._is_stopped:  # A timer's work would start a daemon that nothing closes.
            work.close()
            return
        task = asyncio.ensure_future(self.reporting(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it starts.

    def stop(self) -> list["asyncio.Task[None]"]:
        """Cancel all work, and take no more. Return the tasks to wait for."""
        self._is_stopped = True
        self.blockSignals(True)
        return [task for task in self._tasks if task.cancel()]

    async def reporting(self, work: Coroutine[Any, Any, object]) -> None:
        try:
            await work
        except UllageError as error:
            self.failed.emit(error)
        except Exception as error:
            import logging

            logging.getLogger(__name__).exception("Unforeseen failure")
            message = "Ullage met a fault of its own. Try again, and report it if it comes back."
            self.failed.emit(UllageError("internal", message, repr(error)))
