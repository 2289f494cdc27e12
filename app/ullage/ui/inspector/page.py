"""The page that opens from the meter."""

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.ui.context.memory import edit_memory
from ullage.ui.context.summary import preview_summary
from ullage.ui.desk import Desk
from ullage.ui.inspector.history import HistoryChart
from ullage.ui.inspector.holdings import Holdings
from ullage.ui.inspector.items import LargestItems
from ullage.ui.inspector.request import show_request
from ullage.ui.inspector.window_size import LayerList, SizeForm
from ullage.ui.meter.gauge import ContextGauge
from ullage.ui.page import Page, Tool, section
from ullage.ui.widgets import Card, ElidedLabel, add_parts


class InspectorPage(Page):
    def __init__(self, window: QWidget, desk: Desk, conversation: Conversation) -> None:
        compact = Tool(
            "Compact…", "compact", lambda: desk.tasks.spawn(preview_summary(window, desk))
        )
        super().__init__(
            desk,
            "Context",
            compact,
            Tool("Memory…", "file", lambda: desk.tasks.spawn(edit_memory(window, desk))),
            Tool(
                "View request",
                "search",
                lambda: desk.tasks.spawn(show_request(window, conversation)),
            ),
            Tool("Turn usage", "chart", lambda: desk.page_wanted.emit("turns")),
        )
        self._conversation, self._compact = conversation, compact
        self._holdings, self._size = Holdings(), SizeForm(desk, conversation)
        self._items, self._layers = LargestItems(desk, conversation), LayerList()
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
            self.desk.page_wanted.emit("")
            await conversation.model()  # It says what is missing.
            return
        self._compact.rename("Working…" if self.desk.is_busy else "Compact…")
        self._compact.setEnabled(not self.desk.is_busy)
        self._holdings.present(occupancy, ContextGauge.of(inspector))
        self._size.present(occupancy.window)
        self._items.present(inspector.largest_items())
        self._layers.present(inspector.metered.model.layers, inspector.metered.model.changes)
        self._history.present(await inspector.timeline(), inspector.room)
        self._rewrites.setText(self._history.legend)
