"""Shows all that a project's servers and hooks would do, and asks whether to trust them."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.agent.api import Conversation, TrustReview
from ullage.ui.app_state import AppState
from ullage.ui.overlay import Sheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import mono_font
from ullage.ui.widgets import Button, Label, row


async def review_trust(window: QWidget, state: AppState) -> None:
    if conversation := state.conversation:
        review = await conversation.files.review_trust()
        if review.text:
            TrustSheet(window, state.tasks, conversation, review)


async def revoke_trust(state: AppState) -> None:
    if conversation := state.conversation:
        await (await conversation.files.review_trust()).revoke()


class TrustSheet(Sheet):
    def __init__(
        self, owner: QWidget, tasks: TaskRunner, conversation: Conversation, review: TrustReview
    ) -> None:
        super().__init__(owner, 720)
        self._tasks, self._conversation, self._code = tasks, conversation, review.code
        shown = QPlainTextEdit(review.text, readOnly=True, tabChangesFocus=True)
        shown.setAccessibleName(f"What the {review.subject.removeprefix('MCP ')} would do")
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
            f"The project in {conversation.workspace} asks for the following. Trust it only "
            "if you trust whoever wrote it. Any change will ask again."
        )
        self.present(
            Label(f"Trust this project's {review.subject}?", "heading"),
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
    await (await conversation.files.review_trust()).trust(code)
