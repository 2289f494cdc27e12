"""Comments on a diff's lines, each written and shown under its line.

The message being written holds them, as attachments. So one goes when its chip is removed or the
message is sent, and is still there after a restart.
"""

from contextlib import suppress
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.domain.comments import LineComment
from ullage.domain.errors import UllageError
from ullage.domain.messages import Attachment
from ullage.domain.text import fix_surrogates
from ullage.ui.changes.drawing import comment_height, draw_comment
from ullage.ui.changes.pages import DiffDocument
from ullage.ui.composer.composer import Composer
from ullage.ui.theme.tokens import XS, M, S, scaled
from ullage.ui.widgets import ENTER_KEYS, Button, Card, ElidedLabel, column, row
from ullage_daemon.protocol.review import Row

_EDITOR_HEIGHT = 64


class CommentEditor(QWidget):
    accepted = Signal()
    cancelled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.field = QPlainTextEdit(tabChangesFocus=True)
        self.field.setAccessibleName("Comment")
        self.field.setPlaceholderText("What should the model do or know about this?")
        self.field.setFixedHeight(scaled(_EDITOR_HEIGHT))
        self.field.installEventFilter(self)
        self._place = ElidedLabel(kind="caption")
        self._remove = Button("Remove", "quiet", on_click=self._clear)
        self._accept = Button(kind="primary", on_click=self.accepted.emit)
        cancel = Button("Cancel", on_click=self.cancelled.emit)
        buttons = row(self._place, self._remove, cancel, self._accept)
        buttons.setStretch(0, 1)
        self.setLayout(layout := column(Card(self.field, buttons, margin=S)))
        layout.setContentsMargins(M, XS, M, XS)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.hide()

    @property
    def text(self) -> str:
        return fix_surrogates(self.field.toPlainText().strip())

    def present(self, comment: LineComment) -> None:
        self._place.setText(f"Comment on {comment.place}")
        self._accept.present("Save" if comment.text else "Add to message")
        self._remove.setVisible(bool(comment.text))
        self.field.setPlainText(comment.text)
        self.field.moveCursor(self.field.textCursor().MoveOperation.End)
        self.show()
        self.field.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress:
            is_shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            if event.key() in ENTER_KEYS and not is_shifted:
                self.accepted.emit()
                return True
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keep the keys that the field has no use for from the diff behind it."""
        if event.key() == Qt.Key.Key_Escape:
            self.cancelled.emit()

    def _clear(self) -> None:
        self.field.clear()
        self.accepted.emit()


class InlineComments(QObject):
    changed = Signal()
    added = Signal()
    closing = Signal()
    """The editor is about to close, and has the focus."""

    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self._composer = composer
        self._edited: LineComment | None = None
        self._unplaced: set[LineComment] = set()
        """The comments whose lines are not in the diff that is shown."""
        self.editor = CommentEditor()
        self.editor.accepted.connect(self.save)
        self.editor.cancelled.connect(self._close_editor)
        composer.attachments_changed.connect(self.changed)

    @property
    def all(self) -> list[LineComment]:
        return [each.comment for each in self._composer.attachments if each.comment]

    @property
    def is_orphaned(self) -> bool:
        """Whether the line that is being commented on has gone meanwhile."""
        return self._edited in self._unplaced

    def on(self, path: str, row: Row) -> list[LineComment]:
        return [each for each in self.all if each != self._edited and self._is_on(each, path, row)]

    def is_editing(self, path: str, row: Row) -> bool:
        return self._edited is not None and self._is_on(self._edited, path, row)

    def height_below(self, path: str, row: Row, width: int) -> int:
        editor_px = self.editor.sizeHint().height() if self.is_editing(path, row) else 0
        return editor_px + sum(comment_height(each.text, width) for each in self.on(path, row))

    def draw(self, painter: QPainter, path: str, row: Row, free: QRect) -> None:
        for comment in self.on(path, row):
            free.setHeight(comment_height(comment.text, free.width()))
            draw_comment(painter, comment.text, free)
            free.translate(0, free.height())

    def edit(self, comment: LineComment) -> None:
        """Open the editor on a new comment or an old one. What it held before is saved."""
        self.save()
        self._edited = comment
        self.editor.present(comment)
        self.changed.emit()

    def save(self) -> None:
        if (edited := self._edited) is None:
            return
        text, is_new = self.editor.text, edited not in self.all
        saved = edited.model_copy(update={"text": text})
        if self.is_orphaned:
            self._unplaced.add(saved)
        self._close_editor()
        if not is_new:
            self._replace({edited: saved})
        elif text:
            self._set_attachments([*self._composer.attachments, _attached(saved)])
            self.added.emit()

    async def find_lines(self, document: DiffDocument) -> dict[LineComment, int | None]:
        """Find where each comment's line is in a document that is about to be shown."""
        found = dict.fromkeys(filter(None, [*self.all, self._edited]))
        for comment in found:
            if (index := document.index_of.get(comment.path)) is not None:
                with suppress(UllageError):  # The file is being written, and is compared again.
                    found[comment] = await document.review.find_line(document.files[index], comment)
        return found

    def move(self, lines: dict[LineComment, int | None]) -> None:
        """Follow the lines, also in what the model will be told."""
        self._unplaced = {comment for comment, line in lines.items() if line is None}
        moved = {comment: comment.moved_to(line) for comment, line in lines.items() if line}
        self._edited = self._edited and moved.get(self._edited, self._edited)
        self._replace(moved)

    def _is_on(self, comment: LineComment, path: str, row: Row) -> bool:
        cell = row.old if comment.is_old else row.new
        is_there = comment.path == path and cell is not None and cell.number == comment.last
        return is_there and comment not in self._unplaced

    def _close_editor(self) -> None:
        self._edited = None
        if self.editor.isAncestorOf(self.editor.window().focusWidget() or self.editor.window()):
            self.closing.emit()
        self.editor.hide()
        self.changed.emit()

    def _replace(self, changes: dict[LineComment, LineComment]) -> None:
        """Replace comments where they stand among the attachments. One without text goes."""
        updated = (
            _attached(changes[each.comment]) if each.comment in changes else each
            for each in self._composer.attachments
        )
        self._set_attachments([each for each in updated if not each.comment or each.comment.text])

    def _set_attachments(self, attachments: list[Attachment]) -> None:
        self._composer.set_content(replace(self._composer.content, attachments=tuple(attachments)))


def _attached(comment: LineComment) -> Attachment:
    return Attachment(name=f"Comment on {comment.place}", text=comment.for_model, comment=comment)
