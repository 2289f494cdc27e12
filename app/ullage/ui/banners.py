"""Warning banners that belong to no turn, and the stack that holds them above the composer."""

import asyncio
import os

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from ullage.domain.errors import UllageError
from ullage.domain.locations import is_remote
from ullage.domain.text import shorten
from ullage.settings.files import write_private_file
from ullage.settings.home import Home
from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import M, S
from ullage.ui.widgets import (
    Button,
    Card,
    Icon,
    Label,
    Part,
    column,
    height_at,
    holder,
    icon_button,
    refill,
    row,
)

OUTSIDE_THE_SANDBOX = "It could then do all that you can, and so could any code that it calls."

_DETAIL_CHARS = 400
_PERCENT_OF_WINDOW = 36
_MIN_HEIGHT_PX = 48
_NAMES_MAX_CHARS = 80


class Banner(Card):
    def __init__(self, *buttons: Part) -> None:
        self._message = Label(wrap=True)
        self._message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._dismissed = ""
        close = icon_button("close", "Dismiss", self._dismiss)
        parts = row(Icon("warning", "warning"), self._message, *buttons, close)
        parts.setStretch(1, 1)
        super().__init__(parts, kind="warning_card")
        self.body.setContentsMargins(M, S, S, S)
        self.hide()

    def say(self, text: str, *, again: bool = False) -> None:
        """Show `text`, or hide if it is empty. A dismissed text comes back only with `again`."""
        self._message.setText(text)
        self._dismissed = self._dismissed if text else ""
        self.setVisible(bool(text) and (again or text != self._dismissed))

    def report(self, error: UllageError | None) -> None:
        self.say(error.message if error else "", again=True)

    def _dismiss(self) -> None:
        self._dismissed = self._message.text()
        self.hide()


def _config_button(state: AppState) -> Button:
    return Button("Open config.toml", on_click=lambda: state.tasks.spawn(open_config(state)))


class ConfigBanner(Banner):
    """Names a mistake in config.toml for as long as it is there."""

    def __init__(self, state: AppState) -> None:
        super().__init__(_config_button(state))
        self._state = state
        state.watch(self.refresh, state.configured, state.model_changed, state.status_changed)

    def refresh(self) -> None:
        if agent := self._state.agent:
            error = agent.config_error
            config_error = (
                error and f"{error.message} Until it is mended, settings stay as they were."
            )
            self.say(config_error or "\n".join(agent.config_notices[:3]))


class ErrorBanner(Banner):
    """Shows an error that belongs to no turn, with the button that mends it."""

    def __init__(self, state: AppState) -> None:
        self._remedy = row()
        super().__init__(self._remedy)
        self._state = state

    def report(self, error: UllageError | None) -> None:
        if error is None:
            self.say("")
            return
        from ullage.ui.remedies import for_the_window, remedy_buttons  # Few launches need it.

        state, is_in_the_file = self._state, error.code == "bad_config"
        buttons = [_config_button(state)] if is_in_the_file else remedy_buttons(error.code, state)
        refill(self._remedy, buttons[:1])
        message = for_the_window(error.code, error.message)
        self.say(f"{message}\n{error.detail[:_DETAIL_CHARS]}".strip(), again=True)


