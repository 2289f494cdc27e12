"""The sections of Settings, in order. Adding one takes a line here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent, ProjectFiles
from ullage.permissions.rules import Rule
from ullage.ui.app_state import AppState
from ullage.ui.mcp.section import McpSection
from ullage.ui.settings.descriptions import BUDGETS, CONTEXT, GENERAL, PERMISSIONS
from ullage.ui.settings.form import Groups, LiveGroup, SettingRow, form, group
from ullage.ui.settings.models import models_section
from ullage.ui.settings.providers import providers_section
from ullage.ui.theme.tokens import XL
from ullage.ui.usage.budget_sheet import ABOUT_BUDGETS
from ullage.ui.widgets import Button, column, holder
from ullage.ui.wording import project_name


@dataclass(frozen=True)
class Section:
    icon: str
    make: Callable[[AppState, Agent], QWidget] | None = None
    """Without it, the section is a form of its `groups`."""
    groups: Groups = field(default_factory=dict)
    """The palette finds the section by the settings in these."""
    about: str = ""


def permissions_section(state: AppState, agent: Agent) -> QWidget:
    parts = [form(state, agent, PERMISSIONS)]
    if state.conversation:
        project = state.conversation.files
        parts.append(LiveGroup(state, lambda: list(project.rules), partial(_rules, state, project)))
    return holder(column(*parts, spacing=XL))


def _rules(state: AppState, project: ProjectFiles, rules: list[Rule]) -> QWidget:
    async def forget(rule: Rule) -> None:
        await project.forget_rule(rule)
        state.configured.emit()

    def line(rule: Rule) -> SettingRow:
        remove = Button("Remove", on_click=lambda: state.tasks.spawn(forget(rule)))
        remove.setAccessibleName(f"Remove the rule: {rule}")
        return SettingRow(str(rule), "", remove)

    empty = SettingRow(
        "Nothing yet", "What you allow for good, when the model asks, is listed here."
    )
    title = f"Always allowed in “{project_name(project.origin)}”"
    return group(title, *[line(rule) for rule in rules] or [empty])


SECTIONS = {
    "General": Section("settings", groups=GENERAL),
    "Models": Section("spark", models_section),
    "Providers and keys": Section("key", providers_section),
    "Budgets": Section("chart", groups=BUDGETS, about=ABOUT_BUDGETS),
    "Permissions": Section("shield", permissions_section, PERMISSIONS),
    "MCP servers": Section("server", McpSection),
    "Context": Section("compact", groups=CONTEXT),
}
