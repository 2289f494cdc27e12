"""The Settings page, which takes the whole window: its sections down the side, and one of them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from ullage.agent.api import Agent
from ullage.ui.app_state import AppState
from ullage.ui.banners import Banner, ConfigBanner, open_config
from ullage.ui.line_list import LineList, ListLine
from ullage.ui.page_switch import SetupMaker
from ullage.ui.settings.form import form
from ullage.ui.settings.models import model_form
from ullage.ui.settings.saving import reload_config
from ullage.ui.settings.sections import SECTIONS
from ullage.ui.theme.tokens import XL, XS, L, S, keep_styled, scaled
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

_SIDE_PX, _WIDTH_PX = 216, 680


class SettingsPage(QWidget):
    def __init__(self, state: AppState, agent: Agent, make_setup: SetupMaker) -> None:
        super().__init__()
        self._state, self._agent, self._make_setup = state, agent, make_setup
        self._above = ""
        """The page that Esc leads to."""
        self._sections = LineList("Sections")
        self._sections.chosen.connect(lambda line: state.page_wanted.emit(f"settings/{line.key}"))
        back = Button("Back to the conversation", "nav", icon="arrow-left")
        back.setToolTip("Esc")
        back.clicked.connect(lambda: state.page_wanted.emit(""))
        file = Button("Open config.toml", "nav", icon="file")
        file.clicked.connect(lambda: state.tasks.spawn(open_config(state)))
        side = QFrame()
        side.setObjectName("sidebar")
        side.setLayout(column(back, self._sections, file, margin=S))
        keep_styled(side, lambda: side.setFixedWidth(scaled(_SIDE_PX)))

        self._trouble, mistake = Banner(), ConfigBanner(state)
        for banner in (self._trouble, mistake):
            banner.setObjectName("on_page")
        self._content = column()
        right = column(mistake, self._trouble, self._content, spacing=0)
        right.setStretch(2, 1)
        self.setLayout(row(side, right, spacing=0))
        self.setFocusProxy(self._sections)
        state.tasks.failed.connect(self._trouble.report)
        mistake.refresh()

    def open(self, place: str) -> None:
        """`place` is a section's name, with more after a slash for a page within Models."""
        name, is_within, model_id = place.partition("/")
        name = name if name in SECTIONS else next(iter(SECTIONS))
        self._sections.set_lines(
            [
                ListLine(key=n, text=n, icon=s.icon, is_current=n == name)
                for n, s in SECTIONS.items()
            ]
        )
        self._sections.setCurrentRow(list(SECTIONS).index(name))
        self._above = f"settings/{name}" if is_within else ""
        self._trouble.say("")
        self.setFocus()  # Which also saves what was being typed.
        if is_within and not model_id:
            content = self._setup()
        else:
            content = _scrolling(*self._model(model_id) or self._section(name))
        refill(self._content, [content])
        if is_within:
            content.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._state.page_wanted.emit(self._above)

    def _section(self, name: str) -> list[Part]:
        state, agent, section = self._state, self._agent, SECTIONS[name]
        body = section.make(state, agent) if section.make else form(state, agent, section.groups)
        about = [Label(section.about, "muted", wrap=True)] if section.about else []
        return [column(Label(name, "title"), *about, spacing=XS), body]

    def _model(self, model_id: str) -> list[Part]:
        if (spec := self._agent.catalog.specs().get(model_id)) is None:
            return []
        back = icon_button(
            "arrow-left", "All models", lambda: self._state.page_wanted.emit(self._above)
        )
        title = row(back, ElidedLabel(spec.name(None), "title"), None)
        return [title, model_form(self._state, self._agent, spec)]

    def _setup(self) -> QWidget:
        state, page = self._state, self._make_setup(self._agent.home)
        page.set_cancellable(True)
        page.finished.connect(lambda: state.tasks.spawn(reload_config(state)))
        for signal in (page.finished, page.cancelled):
            signal.connect(lambda: state.page_wanted.emit(self._above))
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