class Banners(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._config, self._error_banner = ConfigBanner(state), ErrorBanner(state)
        self._has_offered_ripgrep = False
        self._column = column(self._config, self._error_banner, BlockedHookBanner(state))
        self.setLayout(self._column)
        state.watch(self._refresh, state.project_changed, state.configured)
        state.tasks.failed.connect(self._report)

    def _report(self, error: UllageError | None) -> None:
        agent = self._state.agent
        is_shown = agent is not None and error is agent.config_error and self._config.isVisible()
        self._error_banner.report(None if is_shown else error)

    def _refresh(self) -> None:
        if (agent := self._state.agent) is None:
            return
        if self._lacks_ripgrep() and not self._has_offered_ripgrep:
            from ullage.ui.setup.ripgrep import RipgrepOffer

            self._has_offered_ripgrep = True
            self._column.addWidget(RipgrepOffer(agent.home))

    def _lacks_ripgrep(self) -> bool:
        conversation = self._state.conversation
        if (
            not conversation
            or not conversation.files.daemon_info
            or is_remote(conversation.workspace)
        ):
            return False
        return not conversation.files.daemon_info.has_ripgrep


async def open_config(state: AppState) -> None:
    """Open config.toml in the user's editor or, if none is known, with the desktop's default."""
    from ullage.ui.file_opening import detected_editor, start_editor

    path = Home.find().config_file
    if not await asyncio.to_thread(os.path.exists, path):
        await asyncio.to_thread(write_private_file, path, "")
    if editor := (state.agent and state.agent.config.appearance.editor) or detected_editor():
        await asyncio.to_thread(start_editor, editor, str(path.parent), path.name, 1)
    elif not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
        message = f"No editor was found to open {path} in. Name one in Settings, under General."
        raise UllageError("bad_editor", message)


class BarStack(QScrollArea):
    """The bars above the composer. Many at once scroll, and so leave room for the transcript."""

    def __init__(self, window: QWidget, *bars: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._heights_px: dict[Card, int] = {}
        self._bars = holder(column(*bars))
        self.setWidget(self._bars)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._laid_out = QTimer(self, singleShot=True, interval=0)
        self._laid_out.timeout.connect(self._reveal_changed_bar)
        window.installEventFilter(self)  # QScrollArea already filters the bars' events.

    def sizeHint(self) -> QSize:
        max_px = self.window().height() * _PERCENT_OF_WINDOW // 100
        return QSize(0, min(height_at(self._bars, self.width()), max_px))

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(0, _MIN_HEIGHT_PX))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind is QEvent.Type.Resize or (
            kind is QEvent.Type.LayoutRequest and watched is self._bars
        ):
            self.updateGeometry()
            self._laid_out.start()
        return super().eventFilter(watched, event)

    def _reveal_changed_bar(self) -> None:
        """Scroll to the topmost bar that has appeared or grown."""
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        shown = (bar for bar in self.findChildren(Card) if bar.isVisibleTo(self))
        before, self._heights_px = self._heights_px, {b: b.sizeHint().height() for b in shown}
        grown = (bar for bar, px in self._heights_px.items() if px > before.get(bar, 0))
        if bar := next(grown, None):
            self.ensureWidgetVisible(bar, 0, 0)


class TrustBanner(Banner):
    """Says that the project has MCP servers or hooks which wait for the user's trust."""

    def __init__(self, state: AppState) -> None:
        review = Button("Review…")
        super().__init__(review)
        self._state = state
        review.clicked.connect(self._review)
        state.watch(self._refresh, state.servers_changed, state.project_changed)

    def _refresh(self) -> None:
        agent, conversation = self._state.agent, self._state.conversation
        if not (agent and conversation):
            self.say("")
            return
        servers, hooks = agent.mcp.projects.get(conversation.workspace), conversation.files.hooks
        waiting = {
            "MCP servers": [each.name for each in servers.untrusted] if servers else [],
            "hooks": [each.source for each in hooks.statuses if each.awaits_trust],
        }
        names = shorten(
            ", ".join(dict.fromkeys(name for names in waiting.values() for name in names)),
            _NAMES_MAX_CHARS,
        )
        kind = " and ".join(kind for kind in waiting if waiting[kind])
        if hooks.has_trust or (servers and servers.has_trust):
            kind = f"new or changed {kind}"
        self.say(names and f"This project has {kind}, which stay off until you trust them: {names}")

    def _review(self) -> None:
        from ullage.ui.mcp.trust_sheet import review_trust

        self._state.tasks.spawn(review_trust(self.window(), self._state))


class BlockedHookBanner(Banner):
    """Names a hook that the sandbox blocked, with the button that lets it out."""

    def __init__(self, state: AppState) -> None:
        let_out = Button("Run outside the sandbox", on_click=self._let_out)
        let_out.setToolTip(OUTSIDE_THE_SANDBOX)
        super().__init__(let_out)
        self._state, self._key = state, ""
        state.watch(self._refresh, state.project_changed)

    def _refresh(self) -> None:
        conversation = self._state.conversation
        statuses = conversation.files.hooks.statuses if conversation else ()
        if hook := next((each for each in statuses if each.is_blocked), None):
            self._key, command = hook.key, shorten(hook.command, _NAMES_MAX_CHARS)
            self.say(f"{hook.trigger} hook: {command}\n{hook.last_result}.")
        else:
            self.say("")

    def _let_out(self) -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(conversation.files.unsandbox_hook(self._key, True))
