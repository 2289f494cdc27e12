"""Makes a row from a setting's description, and saves what is given in it at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.settings.config_file import BadValueError, KeyPath
from ullage.ui.app_state import AppState
from ullage.ui.settings.controls import Control, Prices
from ullage.ui.settings.rows import SettingRow, group
from ullage.ui.settings.saving import save
from ullage.ui.theme.tokens import XL
from ullage.ui.widgets import column, holder


@dataclass(frozen=True)
class Setting:
    key: str
    """As in config.toml, with dots."""
    title: str
    about: str
    control: Callable[[Agent], Control]


Groups = Mapping[str, Sequence[Setting | Callable[[AppState], QWidget]]]
"""By title. A row that is not in config.toml is given as what makes it."""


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
        control.given.connect(self._take)
        state.watch(self._refresh, state.configured)
        self._refresh()

    def value(self) -> Any:
        return reduce(getattr, self.key.split("."), self.agent.config)

    def changes(self, value: Any) -> Mapping[KeyPath, object]:
        return {tuple(self.key.split(".")): value}

    def _refresh(self) -> None:
        if not self._unsaved:
            self._control.present(self.value())

    def _take(self) -> None:
        try:
            value = self._control.read()
        except UllageError as error:
            self.complain(error.message)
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
            self.complain(f"This {failure.problem}.")
        else:
            self.complain(failure.message if failure else "")
        if not failure:
            self._settle(value)
        self._refresh()

    def _settle(self, saved: Any) -> None:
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
    def make(each: Setting | Callable[[AppState], QWidget]) -> QWidget:
        return make_field(state, agent, each) if isinstance(each, Setting) else each(state)

    cards = (group(title, *map(make, rows)) for title, rows in groups.items())
    return holder(column(*cards, spacing=XL))
