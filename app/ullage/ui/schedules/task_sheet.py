"""The form that adds or changes a scheduled task."""

import time

from PySide6.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from ullage.agent.api import (
    Agent,
    ceiling_label,
    next_runs,
    parse_schedule,
    schedule_text,
    time_label,
)
from ullage.domain.errors import UllageError
from ullage.domain.messages import UserMessage
from ullage.domain.modes import MODES, Mode
from ullage.domain.schedules import Schedule, TaskDefinition
from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation
from ullage.ui.overlay import FormSheet
from ullage.ui.theme.tokens import XS, M, scaled
from ullage.ui.usage.stop_conditions import StopConditionFields, drop_down, form
from ullage.ui.widgets import Button, Card, ErrorLabel, Label, row
from ullage.ui.wording import project_name, short_path

_PROMPT_HEIGHT = 76
_USUAL_TIME = Schedule(words="every weekday at 9")
_NO_LIMIT = "Give a limit to see the most that this can cost."


class TaskSheet(FormSheet):
    def __init__(
        self,
        owner: QWidget,
        state: AppState,
        agent: Agent,
        task: TaskDefinition,
        task_id: str | None = None,
    ) -> None:
        super().__init__(owner, 600)
        self._state, self._agent, self._task, self._task_id = state, agent, task, task_id
        self._is_saving = False
        self._prompt = QPlainTextEdit(task.prompt, tabChangesFocus=True)
        self._prompt.setPlaceholderText("What should the agent do each time?")
        self._prompt.setAccessibleName("Prompt")
        self._prompt.setFixedHeight(scaled(_PROMPT_HEIGHT))
        self._when = QLineEdit(schedule_text(task.schedule))
        self._when.setPlaceholderText("every weekday at 9, tomorrow at 18:00, or a cron line")
        self._when.setAccessibleName("When")
        folders = [task.folder, *(each.project for each in state.summaries)]
        projects = {each: f"{project_name(each)}  ({short_path(each)})" for each in folders}
        self._project = drop_down("Project", projects, task.folder)
        models = {model.id: model.name for model in agent.catalog.models()}
        self._model = drop_down("Model", models, task.model or agent.catalog.default_id or "")
        modes = {mode.value: name for mode, (name, _) in MODES.items() if mode is not Mode.FULL}
        self._mode = drop_down("Permissions", modes, task.mode.value)
        self._worktree = QCheckBox("In a new git worktree")
        self._worktree.setChecked(task.worktree)
        self._fields = fields = StopConditionFields(task.stop_conditions, "Required")
        self._next, self._ceiling = Label(kind="muted", wrap=True), Label(kind="strong", wrap=True)
        self._error = ErrorLabel()
        forecast = Card(self._ceiling, self._next, margin=M)
        forecast.body.setSpacing(XS)
        for field in (self._when, fields.amount, fields.check):
            field.returnPressed.connect(self._submit)
            field.textChanged.connect(self._forecast)
        fields.unit.currentIndexChanged.connect(self._forecast)
        where = row(self._project, self._worktree, spacing=M)
        where.setStretch(0, 1)
        how = row(self._model, self._mode)
        how.setStretch(0, 1)
        self._forecast()
        self.present(
            Label("Edit the task" if task_id else "New scheduled task", "heading"),
            self._prompt,
            form(
                ("When", self._when),
                ("Limit for each run", fields.limit),
                ("Check", fields.check),
                ("Project", where),
                ("Model", how),
            ),
            forecast,
            self._error,
            self.button_row(Button("Save", "primary", on_click=self._submit)),
            focus=self._when if task.prompt else self._prompt,
        )

    def _schedule(self) -> Schedule:
        """A time that was not edited keeps its time zone, and may be one that has passed."""
        text, stored = self._when.text(), self._task.schedule
        is_unchanged = self._task_id and text == schedule_text(stored)
        return stored if is_unchanged else parse_schedule(text, time.time())

    def _forecast(self) -> None:
        self._error.hide()
        now_s, ceiling, upcoming = time.time(), _NO_LIMIT, ""
        try:
            schedule = self._schedule()
            upcoming = f"Next: {' · '.join(map(time_label, next_runs(schedule, now_s)))}"
            conditions = self._fields.read()
            if conditions.max_cost or conditions.max_tokens:
                ceiling = ceiling_label(schedule, conditions, now_s)
        except UllageError as error:
            ceiling, upcoming = "", error.message
        self._ceiling.present(ceiling)
        self._next.setText(upcoming)

    def _submit(self) -> None:
        if not self._is_saving:
            self._is_saving = True
            self._state.tasks.spawn(self._save())

    async def _save(self) -> None:
        model = self._model.currentData() or None
        self.setEnabled(False)
        try:
            task = TaskDefinition(
                prompt=self._prompt.toPlainText(),
                folder=self._project.currentData(),
                schedule=self._schedule(),
                stop_conditions=self._fields.read(),
                model=model,
                effort=self._task.effort if model == self._task.model else None,
                mode=Mode(self._mode.currentData()),
                worktree=self._worktree.isChecked(),
            )
            await self._agent.scheduler.save(task, self._task_id)
        except UllageError as error:
            self.setEnabled(True)
            self._error.present(error.message)
            self._field_for(error.code).setFocus()
        else:
            self.dismiss()
            self._state.page_wanted.emit("schedules")
        finally:
            self._is_saving = False

    def _field_for(self, error_code: str) -> QWidget:
        if not self._prompt.toPlainText().strip():
            return self._prompt
        fields = {"bad_time": self._when, "no_such_folder": self._project}
        return fields.get(error_code, self._fields.amount)


def open_new_task(owner: QWidget, state: AppState, prompt: str = "") -> None:
    """Start from the project, the model, the limit and the check of the conversation in front."""
    assert state.agent
    if (front := state.conversation) is None:
        message = "Open a folder first, because a task works in a project."
        state.tasks.failed.emit(UllageError("no_folder", message))
        return
    task = TaskDefinition(
        prompt=prompt,
        folder=front.files.origin,
        schedule=_USUAL_TIME,
        stop_conditions=front.stop_conditions,
        model=front.model_id,
        effort=front.effort,
    )
    TaskSheet(owner, state, state.agent, task)


async def schedule_conversation(owner: QWidget, state: AppState, conversation_id: str) -> None:
    """Bring a conversation to the front, and open the form on its first message."""
    await open_conversation(state, conversation_id)
    if (conversation := state.conversation) and conversation.id == conversation_id:
        await conversation.sync()
        first = await conversation.history.between(UserMessage, 0, None, limit=1)
        texts = (entry.event.text for entry in first if isinstance(entry.event, UserMessage))
        open_new_task(owner, state, "".join(texts))
