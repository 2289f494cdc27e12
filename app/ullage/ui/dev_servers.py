"""The buttons that show a dev server's address, and open it in the browser."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.widgets import Button, plain_tip

if TYPE_CHECKING:
    from ullage.agent.api import ProjectFiles

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def address_buttons(
    state: AppState, files: "ProjectFiles", addresses: Iterable[str]
) -> list[Button]:
    buttons = []
    for address in addresses:
        place, act = urlsplit(address).netloc, partial(open_address, state, files, address)
        button = Button(place, "quiet", icon="open", on_click=act)
        button.setObjectName("address")
        button.setAccessibleName(f"Open {place} in the browser")
        button.setToolTip(plain_tip(f"Open {address} in the browser"))
        buttons.append(button)
    return buttons


def open_address(state: AppState, files: "ProjectFiles", address: str) -> None:
    """Open an address that was printed on the project's machine, which may be another one."""

    async def open_in_browser() -> None:
        url = QUrl(address)
        if url.host() in _LOOPBACK and url.port() > 0:
            url = QUrl(await files.local_address(address))
        if not QDesktopServices.openUrl(url):
            raise UllageError("no_browser", f"No browser could be started. Open {url.toString()}.")

    state.tasks.spawn(open_in_browser())
