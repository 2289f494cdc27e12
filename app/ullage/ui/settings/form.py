"""The rows and groups of Settings, and forms made from `Setting`s, which save each edit at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget
from shiboken6 import isValid

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.settings.config_file import BadValueError, KeyPath
from ullage.ui.app_state import AppState
from ullage.ui.settings.config_sync import save
from ullage.ui.settings.controls import Control, Prices
from ullage.ui.theme.tokens import XL, XS, L, M, S
from ullage.ui.widgets import Card, ErrorLabel, Label, Part, column, holder, refill, row
from ullage_daemon.protocol.records import record


@record
class Setting:
    key: str
    """The key is the setting's dotted path in config.toml."""
    title: str
    about: str
    control: Callable[[Agent], Control]


Groups = Mapping[str, Sequence[Setting | Callable[[], QWidget]]]
"""This maps each group's title to its rows. A row that is not in config.toml is a factory."""


Data = TypeVar("Data")


class SettingRow(QFrame):
    """A name and what it means, with controls at the end and room for a mistake below."""

    def __init__(self, title: str, about: str = "", *controls: Part) -> None:
        super().__init__()
        self.title, self._about = Label(title, wrap=True), Label(kind="caption", wrap=True)
        self._error = ErrorLabel()
        self._error.setAlignment(Qt.AlignmentFlag.AlignRight)
        for label in (self.title, self._about, self._error):
            label.setMinimumWidth(1)  # A long address must not widen the page.
        words = column(None, self.title, self._about, None, spacing=2)
        line = row(words, row(*controls, spacing=XS), spacing=L)
        line.setStretch(0, 1)
        self.body = column(line, self._error, spacing=S)
        self.body.setContentsMargins(0, M, 0, M)
        self.setLayout(self.body)
        self.set_description(about)

    def set_description(self, about: str) -> None:
        self._about.present(about)

    def show_error(self, message: str) -> None:
        self._error.present(message)


def group(title: str, *rows: QWidget, beside: QWidget | None = None) -> QWidget:
    """A card of rows with rules between them. `beside` stands at the end of its title."""
    card = Card(*rows)
    card.body.setSpacing(0)
    card.body.setContentsMargins(L, 0, L, 0)
    for each in rows[1:]:
        each.setProperty("is_ruled", True)
    heading = row(Label(title, "strong"), None, *filter(None, [beside]))
    return holder(column(heading, card) if title else column(card))


class LiveGroup(QWidget, Generic[Data]):
    """A group that is rebuilt only when its data changes, so that the focus stays."""

    def __init__(
        self, state: AppState, read_data: Callable[[], Data], draw: Callable[[Data], QWidget]
    ) -> None:
        super().__init__()
        self._read_data, self._draw, self._drawn = read_data, draw, read_data()
        self._column = column(draw(self._drawn))
        self.setLayout(self._column)
        signals = state.configured, state.status_changed, state.servers_changed, state.model_changed
        state.watch(self._refresh, *signals)

    def _refresh(self) -> None:
        if (data := self._read_data()) != self._drawn:
            self._drawn = data
            refill(self._column, [self._draw(data)])


class SettingField(SettingRow):
    def __init__(self, state: AppState, agent: Agent, setting: Setting) -> None:
        self._control = control = setting.control(agent)
        is_wide = isinstance(control, Prices)
        super().__init__(setting.title, setting.about, *([] if is_wide else [control]))
        if is_wide:
            self.body.insertWidget(1, control)
        self._state, self.agent, self.key = state, agent, setting.key
        self._unsaved = 0
        control.setAccessibleName(setting.title)
        control.setAccessibleDescription(setting.about)
        control.committed.connect(self._commit)
        state.watch(self._refresh, state.configured)
        self._refresh()

    def value(self) -> Any:
        return reduce(getattr, self.key.split("."), self.agent.config)

    def changes(self, value: Any) -> Mapping[KeyPath, object]:
        return {tuple(self.key.split(".")): value}

    def _refresh(self) -> None:
        if not self._unsaved:
            self._control.present(self.value())

    def _commit(self) -> None:
        try:
            value = self._control.read()
        except UllageError as error:
            self.show_error(error.message)
        else:
            self._unsaved += 1
            self._state.tasks.spawn(self._save(value))

    async def _save(self, value: Any) -> None:
        failure = None
        try:
            if value != self.value():
                await save(self._state, self.changes(value))
        except UllageError as error:
            failure = error
        self._unsaved -= 1
        if not isValid(self):  # The section was left meanwhile.
            if failure:
                raise failure
            return
        if isinstance(failure, BadValueError):
            self.show_error(f"This {failure.problem}.")
        else:
            self.show_error(failure.message if failure else "")
        if not failure:
            self._clear_modified(value)
        self._refresh()

    def _clear_modified(self, saved: Any) -> None:
        """Let the file's value show again, unless more has been typed since."""
        try:
            if self._control.read() == saved:
                for entry in self.findChildren(QLineEdit):
                    entry.setModified(False)
        except UllageError:
            return


def form(
    state: AppState,
    agent: Agent,
    groups: Groups,
    make_field: Callable[[AppState, Agent, Setting], SettingField] = SettingField,
) -> QWidget:
    def make(each: Setting | Callable[[], QWidget]) -> QWidget:
        return make_field(state, agent, each) if isinstance(each, Setting) else each()

    cards = (group(title, *map(make, rows)) for title, rows in groups.items())
    return holder(column(*cards, spacing=XL))
