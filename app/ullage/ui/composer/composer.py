"""The composer, in which a message is written, with its text field and its content."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QFocusEvent, QInputMethodEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QPlainTextEdit, QSizePolicy

from ullage.ui.app_state import AppState
from ullage.ui.meter.meter import Meter
from ullage.ui.theme.tokens import PROSE_PX, XS, S, font, keep_styled
from ullage.ui.widgets import ENTER_KEYS, Button, Label, column, row
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment, UserMessage

_PLACEHOLDERS = {
    "idle": "Ask for a change, or about the code. @ names a file, / a command, ! the shell.",
    "attaching": "Attaching…",
    "dictating": "Speak now. Enter sends, and Esc ends the dictation.",
    "sending": "Sending…",
    "running": "Working. Send a message to steer it, or press Esc to stop.",
    "approving": "Type yes or no, or choose above. Esc stops.",
    "waiting": "Answer the question above, or press Esc to stop.",
}


# The meter grows to its full width before the gap beside it does.
_METER_STRETCH = 1000
_MAX_LINES = 10
_PAGES = {Qt.Key.Key_PageUp: -1, Qt.Key.Key_PageDown: 1}


# Qt takes about half a second to lay out a megabyte, so a longer text is attached instead.
MAX_EDITED_CHARS = 50_000

_OPENING_CHARS = 2_000
_GAP = "\n\n"


@record
class DraftContent:
    """A message while it is being written. Unlike a `UserMessage`, it needs no slow import."""

    text: str = ""
    attachments: tuple["Attachment", ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text.strip() or self.attachments)

    def __add__(self, more: "DraftContent") -> "DraftContent":
        text = _GAP.join(filter(None, [self.text, more.text]))
        return DraftContent(text, self.attachments + more.attachments)

    def editable(self) -> "DraftContent":
        """Turn text that is too long for the editor into an attachment, except for its start."""
        if len(self.text) <= MAX_EDITED_CHARS:
            return self
        from ullage.agent.api import pasted

        opening = self.text[:_OPENING_CHARS].rpartition(_GAP)[0]
        rest = self.text.removeprefix(opening + _GAP) if opening else self.text
        return DraftContent(opening, (pasted(rest, None), *self.attachments))

    def message(self) -> "UserMessage":
        from ullage.domain.messages import as_message

        return as_message(self.text, self.attachments)


def shell_command_in(text: str) -> str:
    """Return what follows a leading `!`, unless that starts a Markdown image or an exclamation."""
    return text[1:].strip() if text.startswith("!") and text[1:2] not in "[!?=" else ""


class Editor(QPlainTextEdit):
    submitted = Signal(bool)
    """Carries whether the message is for after the turn."""
    edited = Signal()
    """Unlike `textChanged`, this is emitted only for the user's own edits."""
    left = Signal()
    paged = Signal(int)
    """Carries -1 for Page Up or 1 for Page Down, when the text itself has nothing to scroll."""

    def __init__(self) -> None:
        super().__init__()
        self.key_handlers: list[Callable[[Qt.Key], bool]] = []
        """Each handler is offered unmodified key presses, and returns whether it took one."""
        self.paste_handler: Callable[[QMimeData], bool] = lambda _: False
        self._is_composing = self._is_setting = False
        self._hint = ""
        self.setAccessibleName("Message")
        self.setTabChangesFocus(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Maximum)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.textChanged.connect(lambda: None if self._is_setting else self.edited.emit())
        keep_styled(self, lambda: self.setFont(font(PROSE_PX)))

    @property
    def text(self) -> str:
        """The text as it was typed. `toPlainText` would turn no-break spaces into plain ones."""
        return self.document().toRawText().replace("\N{PARAGRAPH SEPARATOR}", "\n")

    def set_text(self, text: str) -> None:
        self._is_setting = True
        self.setPlainText(text)
        self.moveCursor(self.textCursor().MoveOperation.End)
        self._is_setting = False

    def set_hint(self, hint: str) -> None:
        """Set the placeholder, cut to one line, because half of a second line would show."""
        self._hint = hint
        # Asking for the viewport itself would have PySide set up every widget class, at launch.
        width_px = self.maximumViewportSize().width() - 2 * round(self.document().documentMargin())
        self.setPlaceholderText(
            self.fontMetrics().elidedText(hint, Qt.TextElideMode.ElideRight, width_px)
        )

    def canInsertFromMimeData(self, source: QMimeData) -> bool:  # noqa: N802
        return source.hasImage() or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:  # noqa: N802
        if not self.paste_handler(source):
            super().insertFromMimeData(source)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if self._is_composing:
            if key in (*ENTER_KEYS, Qt.Key.Key_Escape):
                return  # The key belongs to the input method.
        elif not held and any(take(key) for take in self.key_handlers):
            return
        if key in _PAGES and not held and self.document().size().height() <= _MAX_LINES:
            self.paged.emit(_PAGES[key])
        elif key not in ENTER_KEYS:
            super().keyPressEvent(event)
        elif held & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            self.submitted.emit(bool(held & Qt.KeyboardModifier.AltModifier))

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.left.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.set_hint(self._hint)
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        # This kind of document measures its height in lines.
        return self._size_of(min(max(round(self.document().size().height()), 1), _MAX_LINES))

    def minimumSizeHint(self) -> QSize:
        return self._size_of(1)

    def _size_of(self, lines: int) -> QSize:
        margins = 2 * round(self.document().documentMargin()) + 2
        return QSize(0, lines * (self.fontMetrics().lineSpacing() + 1) + margins)


