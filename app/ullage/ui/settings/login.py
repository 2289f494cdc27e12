"""The switch that starts Ullage at login. The desktop keeps that, and not config.toml."""

from ullage.domain.errors import UllageError
from ullage.settings.autostart import set_start_at_login, starts_at_login
from ullage.ui.app_state import AppState
from ullage.ui.settings.rows import SettingRow
from ullage.ui.settings.switch import Switch


def login_row(_: AppState) -> SettingRow:
    def flip(is_on: bool) -> None:
        try:
            set_start_at_login(is_on)
        except UllageError as error:
            line.complain(error.message)
            switch.setChecked(not is_on)
        else:
            line.complain("")

    switch = Switch("Start at login")
    switch.setChecked(starts_at_login())
    switch.clicked.connect(flip)
    line = SettingRow(switch.text(), "In the tray, if the desktop has one.", switch)
    return line
