"""Offers to fetch ripgrep, without which the model can't search."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ullage.domain.errors import UllageError
from ullage.settings.home import Home
from ullage.settings.programs import CHANNEL, fetch_program, plan_fetch, size_label
from ullage.ui.background_job import BackgroundJob
from ullage.ui.theme.tokens import M, S
from ullage.ui.widgets import Button, Card, Icon, Label, column, plain_tip, row

_OFFER = "The model searches with ripgrep, which is not installed. Fetch it from conda-forge?"


class RipgrepOffer(QWidget):
    """A slim banner. It connects to nothing until it is asked to."""

    done = Signal()
    """This is emitted when ripgrep has been fetched, or the user has declined it."""

    def __init__(self, home: Home, *, channel: str = CHANNEL) -> None:
        super().__init__()
        self._home, self._channel = home, channel
        self._job = BackgroundJob(self)
        self._message = Label(_OFFER, wrap=True)
        self._fetch = Button("Fetch ripgrep", icon="download")
        self._decline = Button("Not now", "quiet", on_click=self._cancel_or_decline)
        parts = row(Icon("search"), self._message, self._decline, self._fetch)
        parts.setStretch(1, 1)
        card = Card(parts)
        card.body.setContentsMargins(M, S, S, S)
        self.setLayout(column(card))
        self._fetch.clicked.connect(lambda: self._job.start(self._install))
        self._job.changed.connect(self._refresh)
        self._job.failed.connect(self._report)

    async def _install(self) -> None:
        self._set_message("Looking for ripgrep…")
        plan = await plan_fetch(self._home, "ripgrep", channel=self._channel)
        self._set_message(f"Fetching ripgrep, {size_label(plan.download_bytes)}…")
        await fetch_program(self._home, plan)
        self._finish()

    def _cancel_or_decline(self) -> None:
        if self._job.running:
            self._job.cancel()
            self._set_message(_OFFER)
        else:
            self._finish()

    def _finish(self) -> None:
        self.hide()
        self.done.emit()

    def _refresh(self) -> None:
        self._fetch.setEnabled(not self._job.running)
        self._decline.present("Cancel" if self._job.running else "Not now")

    def _report(self, error: UllageError) -> None:
        self._set_message(error.message, error.detail)
        self._fetch.present("Try again", "retry")

    def _set_message(self, text: str, detail: str = "") -> None:
        self._message.setText(text)
        self._message.setToolTip(plain_tip(detail))
