"""Gives the composer all that the first paint can do without."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy

from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.chips import Chips
from ullage.ui.composer.attacher import Attacher
from ullage.ui.composer.completion import Completion, RecentPrompts
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.content import DraftContent
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.composer.notes import CostLabel, SendNotes
from ullage.ui.composer.pickers import ModelPicker, ModePicker
from ullage.ui.composer.queued import SendChoices
from ullage.ui.theme.tokens import keep_styled, scaled
from ullage.ui.widgets import add_parts, icon_button

# Two rows and a half, which shows that there are more.
_MAX_HEIGHT = 120


def complete_composer(
    state: AppState, composer: Composer, draft_controller: DraftController
) -> None:
    attacher = Attacher(state, composer, draft_controller)
    attach = icon_button("attach", "Attach files", attacher.pick, "Attach files (Ctrl+Shift+A)")
    composer.body.insertWidget(0, AttachedList(composer))
    composer.notes.addWidget(SendNotes(state))
    add_parts(composer.pickers, [attach, ModePicker(state), ModelPicker(state)])
    composer.status.insertWidget(0, CostLabel(state, composer))
    composer.status.addWidget(SendChoices(state, composer))
    Completion(state, composer)  # First, since its list takes Up and Down while it is open.
    RecentPrompts(state, composer.editor)

    def go_to_message() -> None:
        state.page_wanted.emit("")
        composer.setFocus()

    add_action(composer, "View", "Go to the message", go_to_message, "Ctrl+L")
    add_action(composer, "Conversation", "Attach files…", attacher.pick, "Ctrl+Shift+A")


class AttachedList(QScrollArea):
    def __init__(self, composer: Composer) -> None:
        super().__init__(widgetResizable=True)
        self._composer, self._chips = composer, Chips()
        self.setAccessibleName("Attachments")
        self.setWidget(self._chips)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Maximum)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        composer.attachments_changed.connect(self._refresh)
        keep_styled(self, self.updateGeometry)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._chips.heightForWidth(self.width()), scaled(_MAX_HEIGHT)))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self._chips.sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.updateGeometry()

    def _refresh(self) -> None:
        self._chips.present(self._composer.attachments, self._remove)
        self.setVisible(bool(self._composer.attachments))
        self.updateGeometry()

    def _remove(self, index: int) -> None:
        content = self._composer.content
        left = content.attachments[:index] + content.attachments[index + 1 :]
        self._composer.setFocus()
        self._composer.set_content(DraftContent(content.text, left))
