"""The page that opens from the meter."""

import asyncio
import json

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.ui.app_state import AppState
from ullage.ui.context_sheets import edit_memory, preview_summary
from ullage.ui.inspector.breakdown import ContextBreakdown
from ullage.ui.inspector.history import HistoryChart
from ullage.ui.inspector.items import LargestItems
from ullage.ui.inspector.window_size import LayerList, SizeForm
from ullage.ui.meter.gauge import ContextGauge
from ullage.ui.overlay import Sheet, is_covered
from ullage.ui.page import Page, PageButton, section
from ullage.ui.theme.tokens import M
from ullage.ui.transcript.copy_button import CopyButton
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import Panel
from ullage.ui.transcript.view import TranscriptView
from ullage.ui.widgets import Button, Card, ElidedLabel, Label, add_parts, row


class InspectorPage(Page):
    def __init__(self, window: QWidget, state: AppState, conversation: Conversation) -> None:
        compact = PageButton(
            "Compact…", "compact", lambda: state.tasks.spawn(preview_summary(window, state))
        )
        super().__init__(
            state,
            "Context",
            compact,
            PageButton("Memory…", "file", lambda: state.tasks.spawn(edit_memory(window, state))),
            PageButton(
                "View request",
                "search",
                lambda: state.tasks.spawn(show_request(window, conversation)),
            ),
            PageButton("Turn usage", "chart", lambda: state.page_wanted.emit("turns")),
        )
        self._conversation, self._compact = conversation, compact
        self._holdings, self._size = ContextBreakdown(), SizeForm(state, conversation)
        self._items, self._layers = LargestItems(state, conversation), LayerList()
        self._history, self._rewrites = HistoryChart(), ElidedLabel(kind="caption")
        sections = [
            Card(self._holdings, self._size),
            section("Largest items", self._items),
            section("Over the conversation", self._history, beside=self._rewrites),
            section("Where the window's size comes from", self._layers),
        ]
        add_parts(self.body, sections)

    async def load(self) -> None:
        conversation = self._conversation
        inspector, occupancy = conversation.context.inspector, conversation.occupancy
        if inspector is None or occupancy is None:
            self.state.page_wanted.emit("")
            await conversation.model()  # It says what is missing.
            return
        self._compact.rename("Working…" if self.state.is_busy else "Compact…")
        self._compact.setEnabled(not self.state.is_busy)
        self._holdings.present(occupancy, ContextGauge.of(inspector))
        self._size.present(occupancy.window)
        self._items.present(inspector.largest_items())
        self._layers.present(inspector.metered.model.layers, inspector.metered.model.changes)
        self._history.present(await inspector.timeline(), inspector.room)
        self._rewrites.setText(self._history.legend)


_ABOUT = "What would be sent if the model were asked to go on now. A copy has no indentation."


async def show_request(window: QWidget, conversation: Conversation) -> None:
    if (inspector := conversation.context.inspector) is None:
        return
    body = await inspector.next_request()
    indented = await asyncio.to_thread(_indented, body)
    if is_covered(window):
        return
    # It can run to megabytes, and this view lays out only what is on screen.
    sheet, view, close = Sheet(window, 812), TranscriptView(), Button("Close")
    view.setAccessibleName("Request")
    view.setFixedHeight(min(window.height() - 240, 640))
    view.following, view.side_margin = False, M
    close.clicked.connect(sheet.dismiss)
    heading = row(Label("The next request", "heading"), None, CopyButton(lambda: body, "Copy it"))
    sheet.present(heading, Label(_ABOUT, "muted", wrap=True), view, row(None, close), focus=view)
    view.set_rows(listing(indented, Panel("sunken", "border")))


def _indented(body: str) -> str:
    return json.dumps(json.loads(body), indent=2, ensure_ascii=False)
