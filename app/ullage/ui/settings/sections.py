"""The sections of Settings, in order. Adding one takes a line here."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Agent
from ullage.ui.desk import Desk
from ullage.ui.mcp.section import McpSection
from ullage.ui.settings.descriptions import BUDGETS, CONTEXT, GENERAL, PERMISSIONS
from ullage.ui.settings.form import Groups
from ullage.ui.settings.models import models_section
from ullage.ui.settings.permissions import permissions_section
from ullage.ui.settings.providers import providers_section
from ullage.ui.usage.budget_sheet import ABOUT_BUDGETS


@dataclass(frozen=True)
class Section:
    icon: str
    make: Callable[[Desk, Agent], QWidget] | None = None
    """Without it, the section is a form of its `groups`."""
    groups: Groups = field(default_factory=dict)
    """The palette finds the section by the settings in these."""
    about: str = ""


SECTIONS = {
    "General": Section("settings", groups=GENERAL),
    "Models": Section("spark", models_section),
    "Providers and keys": Section("key", providers_section),
    "Budgets": Section("chart", groups=BUDGETS, about=ABOUT_BUDGETS),
    "Permissions": Section("shield", permissions_section, PERMISSIONS),
    "MCP servers": Section("server", McpSection),
    "Context": Section("compact", groups=CONTEXT),
}
