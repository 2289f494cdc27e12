"""The sheet that shows what other agents' logs hold, and imports it when the user says so."""

from functools import partial

from PySide6.QtWidgets import QWidget

from ullage.agent.api import ImportReport
from ullage.ui.app_state import AppState
from ullage.ui.conversations import refresh_list
from ullage.ui.overlay import Sheet
from ullage.ui.setup.import_step import ScrollingContent
from ullage.ui.setup.step import SetupStep
from ullage.ui.widgets import Label
from ullage.ui.wording import count

_ABOUT = (
    "Search and continue your conversations from Claude Code and Codex. "
    "Their logs are only read, and nothing is sent."
)


class ConversationImportSheet(Sheet):
    def __init__(self, owner: QWidget, state: AppState) -> None:
        super().__init__(owner, 560)
        self._state = state
        self._step = step = SetupStep("Import conversations", _ABOUT)
        self._headline, self._costs = Label(kind="strong", wrap=True), Label(wrap=True)
        for label in (self._headline, self._costs):
            label.setMinimumWidth(1)  # A long path must not widen the sheet.
            step.body.addWidget(label)
            label.hide()
        step.back.present("Cancel")
        step.proceed.present("Import")
        step.went_back.connect(self.dismiss)
        step.proceed.clicked.connect(lambda: self._start(dry_run=False))
        step.job.changed.connect(self._refresh)
        self.present(ScrollingContent(step), focus=step.back)
        self._start(dry_run=True)

    def _start(self, *, dry_run: bool) -> None:
        self._step.notice.hide()
        self._step.back.setFocus()
        self._step.job.start(partial(self._run, dry_run=dry_run))

    async def _run(self, *, dry_run: bool) -> None:
        state = self._state
        assert state.agent
        try:
            report = await state.agent.importer.run(dry_run=dry_run, on_progress=self._progress)
        finally:
            if not dry_run:  # What was stored before a failure or Cancel stays.
                state.tasks.spawn(refresh_list(state))
                if state.conversation and not state.is_new:
                    state.tasks.spawn(state.conversation.sync())
        self._show(report)

    def _progress(self, done: int, logs: int) -> None:
        self._step.bar.setRange(0, logs)
        self._step.bar.setValue(done)

    def _show(self, report: ImportReport) -> None:
        step = self._step
        self._headline.present(report.headline)
        self._costs.present("\n".join(report.cost_lines))
        if report.warnings:
            step.notice.say(f"{count(len(report.warnings), 'log')} left out.", report.warnings[0])
        if not (report.is_dry_run and report.changed):
            step.proceed.hide()
            step.back.present("Close")

    def _refresh(self) -> None:
        step = self._step
        step.bar.setVisible(step.job.running)
        step.status.setText("Reading the logs…" if step.job.running else "")
        step.proceed.setEnabled(not step.job.running)
