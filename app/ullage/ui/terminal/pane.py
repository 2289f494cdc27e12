"""The pane under the conversation, with one shell for each project that it was opened in."""

import asyncio
import time

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from ullage.agent.api import ProjectFiles
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.dev_servers import address_buttons, open_address
from ullage.ui.quoting import quote, quote_button
from ullage.ui.terminal.view import TerminalView
from ullage.ui.theme.tokens import XS, M, S
from ullage.ui.transcript.links import file_at, is_web
from ullage.ui.widgets import Button, ElidedLabel, Icon, Label, column, icon_button, refill, row
from ullage_daemon.protocol.user_shell import ShellOutput

# Output is applied in pieces, and the window gets a turn whenever they have taken this long.
_PIECE_CHARS, _SLICE_S = 1024, 0.005
_QUIET_MS = 700


class TerminalPane(QWidget):
    """One project's terminal. Its shell goes on while the pane is hidden."""

    closed = Signal()
    dragged = Signal(int)
    """Carries how far up the pane's top edge has been dragged."""

    def __init__(self, state: AppState, files: ProjectFiles, workspace: str) -> None:
        super().__init__()
        self._state, self._files, self._workspace = state, files, workspace
        self._is_started = False
        self._running: asyncio.Task[object] | None = None
        self._addresses: tuple[str, ...] = ()
        self.view = view = TerminalView()
        self._shell = files.shell(view.emulator.screen.rows, view.emulator.screen.columns)
        self._status, self._links = ElidedLabel(kind="caption"), row(spacing=0)
        self._problem = Label(kind="danger", wrap=True)
        self._problem.setContentsMargins(M, S, M, 0)
        self._problem.hide()
        self._quote = quote_button(self._quote_selection)
        self._restart = Button("Start again", "quiet", icon="retry", on_click=self.start)
        self._end = icon_button("stop", "End the shell", self._hang_up)
        hide = icon_button("chevron-down", "Hide the terminal", self.closed.emit)
        bar = _DragBar(self)
        parts = self._status, self._links, self._quote, self._restart, self._end, hide
        bar.setLayout(
            layout := row(Icon("terminal"), Label(" Terminal ", "strong"), *parts, spacing=XS)
        )
        layout.setContentsMargins(M, XS, S, XS)
        layout.setStretchFactor(self._status, 1)
        bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(column(bar, self._problem, view, spacing=0))
        self.setFocusProxy(view)
        # A command may have changed the branch or the files, which the window shows.
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(state.git_changed)
        view.typed.connect(self._type)
        view.answered.connect(self._type)
        view.grid_changed.connect(self._shell.resize)
        view.selection_changed.connect(lambda: self._quote.setVisible(view.has_selection))
        view.quote_wanted.connect(self._quote_selection)
        view.link_clicked.connect(self._open_link)

    def start(self) -> None:
        """Start a shell, unless one is running."""
        self.view.setFocus()
        if not self._is_started:
            self.view.fit()
            self._set_status("Starting…", is_started=True)
            self._problem.hide()
            self._state.tasks.spawn(self._run())

    async def _run(self) -> None:
        self._running, status = asyncio.current_task(), "The shell was ended."
        try:
            status = f"The shell exited with code {await self._shell.run(self._show)}."
        except UllageError as error:
            status, is_lost = "", error.code == "daemon_died"
            lost = "The shell is gone, because the connection to the project was lost."
            self._problem.present(lost if is_lost else error.message)
        finally:
            self.view.emulator.reset()
            self.view.feed("\r\n" * bool(self.view.emulator.screen.x))
            self._show_addresses(())
            self._state.busy_terminals.discard(self._workspace)
            self._running = None
            self._set_status(status, is_started=False)

    async def _show(self, output: ShellOutput) -> None:
        self._status.setText(self._shell.name)
        self._show_addresses(output.addresses)
        if output.has_job or output.addresses:
            self._state.busy_terminals.add(self._workspace)
        else:
            self._state.busy_terminals.discard(self._workspace)
        if "\n" in output.text and not output.addresses:
            self._quiet.start()
        pause_at_s = time.monotonic() + _SLICE_S
        for start in range(0, len(output.text), _PIECE_CHARS):
            self.view.feed(output.text[start : start + _PIECE_CHARS])
            if time.monotonic() > pause_at_s:
                await asyncio.sleep(0)
                pause_at_s = time.monotonic() + _SLICE_S

    def _set_status(self, status: str, *, is_started: bool) -> None:
        self._is_started = is_started
        self._status.setText(status)
        self._restart.setVisible(not is_started)
        self._end.setVisible(is_started)

    def _show_addresses(self, addresses: tuple[str, ...]) -> None:
        if addresses != self._addresses:
            self._addresses = addresses
            refill(self._links, address_buttons(self._state, self._files, addresses))

    def _type(self, keys: bytes) -> None:
        if self._is_started:
            self._shell.write(keys)
        elif keys == b"\r":
            self.start()

    def _hang_up(self) -> None:
        if self._running:
            self._running.cancel()

    def _quote_selection(self) -> None:
        quote(self._state, self._files, "Terminal output", self.view.selected_text)

    def _open_link(self, address: str) -> None:
        if is_web(address):
            open_address(self._state, self._files, address)
        elif file := file_at(address):
            self._state.file_wanted.emit(*file)


class _DragBar(QFrame):
    def __init__(self, pane: TerminalPane) -> None:
        super().__init__()
        self._pane, self._held_at = pane, 0.0
        self.setObjectName("terminal_bar")
        self.setCursor(Qt.CursorShape.SplitVCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held_at = event.position().y()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pane.dragged.emit(round(self._held_at - event.position().y()))