class Composer(QFrame):
    send_wanted = Signal(bool)
    """Carries whether the message is for after the turn."""
    send_delayed = Signal()
    """The user wants to send, and that waits for an attachment or for dictated words."""
    changed = Signal()
    attachments_changed = Signal()

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.setObjectName("composer")
        self._state = state
        self.editor = Editor()
        self.attachments: tuple[Attachment, ...] = ()
        self._is_sending = False
        self._attaching = 0
        self._attaching_hint = "attaching"
        self._send_when_attached: bool | None = None
        self.notes = column(spacing=XS)
        self._button = Button(kind="primary", on_click=self._send_or_stop)
        self._button.setObjectName("send")
        text = row(self.editor)
        text.setContentsMargins(XS, 0, 0, 0)
        self.pickers = row(spacing=0)
        self.pickers.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.voice_buttons = row(spacing=0)
        # The empty label holds the line's height for what comes after the first paint.
        self.status = row(None, Label(kind="caption"), spacing=0)
        self.status.setContentsMargins(S, 0, 0, 0)
        meter = Meter(state)
        self.beside_meter = row(None, meter, self.voice_buttons, self._button, spacing=XS)
        self.beside_meter.setStretchFactor(meter, _METER_STRETCH)
        self._controls = row(self.pickers, self.beside_meter, spacing=0)
        self.body = column(text, self.status, self.notes, self._controls, spacing=XS, margin=S)
        self.setLayout(self.body)
        self.setFocusProxy(self.editor)
        # A click on a picker brings the keyboard here, or the message would go to the terminal.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.editor.submitted.connect(self.send)
        for signal in (self.editor.textChanged, self.attachments_changed):
            signal.connect(self.changed)
        state.watch(self._refresh, state.status_changed, self.changed)
        state.switched.connect(self._cancel_send)
        self._refresh()

    @property
    def content(self) -> DraftContent:
        return DraftContent(self.editor.text, self.attachments)

    @property
    def is_empty(self) -> bool:
        return self.editor.document().isEmpty() and not self.attachments

    def set_content(self, content: DraftContent) -> None:
        content = content.editable()
        if content.text != self.editor.text:
            self.editor.set_text(content.text)
        if content.attachments != self.attachments:
            self.attachments = content.attachments
            self.attachments_changed.emit()

    def send(self, after_turn: bool) -> None:
        """An Enter that comes straight after a paste waits for what was pasted."""
        if self._attaching:
            self._send_when_attached = after_turn
            self.send_delayed.emit()
        else:
            self.send_wanted.emit(after_turn)

    def begin_attaching(self, hint: str = "attaching") -> None:
        self._attaching_hint = hint
        self._attaching += 1
        self._refresh()

    def end_attaching(self, *, succeeded: bool) -> None:
        self._attaching -= 1
        after_turn, self._send_when_attached = self._send_when_attached, None
        if succeeded and after_turn is not None:
            self.send(after_turn)
        self._refresh()

    def set_dropping(self, is_dropping: bool) -> None:
        if is_dropping != bool(self.property("dropping")):
            self.setProperty("dropping", is_dropping)
            self.style().polish(self)

    def set_sending(self, is_sending: bool) -> None:
        self._is_sending = is_sending
        self._refresh()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._wrap_controls()
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.editor.setFocus()

    def _wrap_controls(self) -> None:
        """Give the pickers a line of their own where they would be cut short beside the meter."""
        needed_px = self.pickers.sizeHint().width() + self.beside_meter.minimumSize().width()
        fits = needed_px <= self.contentsRect().width() - 2 * S
        ways = QBoxLayout.Direction
        self._controls.setDirection(ways.LeftToRight if fits else ways.TopToBottom)
        self._controls.setStretch(1, fits)

    def _cancel_send(self) -> None:
        self._send_when_attached = None

    def _send_or_stop(self) -> None:
        if self._state.is_busy and self._state.conversation:
            self._state.conversation.stop()
        else:
            self.send(False)

    def _refresh(self) -> None:
        is_busy, is_sending = self._state.is_busy, self._is_sending
        name = "Stop" if is_busy else "Send"
        if name != self._button.accessibleName():
            self._button.present("", "stop" if is_busy else "arrow-up")
            self._button.setAccessibleName(name)
            self._button.setToolTip("Stop (Esc)" if is_busy else "Send (Enter)")
        self._button.setEnabled(is_busy or not (is_sending or self.is_empty))
        state = "sending" if is_sending and not is_busy else self._state.status
        if state == "waiting" and self._state.conversation and self._state.conversation.approval:
            state = "approving"
        self.editor.set_hint(_PLACEHOLDERS[self._attaching_hint if self._attaching else state])
        self.update()  # Qt does not repaint for a new placeholder.
