"""Sheets for editing what the model is sent: a message, a summary or the project's memory."""

import asyncio
from collections.abc import Awaitable, Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QPlainTextEdit, QWidget

from ullage.domain.errors import UllageError
from ullage.settings.config_file import edit_config, load_config
from ullage.ui.app_state import AppState
from ullage.ui.overlay import FormSheet
from ullage.ui.settings.config_sync import reload_config
from ullage.ui.tasks import TaskRunner
from ullage.ui.widgets import Button, ErrorLabel, Label, Part


class EditingSheet(FormSheet):
    def __init__(
        self, owner: QWidget, tasks: TaskRunner, title: str, about: str, text: str
    ) -> None:
        super().__init__(owner, 640)
        self._tasks = tasks
        self._heading = [Label(title, "heading"), Label(about, "muted", wrap=True)]
        self.editor = QPlainTextEdit(plainText=text, tabChangesFocus=True)
        self.editor.setAccessibleName(title)

    def ask(self, verb: str, save: Callable[[str], Awaitable[None]], *parts: Part) -> None:
        """If `save` refuses the text, the sheet says why and keeps it."""

        async def submit() -> None:
            self.setEnabled(False)
            try:
                await save(self.editor.toPlainText())
            except UllageError as error:
                error_label.present(error.message)
                return
            finally:
                self.setEnabled(True)
                self.editor.setFocus()
            self.dismiss()

        error_label = ErrorLabel()
        accept = Button(verb, "primary", on_click=lambda: self._tasks.spawn(submit()))
        buttons = self.button_row(accept)
        self.present(*self._heading, self.editor, *parts, error_label, buttons, focus=self.editor)


_ABOUT_MEMORY = "Facts about this project that every new conversation in it starts with."


async def edit_memory(owner: QWidget, state: AppState) -> None:
    if state.agent is None or state.conversation is None:
        return
    memory, config_file = state.conversation.context.memory, state.agent.home.config_file
    was_on = (await asyncio.to_thread(load_config, config_file)).config.context.memory
    accepted, proposed = await memory.accepted(), await memory.proposed()

    proposals = QListWidget()
    proposals.setWordWrap(True)
    proposals.setMaximumHeight(128)
    proposals.setAccessibleName("Proposed facts")
    proposals.setSelectionMode(QListWidget.SelectionMode.NoSelection)
    items = [QListWidgetItem(line, proposals) for line in proposed.splitlines() if line.strip()]
    for item in items:
        item.setCheckState(Qt.CheckState.Unchecked)
    switch = QCheckBox("Use memory, in every project")
    switch.setChecked(was_on)

    async def save(text: str) -> None:
        ticked = [item.text() for item in items if item.checkState() is Qt.CheckState.Checked]
        await memory.accept("\n".join([text.strip(), *ticked]).strip())
        if switch.isChecked() != was_on:
            await asyncio.to_thread(edit_config, config_file, {("context", "memory"): not was_on})
            await reload_config(state)

    heading = "Proposed by the model. Tick those to keep; the rest are dropped."
    parts: list[Part] = [Label(heading, "strong", wrap=True), proposals] if items else []
    sheet = EditingSheet(owner, state.tasks, "Project memory", _ABOUT_MEMORY, accepted)
    sheet.editor.setPlaceholderText("Nothing yet. Write one fact a line.")
    sheet.ask("Save", save, *parts, switch)


_ABOUT_SUMMARY = (
    "The model will see this in place of the older part of the conversation. "
    "You can still read all of it, and undo this."
)


async def preview_summary(owner: QWidget, state: AppState, focus: str = "") -> None:
    if (conversation := state.conversation) is None:
        return
    draft = await conversation.context.draft(focus)

    async def apply(text: str) -> None:
        await conversation.context.apply_draft(None if text == draft else text)

    title = f"Summary of “{conversation.title[:40]}”"
    EditingSheet(owner, state.tasks, title, _ABOUT_SUMMARY, draft).ask("Compact", apply)
