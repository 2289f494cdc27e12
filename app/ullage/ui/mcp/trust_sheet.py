"""Shows all that a project's servers would do, and asks whether to trust them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.agent.api import Conversation
from ullage.mcp.limits import PROJECT_FILE
from ullage.mcp.trust import TrustPrompt
from ullage.ui.app_state import AppState
from ullage.ui.overlay import Sheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import mono_font
from ullage.ui.widgets import Button, Label, row


async def review_trust(window: QWidget, state: AppState) -> None:
    if conversation := state.conversation:
        servers = await conversation.files.mcp_servers()
        if servers and (disclosure := await servers.disclosure()):
            TrustSheet(window, state.tasks, conversation, disclosure)


class TrustSheet(Sheet):
    def __init__(
        self, owner: QWidget, tasks: TaskRunner, conversation: Conversation, disclosure: TrustPrompt
    ) -> None:
        super().__init__(owner, 720)
        self._tasks, self._conversation, self._code = tasks, conversation, disclosure.code
        shown = QPlainTextEdit(disclosure.text, readOnly=True, tabChangesFocus=True)
        shown.setAccessibleName("What the servers would do")
        flags = shown.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
        shown.setTextInteractionFlags(flags)
        shown.setFont(mono_font())
        shown.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        shown.setMinimumHeight(260)
        self._bar = shown.verticalScrollBar()
        self._hint = Label(kind="caption")
        cancel = Button("Not now", on_click=self.dismiss)
        self._trust = Button("Trust and start", "primary", on_click=self._accept)
        self._bar.valueChanged.connect(self._refresh)
        self._bar.rangeChanged.connect(self._refresh)
        about = (
            f"{PROJECT_FILE} in {conversation.workspace} asks for the following. Trust it only "
            "if you trust whoever wrote it. Any change will ask again."
        )
        self.present(
            Label("Trust this project's MCP servers?", "heading"),
            Label(about, "muted", wrap=True),
            shown,
            row(self._hint, None, cancel, self._trust),
            focus=shown,
        )
        self._refresh()

    def _refresh(self) -> None:
        """Enable Trust only at the end of the text, or a server could hide below a harmless one."""
        # The bar's last step only brings in the margin below the text.
        is_at_end = self._bar.value() >= self._bar.maximum() - 1
        self._trust.setEnabled(is_at_end)
        self._hint.setText("" if is_at_end else "Scroll to the end to go on.")

    def _accept(self) -> None:
        self._tasks.spawn(_trust(self._conversation, self._code))
        self.dismiss()


async def _trust(conversation: Conversation, code: str) -> None:
    if servers := await conversation.files.mcp_servers():
        await servers.trust(code)
