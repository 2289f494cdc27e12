"""The Permissions section, with the standing rules of the project in front."""

from functools import partial

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent, ProjectFiles
from ullage.permissions.rules import Rule
from ullage.ui.desk import Desk
from ullage.ui.settings.descriptions import PERMISSIONS
from ullage.ui.settings.form import form
from ullage.ui.settings.rows import LiveGroup, SettingRow, group
from ullage.ui.theme.tokens import XL
from ullage.ui.widgets import Button, column, holder
from ullage.ui.wording import project_name


def permissions_section(desk: Desk, agent: Agent) -> QWidget:
    parts = [form(desk, agent, PERMISSIONS)]
    if desk.conversation:
        project = desk.conversation.files
        parts.append(LiveGroup(desk, lambda: list(project.rules), partial(_rules, desk, project)))
    return holder(column(*parts, spacing=XL))


def _rules(desk: Desk, project: ProjectFiles, rules: list[Rule]) -> QWidget:
    async def forget(rule: Rule) -> None:
        await project.forget_rule(rule)
        desk.configured.emit()

    def line(rule: Rule) -> SettingRow:
        remove = Button("Remove")
        remove.setAccessibleName(f"Remove the rule: {rule}")
        remove.clicked.connect(lambda: desk.tasks.spawn(forget(rule)))
        return SettingRow(str(rule), "", remove)

    empty = SettingRow(
        "Nothing yet", "What you allow for good, when the model asks, is listed here."
    )
    title = f"Always allowed in “{project_name(project.origin)}”"
    return group(title, *[line(rule) for rule in rules] or [empty])
