"""The pane that reviews a conversation's changes: its toolbar, file list, diff and notices."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QFrame, QSplitter, QStackedWidget, QWidget

from ullage.agent.api import Conversation, Review, Scope
from ullage.domain.errors import UllageError
from ullage.domain.events import Reverted
from ullage.domain.text import shorten
from ullage.ui.app_state import AppState
from ullage.ui.changes.comments import InlineComments
from ullage.ui.changes.diff_panel import DiffPanel
from ullage.ui.changes.file_list import ChangedFileList
from ullage.ui.changes.git_commands import GitCommands
from ullage.ui.changes.notice_bar import NoticeBar
from ullage.ui.changes.wording import BUSY, line_counts
from ullage.ui.composer.composer import Composer
from ullage.ui.theme.tokens import XL, XS, S
from ullage.ui.view_state import view_state
from ullage.ui.widgets import (
    Button,
    ElidedLabel,
    Label,
    column,
    holder,
    icon_button,
    popup_menu,
    row,
)
from ullage.ui.wording import count
from ullage_daemon.protocol.review import ChangedFile, Totals

_VISIBLE_FILES = 5
_EMPTY = "Files that the model edits, or that its commands change, appear here. Undone ones don't."
_CLEAN = "Every file is as it was in the last commit."


class ChangesPane(QWidget):
    closed = Signal()
    widened = Signal()

    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__()
        self._state = state
        self._review: Review | None = None
        self._scope: Scope = None
        self._comparing, self._is_due = asyncio.Lock(), False
        self._acting = asyncio.Lock()
        self._is_opening = False
        self._comments = InlineComments(composer)
        self._reported_gaps: list[str] = []
        self._fits_beside = True
        self._top, self._notice = TopBar(), NoticeBar("changes_notice")
        self._files, self._panel = (
            ChangedFileList("Changed files"),
            DiffPanel(state, self._comments),
        )
        self._files.setObjectName("changed_files")
        self._divider = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        self._divider.setObjectName("changes_divider")
        self._heading, self._advice = Label(kind="heading"), Label(kind="muted", wrap=True)
        self._body = QStackedWidget()
        self._body.addWidget(holder(column(None, self._heading, self._advice, None, margin=XL)))
        self._body.addWidget(self._divider)
        for label in (self._heading, self._advice):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for part in (self._files, self._panel):
            self._divider.addWidget(part)
        self._divider.setStretchFactor(1, 1)
        self._files.setMinimumHeight(1)
        self.setLayout(layout := column(self._top, self._body, self._notice, spacing=0))
        layout.setStretch(1, 1)
        self._top.scope_chosen.connect(self._choose)
        self._top.bring_back_wanted.connect(partial(self._when_idle, self._bring_back))
        self._top.split.toggled.connect(lambda: state.tasks.spawn(self._show_diff()))
        self._top.widen.toggled.connect(self.widened)
        self._top.commit.clicked.connect(self._commit)
        self._top.leave.clicked.connect(self.closed)
        self._files.chosen.connect(
            lambda: self._panel.view.show_file(self._files.currentIndex().row())
        )
        self._panel.file_reached.connect(self._files.follow)
        self._panel.revert_wanted.connect(lambda *what: self._when_idle(self._revert, *what))
        self._comments.added.connect(self._count_comments)
        state.tasks.failed.connect(self._show_task_error)
        state.watch(self._follow_status, state.status_changed, state.listed)

    @property
    def covers(self) -> bool:
        """Whether the pane hides the conversation, and does not stand beside it."""
        return self._top.widen.isChecked() or not self._fits_beside

    def set_room(self, *, fits_beside: bool) -> None:
        self._fits_beside = fits_beside
        self._top.widen.setVisible(fits_beside)

    def show_scope(self, conversation: Conversation, scope: Scope) -> None:
        self._review = self._review or conversation.changes.review()
        self._show_placeholder("Comparing…", "")
        self._reported_gaps = []
        self._follow_status()
        self._choose(scope)
        self._is_opening = scope is None
        self.setFocus()

    def refresh(self) -> None:
        if self._review and not self._is_due:
            self._is_due = True
            self._state.tasks.spawn(self._compare())

    def leave(self) -> None:
        """Close the review, and let go of what the hidden pane shows."""
        if review := self._review:
            self._review = None
            self._state.tasks.spawn(self._close_review(review))
        self._notice.hide()
        self._top.offer_reverts([])
        self._files.set_files([])
        self._panel.clear()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.closed.emit()
        else:
            super().keyPressEvent(event)

    def _choose(self, scope: Scope) -> None:
        self._scope, self._is_opening = scope, False
        self._top.offer(self._review.changing_turns if self._review else [], scope)
        self.refresh()

    async def _compare(self) -> None:
        """Recompute the changes. One comparison runs at a time, and at most one more waits."""
        async with self._comparing:
            self._is_due = False
            if (review := self._review) is None:
                return
            try:
                totals = await self._compare_scope(review)
                files, reverts = await review.files(), await review.reverts()
            except UllageError as error:
                self._show_placeholder("The changes can't be shown", error.message)
                return
            if review is self._review:
                self._top.offer(review.changing_turns, self._scope)
                self._top.offer_reverts(reverts)
                self._show(totals, files)
                await self._show_diff()

    async def _compare_scope(self, review: Review) -> Totals:
        """Where no turn has changed files, the pane opens on any uncommitted changes."""
        totals = await review.compare(self._scope)
        if self._is_opening and not review.changing_turns:
            with suppress(UllageError):  # The project need not be a repository.
                uncommitted = await review.compare("uncommitted")
                if uncommitted.files and self._is_opening:
                    self._scope, totals = "uncommitted", uncommitted
        self._is_opening = False
        return totals

    async def _close_review(self, review: Review) -> None:
        async with self._comparing:
            with suppress(UllageError):
                await review.aclose()

    def _show(self, totals: Totals, files: list[ChangedFile]) -> None:
        is_resized = len(files) != len(self._files.files)
        self._files.set_files(files)
        if not files:
            advice = _CLEAN if self._scope == "uncommitted" else _EMPTY
            self._show_placeholder("No changes", " ".join(totals.gaps) or advice)
            return
        self._top.totals.setText(f"{count(totals.files, 'file')}  {line_counts(totals)}")
        self._body.setCurrentWidget(self._divider)
        if totals.gaps and totals.gaps != self._reported_gaps:
            self._reported_gaps = totals.gaps
            self._notice.present(" ".join(totals.gaps))
        if is_resized:
            height = self._files.height_for(_VISIBLE_FILES)
            self._divider.setSizes([height, self._body.height() - height])
        if self.hasFocus():
            self._files.setFocus()

    def _show_placeholder(self, heading: str, advice: str) -> None:
        self._heading.setText(heading)
        self._advice.setText(advice)
        self._top.totals.clear()
        self._panel.clear()
        if self._divider.isAncestorOf(self.window().focusWidget() or self):
            self.setFocus()
        self._body.setCurrentIndex(0)

    async def _show_diff(self) -> None:
        if self._review and (files := self._files.files):
            await self._panel.show_files(self._review, files, self._top.split.isChecked())

    def _when_idle(self, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
        async def run_and_report(review: Review) -> None:
            try:
                async with self._acting:
                    await work(review, *arguments)
            except UllageError as error:
                self._notice.present(error.message)
            self.refresh()

        if self._state.is_busy and not self._acting.locked():
            self._notice.present(BUSY)
        elif self._review:
            self._state.tasks.spawn(run_and_report(self._review))

    async def _revert(self, review: Review, file: ChangedFile, hunk: int | None) -> None:
        reverted = await review.revert(file, hunk)
        bring_back = partial(self._when_idle, self._bring_back, reverted)
        self._notice.present(f"Reverted {reverted.what}.", "Bring it back", bring_back)

    async def _bring_back(self, review: Review, reverted: Reverted) -> None:
        await review.bring_back(reverted)
        self._notice.present(f"Brought back {reverted.what}.")

    def _commit(self) -> None:
        if conversation := self._state.conversation:
            git = GitCommands(self, self._state, conversation, self._notice)
            git.start(partial(git.commit, self._scope))

    def _count_comments(self) -> None:
        comments = count(len(self._comments.all), "comment")
        if self.covers:  # Otherwise the message is in sight.
            self._notice.present(f"Your message has {comments}.", "Go to it", self.closed.emit)

    def _show_task_error(self, error: UllageError | None) -> None:
        if error and self.covers and self._review:
            self._notice.present(error.message)

    def _follow_status(self) -> None:
        if self._review and self.covers and self._state.status == "waiting":
            self._notice.present(
                "The model is waiting for your answer.", "Go to it", self.closed.emit
            )


# The picker lists this many turns. Earlier ones can be opened from the transcript.
_LISTED_TURNS = 50
_LISTED_REVERTS, _REVERT_CHARS = 50, 80
_SPLIT = "changes/side_by_side"


class TopBar(QFrame):
    scope_chosen = Signal(object)
    bring_back_wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("changes_bar")
        self._scopes: list[Scope] = []
        self._picker = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._picker.setAccessibleName("Changes of")
        self._picker.activated.connect(lambda at: self.scope_chosen.emit(self._scopes[at]))
        self.totals = ElidedLabel(kind="muted")
        self._reverts: Sequence[Reverted] = []
        self._bring_back = icon_button("redo", "Bring back something that you reverted")
        self._bring_back.clicked.connect(self._list_reverts)
        self._bring_back.hide()
        self.split = icon_button("side-by-side", "Side by side")
        self.widen = icon_button("widen", "Fill the window")
        self.commit, self.leave = Button("Commit…"), icon_button("close", "Close the changes")
        self.split.setCheckable(True)
        self.widen.setCheckable(True)
        self.split.setChecked(bool(view_state().value(_SPLIT, False, bool)))
        self.split.toggled.connect(lambda is_split: view_state().setValue(_SPLIT, is_split))
        tools = self._bring_back, self.split, self.widen, self.commit, self.leave
        self.setLayout(layout := row(self._picker, self.totals, None, *tools, spacing=XS))
        layout.setContentsMargins(XS, 0, S, 0)
        self.setFixedHeight(48)

    def offer(self, turns: Sequence[int], current: Scope) -> None:
        scopes: list[Scope] = ["uncommitted", None, "last", *reversed(turns[-_LISTED_TURNS:])]
        scopes += [current] * (current not in scopes)
        if scopes != self._scopes:
            self._scopes = scopes
            names: dict[Scope, str] = {
                None: "All turns",
                "last": "Last turn",
                "uncommitted": "Uncommitted",
            }
            self._picker.clear()
            self._picker.addItems([names.get(scope, f"Turn {scope}") for scope in scopes])
        self._picker.setCurrentIndex(scopes.index(current))

    def offer_reverts(self, reverts: Sequence[Reverted]) -> None:
        self._reverts = reverts[:_LISTED_REVERTS]
        self._bring_back.setVisible(bool(reverts))

    def _list_reverts(self) -> None:
        menu = popup_menu(self)
        for each in self._reverts:
            text = f"Bring back {shorten(each.what, _REVERT_CHARS)}".replace("&", "&&")
            menu.addAction(text, partial(self.bring_back_wanted.emit, each))
        menu.popup(self._bring_back.mapToGlobal(self._bring_back.rect().bottomLeft()))
