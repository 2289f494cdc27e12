"""Adds to the composer what the first paint does without."""

from typing import TYPE_CHECKING

from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.composer.attachments import AttachedList, Attacher
from ullage.ui.composer.completion import Completion, RecentPrompts
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.composer.draft_cost import CostLabel
from ullage.ui.composer.model_picker import ModelPicker, NextModelNote
from ullage.ui.composer.pending import SendChoices, SendNotes
from ullage.ui.composer.pickers import ModePicker
from ullage.ui.usage.stop_conditions import StopConditionsButton
from ullage.ui.voice.controls import VoiceControls
from ullage.ui.widgets import add_parts, icon_button

if TYPE_CHECKING:
    pass


def complete_composer(
    state: AppState, composer: Composer, draft_controller: DraftController
) -> None:
    attacher = Attacher(state, composer, draft_controller)
    attach = icon_button("attach", "Attach files", attacher.pick, "Attach files (Ctrl+Shift+A)")
    composer.body.insertWidget(0, AttachedList(composer))
    composer.notes.addWidget(SendNotes(state))
    composer.notes.addWidget(NextModelNote(state))
    limit = StopConditionsButton(state)
    add_parts(composer.pickers, [attach, ModePicker(state), ModelPicker(state)])
    composer.beside_meter.insertWidget(0, limit)
    limit.add_menu_action()
    composer.status.insertWidget(0, CostLabel(state, composer))
    composer.status.addWidget(SendChoices(state, composer))
    Completion(state, composer)  # It comes first, since its open list takes Up and Down.
    RecentPrompts(state, composer.editor)
    add_parts(composer.voice_buttons, VoiceControls(state, composer, draft_controller).buttons)

    def go_to_message() -> None:
        state.page_wanted.emit("")
        composer.setFocus()

    add_action(composer, "View", "Go to the message", go_to_message, "Ctrl+L")
    add_action(composer, "Conversation", "Attach files…", attacher.pick, "Ctrl+Shift+A")
