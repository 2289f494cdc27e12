"""One conversation's transcript, with what floats over it and what its menu offers."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QGuiApplication,
    QHideEvent,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QShowEvent,
)
from PySide6.QtWidgets import QMenu

from ullage.agent.api import Conversation, Status
from ullage.domain.rewrites import Marking
from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import M, colors
from ullage.ui.transcript.find import FindBar
from ullage.ui.transcript.messages import AssistantMessageItem, UserMessageItem
from ullage.ui.transcript.notices import CommandReply
from ullage.ui.transcript.paged_view import PagedView
from ullage.ui.transcript.row import (
    ContextStatus,
    Markable,
    TranscriptItem,
    TranscriptRow,
    all_rows,
)
from ullage.ui.transcript.text_row import END
from ullage.ui.transcript.timeline import Timeline
from ullage.ui.transcript.view import copied_text
from ullage.ui.widgets import Button

_MARKINGS: dict[ContextStatus | None, dict[str, Marking | None]] = {
    ContextStatus.PINNED: {"Unpin": None},
    ContextStatus.LEFT_OUT: {"Put back in the context": None},
    ContextStatus.SUMMARISED: {},
}
_USUAL_MARKINGS: dict[str, Marking | None] = {
    "Pin in the context": "pinned",
    "Leave out of the context": "left_out",
}


class TranscriptPane(PagedView):
    """The transcript of one conversation. Switching to another makes a new pane."""

    def __init__(self, state: AppState, conversation: Conversation) -> None:
        super().__init__(state, conversation)
        self._lit: UserMessageItem | None = None
        self._dotted_lines: list[tuple[int, int]] = []
        """The top and the bottom of each dotted line."""
        self._find_bar: FindBar | None = None
        self._actions: list[QAction] = []
        self._jump = Button(icon="arrow-down")
        self._jump.setParent(self)
        self._jump.clicked.connect(self.follow)
        self._jump.hide()
        self.laid_out.connect(self._place_jump)
        self.laid_out.connect(self._place_dotted_lines)
        self.menu_opening.connect(self._extend_menu)
        self.hovered.connect(self._light_controls)
        self.file_clicked.connect(self.commands.open_file)
        state.replied.connect(self._show_reply)
        state.reveal_wanted.connect(self.reveal)
        for note in conversation.history.unstored_commands:
            self._show_reply(f"$ {note.command}", note.command_output)

    def detach(self) -> None:
        self._state.replied.disconnect(self._show_reply)
        self._state.reveal_wanted.disconnect(self.reveal)
        if self._find_bar:
            self._find_bar.end()
        for action in self._actions:
            self.window().removeAction(action)
        super().detach()

    def showEvent(self, event: QShowEvent) -> None:
        self._actions = self._actions or [
            add_action(self, "Edit", "Find…", lambda: self._get_find().present(), "Ctrl+F"),
            add_action(self, "Edit", "Find next", lambda: self._get_find().step(1), "F3"),
            add_action(
                self, "Edit", "Find previous", lambda: self._get_find().step(-1), "Shift+F3"
            ),
        ]
        for action in self._actions:
            action.setEnabled(True)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        for action in self._actions:
            action.setEnabled(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._find_bar and self._find_bar.isVisible():
            self._find_bar.dismiss()  # The turn goes on. A second Esc would stop it.
        else:
            super().keyPressEvent(event)

    def copy(self) -> None:
        pager, timeline = self._pager, self.timeline
        if not self.is_all_selected:
            super().copy()
        elif pager.has_earlier or pager.has_later or timeline.unread_steps:
            self._state.tasks.spawn(self._copy_everything())
        else:
            self._clipboard.fill(copied_text((row, 0, END) for row in timeline.unfolded_rows()))

    def paintEvent(self, event: QPaintEvent) -> None:
        """A dotted line runs beside what the model no longer sees as it was written."""
        super().paintEvent(event)
        x = self.column().left() - M
        with QPainter(self.viewport()) as painter:
            painter.setPen(QPen(QColor(colors().border_strong), 2, Qt.PenStyle.DotLine))
            for top, bottom in self._dotted_lines:
                painter.drawLine(x, top, x, bottom)

    def _get_find(self) -> FindBar:
        self._find_bar = self._find_bar or FindBar(self)
        return self._find_bar

    def _place_dotted_lines(self) -> None:
        spans: list[tuple[int, int]] = []
        runs_on = False
        for index, widget in enumerate(self.widgets.values(), self.anchor[0]):
            item = self.timeline.item_at(index)
            status = item.context_status if isinstance(item, Markable) else None
            is_dotted = status not in (None, ContextStatus.PINNED)
            if is_dotted:
                top = spans.pop()[0] if runs_on else widget.y()
                spans.append((top, widget.geometry().bottom()))
            runs_on = is_dotted
        if spans != self._dotted_lines:
            self._dotted_lines = spans
            self.viewport().update(self.column().left() - 2 * M, 0, 2 * M, self.height())

    async def _copy_everything(self) -> None:
        texts, seq = [], 0
        while entries := await self._conversation.history.after(seq):
            page = Timeline(self.commands)
            page.prepend(entries)
            rows = await all_rows(page.unfolded_rows)
            texts.append("".join(copied_text((row, 0, END) for row in rows)))
            seq = entries[-1].seq
        QGuiApplication.clipboard().setText("\n\n".join(filter(None, texts)))

    def _show_reply(self, command: str, reply: str) -> None:
        async def show() -> None:
            if await self.reach(None):
                self.timeline.add_unstored(CommandReply(command, reply))
                self.follow()
                self.redraw()

        self._state.tasks.spawn(show())

    def _place_jump(self) -> None:
        bar = self.verticalScrollBar()
        is_away = bar.maximum() - bar.value() > self.height() // 8 or self._pager.has_later
        if is_away:
            is_asking = self._conversation.status is Status.WAITING
            self._jump.present("Needs you" if is_asking else "Latest", "arrow-down")
            self._jump.adjustSize()
            size = self._jump.size()
            self._jump.move((self.width() - size.width()) // 2, self.height() - size.height() - M)
        self._jump.setVisible(is_away)

    def _item_of(self, row: TranscriptRow | None) -> TranscriptItem | None:
        return self.timeline.item_at(self.rows.index(row)) if row else None

    def _light_controls(self, row: TranscriptRow | None) -> None:
        item = self._item_of(row)
        if (request := item if isinstance(item, UserMessageItem) else None) is not self._lit:
            for each in filter(None, [self._lit, request]):
                each.light(is_lit=each is request)
            self._lit = request
            self.redraw()

    def _extend_menu(self, menu: QMenu, row: TranscriptRow) -> None:
        item = self._item_of(row)
        if isinstance(item, UserMessageItem | AssistantMessageItem):
            menu.addSeparator()
            for control in item.controls:
                menu.addAction(control.name, control.act)
        if isinstance(item, Markable) and item.seq:
            menu.addSeparator()
            for text, marking in _MARKINGS.get(item.context_status, _USUAL_MARKINGS).items():
                action = menu.addAction(text, partial(self.commands.mark, item.seq, marking))
                action.setEnabled(not self._state.is_busy)
