"""The Schedules page: the tasks, and the results of their latest runs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QWidget

from ullage.agent.api import (
    Agent,
    RunReport,
    TaskReport,
    ceiling_label,
    describe_schedule,
    time_label,
)
from ullage.domain.errors import UllageError
from ullage.domain.schedules import RunOutcome, ScheduledTask, TaskDefinition
from ullage.domain.text import shorten
from ullage.ui import conversations
from ullage.ui.app_state import AppState
from ullage.ui.overlay import confirm
from ullage.ui.page import Page, PageButton, section
from ullage.ui.schedules.task_sheet import TaskSheet, open_new_task
from ullage.ui.theme.tokens import XS, L, M
from ullage.ui.widgets import (
    Button,
    ElidedLabel,
    Icon,
    Label,
    add_parts,
    column,
    holder,
    icon_button,
    refill,
    row,
)
from ullage.ui.wording import project_name

_NO_TASKS = (
    "No tasks yet. A task runs a prompt on a schedule, under a limit that it can't pass, so you "
    "know the most it can cost before it starts. Choose New task to make one."
)
_ABOUT = "Tasks run while Ullage is open or in the tray. After sleep, missed runs become one."
_DETAIL_CHARS = 300
_ICONS = {
    None: ("running", "accent"),
    RunOutcome.COMPLETED: ("check", "accent"),
    RunOutcome.FAILED: ("warning", "danger"),
    RunOutcome.STOPPED: ("stop", "muted"),
}


class SchedulesPage(Page):
    def __init__(self, state: AppState, agent: Agent) -> None:
        new = PageButton("New task", "plus", lambda: open_new_task(self, state))
        super().__init__(state, "Schedules", new)
        self.setObjectName("schedules")
        self._agent, self._scheduler = agent, agent.scheduler
        self._tasks, self._runs = column(spacing=L), column(spacing=L)
        self._shown: dict[QBoxLayout, object] = {}
        self._results = section("Results", self._runs)
        self._results.hide()
        tasks = section("Tasks", self._tasks, Label(_ABOUT, "caption", wrap=True))
        add_parts(self.body, [tasks, self._results])
        state.schedules_changed.connect(self.refresh)
        state.listed.connect(self.refresh)

    async def load(self) -> None:
        tasks, runs = await self._scheduler.tasks(), await self._scheduler.runs()
        if self._has_changed(self._tasks, tasks):
            lines = list(map(self._task_line, tasks))
            self._refill(self._tasks, lines or [Label(_NO_TASKS, "muted", wrap=True)])
        if self._has_changed(self._runs, [(each, self._waits(each)) for each in runs]):
            self._refill(self._runs, list(map(self._run_line, runs)))
        self._results.setVisible(bool(runs))

    def _has_changed(self, layout: QBoxLayout, content: object) -> bool:
        has_changed, self._shown[layout] = self._shown.get(layout) != content, content
        return has_changed

    def _refill(self, layout: QBoxLayout, lines: Sequence[QWidget]) -> None:
        """Replace the lines, and keep the keyboard on the button that does the same job."""
        focused = self.window().focusWidget()
        job = focused.property("job") if focused and self.isAncestorOf(focused) else None
        refill(layout, lines)
        for button in (each for line in lines for each in line.findChildren(Button)):
            if job and button.property("job") == job:
                button.setFocus()

    def _task_line(self, report: TaskReport) -> QWidget:
        task, spawn = report.task, self.state.tasks.spawn
        is_paused = task.pause_reason is not None
        status = Label(report.status, "warning" if task.pause_reason else "caption", wrap=True)
        words = [ElidedLabel(task.title, "strong"), status]
        buttons = {"remove": icon_button("close", "Remove", partial(self._remove, task))}
        if definition := task.definition:
            words.insert(1, Label(_summary(definition), "muted", wrap=True))
            run = Button("Run now", "quiet", on_click=lambda: self._run_now(task))
            run.setEnabled(not report.is_running)
            pause = Button("Resume" if is_paused else "Pause", "quiet")
            pause.clicked.connect(lambda: spawn(self._scheduler.set_paused(task.id, not is_paused)))
            edit = icon_button("edit", "Edit", lambda: self._edit(definition, task.id))
            buttons = {"run": run, "pause": pause, "edit": edit} | buttons
        icon = Icon("pause") if is_paused else Icon("clock", "accent")
        return _line(icon, words, buttons, task.id, task.title)

    def _run_line(self, report: RunReport) -> QWidget:
        run, buttons = report.run, dict[str, Button]()
        headline = "Needs you" if self._waits(report) else report.headline
        facts = f"{headline} · {report.facts} · {time_label(run.started_at_s)}"
        words = [ElidedLabel(report.task.title, "strong"), Label(facts, "muted", wrap=True)]
        is_ok = run.outcome in (None, RunOutcome.COMPLETED)
        details = [report.message, report.last_reply if is_ok else ""]
        words += [Label(shorten(d, _DETAIL_CHARS), "caption", wrap=True) for d in details if d]
        if run.conversation_id and report.last_reply is not None:
            show = partial(self._open, run.conversation_id)
            if run.changed_files:
                buttons["review"] = Button("Review changes", on_click=lambda: show(reviews=True))
            buttons["open"] = Button("Open", "quiet", on_click=lambda: show(reviews=False))
        icon = Icon(*_ICONS.get(run.outcome, ("warning", "warning")))
        return _line(icon, words, buttons, str(run.id), report.task.title)

    def _waits(self, report: RunReport) -> bool:
        status = self.state.status_of(report.run.conversation_id or "")
        return report.run.outcome is None and status == "waiting"

    def _edit(self, definition: TaskDefinition, task_id: str) -> None:
        TaskSheet(self, self.state, self._agent, definition, task_id)

    def _run_now(self, task: ScheduledTask) -> None:
        self.state.tasks.spawn(self._scheduler.run_now(task.id, attended=True))

    def _remove(self, task: ScheduledTask) -> None:
        state, scheduler = self.state, self._scheduler
        about = "It will not run again. Its conversations, and their changes, are kept."
        question = f"Remove “{task.title}”?"
        confirm(
            self, question, about, "Remove", lambda: state.tasks.spawn(scheduler.remove(task.id))
        )

    def _open(self, conversation_id: str, *, reviews: bool) -> None:
        state = self.state

        async def show() -> None:
            shown_in = await conversations.open_conversation(state, conversation_id)
            if reviews:
                shown_in.changes_wanted.emit(None)

        state.tasks.spawn(show())


def _summary(task: TaskDefinition) -> str:
    place = project_name(task.folder) + ", in a new worktree" * task.worktree
    check = task.stop_conditions.check
    parts = [describe_schedule(task.schedule), place, task.model, check and f"until {check} passes"]
    lines = [" · ".join(filter(None, parts))]
    with suppress(UllageError):  # The task's status says what is wrong with its time.
        lines.append(ceiling_label(task.schedule, task.stop_conditions, time.time()))
    return "\n".join(lines)


def _line(
    icon: Icon, words: Sequence[QWidget], buttons: dict[str, Button], key: str, title: str
) -> QWidget:
    for job, button in buttons.items():
        button.setProperty("job", f"{job} {key}")
        button.setToolTip("" if button.text() else button.accessibleName())
        button.setAccessibleName(f"{button.accessibleName()}: {title}")
    beside = column(row(*buttons.values(), spacing=XS), None)
    layout = row(column(icon, None), column(*words, spacing=XS), beside, spacing=M)
    layout.setStretch(1, 1)
    return holder(layout)
