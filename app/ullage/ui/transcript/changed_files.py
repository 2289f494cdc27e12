"""The panel under a turn that lists the files that it changed, with Review and Undo."""

from collections.abc import Sequence
from contextlib import aclosing

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.theme.tokens import SMALL_PX, XS, M, colors, font, mono_font, scaled
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.row import Panel, TranscriptRow
from ullage.ui.transcript.turn_facts import TurnFacts
from ullage.ui.widgets import Button, Label, column, refill, row, write_line
from ullage.ui.wording import count, signed_counts
from ullage_daemon.protocol.review import ChangedFile, Totals

_LISTED_FILES = 5


class ChangedFiles(TranscriptRow):
    """The log says only that a turn may have changed files, so the daemon is asked which."""

    gap, panel = M, Panel("surface", "border")

    def __init__(self, turn: TurnFacts, commands: TranscriptActions) -> None:
        self._turn, self._commands = turn, commands
        self._totals = Totals()
        self._files: Sequence[ChangedFile] = ()
        self._can_undo = False
        self._was_undone: bool | None = None
        """Whether the turn was undone when the daemon was last asked, or None before that."""

    def rows(self) -> Sequence[TranscriptRow]:
        if self._was_undone is not None:
            self.look_up()
        return [self] if self._can_undo or self._turn.is_undone else []

    def look_up(self) -> None:
        """Ask the daemon, unless its last answer still holds."""
        if self._was_undone != self._turn.is_undone:
            self._was_undone, self.stale = self._turn.is_undone, True
            if not self._turn.is_undone:
                self._commands.state.tasks.spawn(self._compare())

    async def _compare(self) -> None:
        changes, turn = self._commands.conversation.changes, self._turn.number
        try:
            async with aclosing(changes.review()) as review:
                totals = await review.compare(turn)
                files = (await review.first_files())[:_LISTED_FILES]
            # A commit, or a file that git ignores, can be undone without being in a review.
            self._can_undo = bool(files or totals.gaps or await changes.plan_undo(turn))
            self._totals, self._files = totals, files
        except UllageError:
            self._can_undo = True  # The buttons will say what is wrong, if the user wants to know.
        self.stale = True
        self._commands.redraw()

    def create(self) -> QWidget:
        return _ChangedFilesWidget(self._turn, self._commands)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, _ChangedFilesWidget)
        widget.present(self._totals, self._files)


class _ChangedFilesWidget(QWidget):
    def __init__(self, turn: TurnFacts, commands: TranscriptActions) -> None:
        super().__init__()
        self._turn = turn
        self._title, self._more = Label(kind="strong"), Label(kind="caption")
        self._review, self._undo = Button("Review", "quiet", icon="changes"), Button(kind="quiet")
        self._review.clicked.connect(lambda: commands.state.changes_wanted.emit(turn.number))
        self._undo.clicked.connect(lambda: commands.undo(turn.number, turn.is_undone))
        self._lines = column(spacing=0)
        heading = row(self._title, None, self._review, self._undo, spacing=0)
        heading.setContentsMargins(M, 0, 0, 0)
        self._more.setContentsMargins(M, XS, 0, XS)
        layout = column(heading, self._lines, self._more, spacing=0)
        layout.setContentsMargins(0, XS, XS, XS)
        self.setLayout(layout)

    def present(self, totals: Totals, files: Sequence[ChangedFile]) -> None:
        is_undone = self._turn.is_undone
        if is_undone:
            title, files = "Changes undone", ()
        else:
            title = f"Changed {count(totals.files, 'file')}" if files else "Changes"
        self._title.setText(title)
        self._review.setHidden(is_undone)
        self._undo.present(*(("Redo", "redo") if is_undone else ("Undo", "undo")))
        lines = [_FileLine(file) for file in files]
        for line in lines:
            line.clicked.connect(self._review.click)
        refill(self._lines, lines)
        more = totals.files - len(files) if files else 0
        self._more.present(f"and {more:,} more" if more else "")


class _FileLine(QAbstractButton):
    def __init__(self, file: ChangedFile) -> None:
        super().__init__()
        self._path = " ".join(file.path.splitlines())
        status = [] if file.status == "modified" else [(file.status, "muted")]
        self._marks = [*status, *signed_counts(file.added, file.removed)]
        self.setAccessibleName(" ".join([self._path, *(text for text, _ in self._marks)]))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def sizeHint(self) -> QSize:
        return QSize(0, scaled(24))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, free = colors(), self.rect().adjusted(M, 0, -M, 0)
        with QPainter(self) as painter:
            if self.hasFocus():
                painter.setPen(QColor(theme.accent))
                painter.drawRoundedRect(self.rect().adjusted(XS, 0, -1, -1), XS, XS)
            painter.setFont(font(SMALL_PX, QFont.Weight.Medium))
            for text, color in reversed(self._marks):
                write_line(painter, free, text, getattr(theme, color), at_end=True)
            painter.setFont(mono_font(SMALL_PX))
            elide = painter.fontMetrics().elidedText
            path = elide(self._path, Qt.TextElideMode.ElideMiddle, free.width())
            write_line(painter, free, path, theme.text if self.underMouse() else theme.muted)
