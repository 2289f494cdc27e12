"""Edits what is remembered about a project. A proposed fact is kept only if it is ticked."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QWidget

from ullage.settings.config_file import edit_config, load_config
from ullage.ui.context.editing import EditingSheet
from ullage.ui.desk import Desk
from ullage.ui.settings.saving import reload_config
from ullage.ui.widgets import Label, Part

_ABOUT = "Facts about this project that every new conversation in it starts with."


async def edit_memory(owner: QWidget, desk: Desk) -> None:
    if desk.agent is None or desk.conversation is None:
        return
    memory, config_file = desk.conversation.context.memory, desk.agent.home.config_file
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
            await reload_config(desk)

    heading = "Proposed by the model. Tick those to keep; the rest are dropped."
    parts: list[Part] = [Label(heading, "strong", wrap=True), proposals] if items else []
    sheet = EditingSheet(owner, desk, "Project memory", _ABOUT, accepted)
    sheet.editor.setPlaceholderText("Nothing yet. Write one fact a line.")
    sheet.ask("Save", save, *parts, switch)
