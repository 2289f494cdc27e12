"""What the app itself says in a transcript: notices, errors, pauses and dividers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QMargins, QRectF
from PySide6.QtGui import QFont, QPainter
from PySide6.QtWidgets import QWidget

from ullage.context.wording import summary_note
from ullage.domain.events import Checked, Failure, Paused
from ullage.domain.rewrites import Compaction
from ullage.ui.remedies import for_the_window, remedy_buttons
from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import L, M, S, colors, font
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.fold_header import FoldRow, Heading
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import ItemHost, Panel, TranscriptRow, WidgetRow, button_row, rule
from ullage.ui.transcript.text_row import TextRow, TextWidget
from ullage.ui.usage.pause_choices import PauseChoices
from ullage.ui.widgets import Button, Icon, Label, holder, row
from ullage.usage.labels import compaction_label

_TEXT_LEFT = M + ICON_PX + S
_BUTTON_PADDING = QMargins(_TEXT_LEFT, 0, M, M)
_WARNING = Panel("warning_soft", "warning_soft")
_ERROR = Panel("danger_soft", "danger_soft")


class NoticeItem(TextRow):
    """A sentence or two beside an icon. It is an item of one row."""

    gap, line_spacing = M, 3

    def __init__(self, text: str, icon: str, icon_color: str, panel: Panel | None = None) -> None:
        super().__init__(text)
        self._icon, self._icon_color, self.panel = icon, icon_color, panel
        self.color = "text" if panel else "muted"
        inside_panel = QMargins(_TEXT_LEFT, M, M, M - 1)
        self.padding = inside_panel if panel else QMargins(ICON_PX + S, 0, 0, 0)

    def font(self) -> QFont:
        return font()

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        box = QRectF(self.padding.left() - ICON_PX - S, self.padding.top(), ICON_PX, ICON_PX)
        paint_icon(painter, self._icon, getattr(colors(), self._icon_color), box)


def warning(message: str) -> NoticeItem:
    return NoticeItem(message, "warning", "warning", _WARNING)


def quotation(text: str, panel: Panel) -> Sequence[TranscriptRow]:
    """Return rows that quote another program's own words under a notice."""
    rows = listing(text, panel)
    for index, each in enumerate(rows):
        each.color = "muted"
        each.padding = QMargins(_TEXT_LEFT, 0, M, M if index == len(rows) - 1 else 0)
    return rows


class ErrorCard:
    """What went wrong, then the provider's own words, then the buttons that mend it."""

    def __init__(self, failure: Failure, actions: TranscriptActions) -> None:
        self.can_retry, self.detail = False, failure.detail
        text = for_the_window(failure.code, failure.message)
        self._rows = [
            NoticeItem(text, "warning", "danger", _ERROR),
            *quotation(self.detail, _ERROR),
        ]
        self._button = WidgetRow(partial(_error_buttons, failure.code, actions), 0, _ERROR)

    def rows(self) -> Sequence[TranscriptRow]:
        return [*self._rows, self._button] if self.can_retry else self._rows


def _error_buttons(code: str, actions: TranscriptActions) -> QWidget:
    remedies = remedy_buttons(code, actions.state)
    again = Button("Try again", icon="retry", on_click=actions.try_again)
    widget = holder(row(*remedies, again, None))
    widget.setContentsMargins(_BUTTON_PADDING)
    return widget


class CheckItem:
    """Whether the check passed and, if not, the end of its output."""

    def __init__(self, checked: Checked) -> None:
        panel = Panel("sunken", "sunken")
        icon, color = ("check", "accent") if checked.passed else ("close", "danger")
        self._rows: list[TranscriptRow] = [NoticeItem(checked.message, icon, color, panel)]
        self._rows += quotation(checked.output, panel)

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows


class CommandReply:
    """The reply of a slash command, or the output of a shell command that the user ran."""

    def __init__(self, command: str, reply: str) -> None:
        self.text = f"{command}\n{reply}"
        self._rows = listing(self.text, Panel("sunken", "border"))
        self._rows[0].gap = M

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows


class PauseCard:
    def __init__(
        self, pause: Paused, detail: str, actions: TranscriptActions, *, is_repeat: bool
    ) -> None:
        self.can_retry = False
        text = "It can't go on yet. " * is_repeat + for_the_window(pause.cause, pause.message)
        self._rows = [NoticeItem(text, "pause", "warning", _WARNING), *quotation(detail, _WARNING)]
        self._choices = WidgetRow(
            lambda: PauseChoices(pause, actions.state, actions.conversation, _BUTTON_PADDING),
            0,
            _WARNING,
        )

    def rows(self) -> Sequence[TranscriptRow]:
        return [*self._rows, self._choices] if self.can_retry else self._rows


_SUMMARY = Panel("accent_soft", "accent_soft")


class CompactionDivider:
    """The line that marks a compaction. It opens to show the summary that the model sees."""

    def __init__(self, compaction: Compaction, host: ItemHost, undo: Callable[[], None]) -> None:
        self.compaction, self.can_undo = compaction, False
        note = "the model sees a summary of the dotted part above"
        if compaction.strategy == "truncation":
            note = "shortened without a summary"
        label = compaction_label(compaction.before, compaction.after)
        heading = Heading("compact", label, marks=((note, "muted"),))
        self._fold = FoldRow(heading, host.unfold, self._body, L, _SUMMARY)
        self._summary = listing(summary_note(compaction).text, _SUMMARY)
        self._undo = button_row("Undo compaction", "undo", undo, _SUMMARY, QMargins(M, 0, M, M))

    def show_undone(self) -> None:
        self._fold.show(replace(self._fold.heading, marks=(("undone", "muted"),)))

    def rows(self) -> Sequence[TranscriptRow]:
        return self._fold.rows()

    def _body(self) -> Sequence[TranscriptRow]:
        return [*self._summary, self._undo] if self.can_undo else self._summary


def rewind_divider(open_earlier: Callable[[], None]) -> QWidget:
    button, line = Button("Open the earlier version", "quiet"), rule()
    button.clicked.connect(lambda: open_earlier())
    layout = row(Icon("rewind"), Label("Went back to here", "caption"), line, button)
    layout.setStretchFactor(line, 1)
    return holder(layout)
