"""The Settings page, which takes the whole window, and `SECTIONS`, the list of its sections."""

from collections.abc import Callable
from dataclasses import field
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from ullage.agent.api import Agent, ProjectFiles
from ullage.permissions.rules import Rule
from ullage.ui.app_state import AppState
from ullage.ui.banners import Banner, ConfigBanner, open_config
from ullage.ui.line_list import LineList, ListLine
from ullage.ui.mcp.section import McpSection
from ullage.ui.page_switch import SetupMaker
from ullage.ui.settings.config_sync import reload_config
from ullage.ui.settings.descriptions import BUDGETS, CONTEXT, GENERAL, PERMISSIONS
from ullage.ui.settings.form import Groups, LiveGroup, SettingRow, form, group
from ullage.ui.settings.hooks import ABOUT_HOOKS, HooksSection
from ullage.ui.settings.models import model_form, models_section
from ullage.ui.settings.providers import providers_section
from ullage.ui.theme.tokens import XL, XS, L, S, keep_styled, scaled
from ullage.ui.usage.budget_sheet import ABOUT_BUDGETS
from ullage.ui.voice.settings import VOICE
from ullage.ui.widgets import (
    Button,
    ElidedLabel,
    Label,
    Part,
    centred,
    column,
    holder,
    icon_button,
    refill,
    row,
)
from ullage.ui.wording import project_name
from ullage_daemon.protocol.records import record

_SIDE_PX, _WIDTH_PX = 216, 680


@record
class Section:
    icon: str
    make: Callable[[AppState, Agent], QWidget] | None = None
    """Without `make`, the section is a form of its `groups`."""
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
    "Hooks": Section("hook", HooksSection, about=ABOUT_HOOKS),
    "Context": Section("compact", groups=CONTEXT),
    "Voice": Section("microphone", groups=VOICE),
}


class SettingsPage(QWidget):
    def __init__(self, state: AppState, agent: Agent, make_setup: SetupMaker) -> None:
        super().__init__()
        self._state, self._agent, self._make_setup = state, agent, make_setup
        self._parent_page = ""
        """Esc leads to this page."""
        self._sections = LineList("Sections")
        self._sections.chosen.connect(lambda line: state.page_wanted.emit(f"settings/{line.key}"))
        back = Button("Back", "nav", icon="arrow-left")
        back.setAccessibleName("Back to the conversation")
        back.setToolTip("Esc")
        back.clicked.connect(lambda: state.page_wanted.emit(""))
        file = Button("Open config.toml", "nav", icon="file")
        file.clicked.connect(lambda: state.tasks.spawn(open_config(state)))
        side = QFrame()
        side.setObjectName("sidebar")
        side.setLayout(column(back, self._sections, file, margin=S))
        keep_styled(side, lambda: side.setFixedWidth(scaled(_SIDE_PX)))

        self._error_banner, config_banner = Banner(), ConfigBanner(state)
        for banner in (self._error_banner, config_banner):
            banner.setObjectName("on_page")
        self._content = column()
        right = column(config_banner, self._error_banner, self._content, spacing=0)
        right.setStretch(2, 1)
        self.setLayout(row(side, right, spacing=0))
        self.setFocusProxy(self._sections)
        state.tasks.failed.connect(self._error_banner.report)
        config_banner.refresh()

    def open(self, place: str) -> None:
        """`place` is a section's name, with more after a slash for a page within Models."""
        name, is_within, model_id = place.partition("/")
        name = name if name in SECTIONS else next(iter(SECTIONS))
        lines = [
            ListLine(key=n, text=n, icon=s.icon, is_current=n == name) for n, s in SECTIONS.items()
        ]
        self._sections.set_lines(lines)
        self._sections.setCurrentRow(list(SECTIONS).index(name))
        self._parent_page = f"settings/{name}" if is_within else ""
        self._error_banner.say("")
        self.setFocus()  # Moving the focus also saves what was being typed.
        if is_within and not model_id:
            content = self._setup()
        else:
            content = _scrolling(*self._model(model_id) or self._section(name))
        refill(self._content, [content])
        if is_within:
            content.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._state.page_wanted.emit(self._parent_page)

    def _section(self, name: str) -> list[Part]:
        state, agent, section = self._state, self._agent, SECTIONS[name]
        body = section.make(state, agent) if section.make else form(state, agent, section.groups)
        about = [Label(section.about, "muted", wrap=True)] if section.about else []
        return [column(Label(name, "title"), *about, spacing=XS), body]

    def _model(self, model_id: str) -> list[Part]:
        if (spec := self._agent.catalog.specs().get(model_id)) is None:
            return []
        back = icon_button(
            "arrow-left", "All models", lambda: self._state.page_wanted.emit(self._parent_page)
        )
        title = row(back, ElidedLabel(spec.name(None), "title"), None)
        return [title, model_form(self._state, self._agent, spec)]

    def _setup(self) -> QWidget:
        state, page = self._state, self._make_setup(self._agent.home)
        page.set_cancellable(True)
        page.finished.connect(lambda: state.tasks.spawn(reload_config(state)))
        for signal in (page.finished, page.cancelled):
            signal.connect(lambda: state.page_wanted.emit(self._parent_page))
        return page


def _scrolling(*parts: Part) -> QScrollArea:
    stack = column(*parts, spacing=XL)
    stack.addStretch(1)
    middle = holder(stack)
    keep_styled(middle, lambda: middle.setMaximumWidth(scaled(_WIDTH_PX)))
    layout = centred(middle)
    layout.setContentsMargins(XL, XL + L, XL, XL)
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    area.setWidget(holder(layout))
    return area
