"""Runs scheduled tasks for as long as the app is open or in the tray, and reports each result."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileSystemWatcher, QObject, Qt, QTimer

from ullage.domain.errors import SetupError
from ullage.domain.options import ConversationSpec
from ullage.ui import conversations
from ullage.ui.app_state import AppState

if TYPE_CHECKING:
    from ullage.agent.api import RunReport, Scheduler

# Timers stand still while a computer sleeps, so the clock is read again this often.
_CLOCK_CHECK_S = 60


class ScheduleController(QObject):
    """With no task to come it has no timer, and wakes only if some process changes the tasks."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler: Scheduler | None = None
        self._reported: set[int] = set()
        self._first_new_id: int | None = None
        """The runs before this one had ended at launch. They are not reported."""
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(lambda: state.tasks.spawn(self._poll(is_change=False)))
        state.switched.connect(self._begin)

    def _begin(self) -> None:
        state = self._state
        if self._scheduler is None and state.agent:
            self._scheduler = state.agent.scheduler
            with suppress(OSError):  # In a read-only home, no task can be stored either.
                self._scheduler.change_stamp.touch()
            watcher = QFileSystemWatcher([str(self._scheduler.change_stamp)], self)
            watcher.fileChanged.connect(lambda: state.tasks.spawn(self._poll(is_change=True)))
            state.tasks.spawn(self._poll(is_change=True))

    async def _poll(self, *, is_change: bool) -> None:
        scheduler = self._scheduler
        assert scheduler
        self._timer.start(_CLOCK_CHECK_S * 1000)  # If this poll fails, the next one tries again.
        if is_change:
            await self._follow_runs(scheduler)
        tasks, now_s = await scheduler.tasks(), time.time()
        times_s = [task.next_run_s for task in tasks if task.next_run_s is not None]
        if times_s or any(task.is_running for task in tasks):
            wait_s = min([_CLOCK_CHECK_S, *(at_s - now_s for at_s in times_s if at_s > now_s)])
            self._timer.start(int(wait_s * 1000) + 1)
        else:
            self._timer.stop()
        if tasks:
            with suppress(SetupError):  # A banner already shows the mistake in config.toml.
                await scheduler.tick(attended=True)

    async def _follow_runs(self, scheduler: "Scheduler") -> None:
        state = self._state
        ended = self._newly_ended(await scheduler.runs())
        state.opened.update({each.id: each for each in scheduler.conversations})
        await self._replace_detached()
        if ended:
            await conversations.refresh_list(state)
            state.spent.emit()
        for window in state.windows:
            window.schedules_changed.emit()
        for report in reversed(ended):
            state.run_ended.emit(report)

    def _newly_ended(self, reports: "list[RunReport]") -> "list[RunReport]":
        ended = {each.run.id: each for each in reports if each.run.is_tidied}
        if self._first_new_id is None:
            open_ids = [each.run.id for each in reports if not each.run.is_tidied]
            self._first_new_id = min([max(ended, default=0) + 1, *open_ids])
            self._reported.update(ended)
        new_ids = [n for n in ended if n >= self._first_new_id and n not in self._reported]
        self._reported.update(new_ids)
        return [ended[run_id] for run_id in new_ids]

    async def _replace_detached(self) -> None:
        """A conversation whose worktree was removed goes on in the project's own folder."""
        state = self._state
        for conversation in [each for each in state.opened.values() if each.is_detached]:
            if state.opened.pop(conversation.id, None) and (window := state.showing(conversation)):
                await conversations.bring_forward(window, ConversationSpec(resume=conversation.id))
