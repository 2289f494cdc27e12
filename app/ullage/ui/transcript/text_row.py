"""Rows of selectable text, and the widgets that paint them and let Tab reach their links."""

from typing import NamedTuple

from PySide6.QtCore import QMargins, QPoint, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFocusEvent,
    QFont,
    QFontMetricsF,
    QPainter,
    QPaintEvent,
    QPalette,
    QTextBlock,
    QTextBlockFormat,
    QTextCursor,
    QTextDocument,
    QTextOption,
)
from PySide6.QtWidgets import QToolTip, QWidget

from ullage.ui.theme.tokens import PROSE_PX, colors, font
from ullage.ui.transcript.direction import unisolated
from ullage.ui.transcript.links import links_in
from ullage.ui.transcript.row import SearchHighlight, TranscriptRow, match_colors

END = 2**30
"""A position past the end of any row."""
_EXTRA_SPACING = QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value


class TextRow(TranscriptRow):
    """Text, exactly as written. Subclasses may write richer documents."""

    padding = QMargins()
    color = "text"
    line_spacing = 5
    prefix = ""
    """The text that a copy has in place of what `decorate` paints, such as a bullet."""
    is_verbatim = True
    """Whether the document is the plain text, in which paths and addresses can be clicked."""
    direction = Qt.LayoutDirection.LayoutDirectionAuto
    """Which way the lines run. By default each goes the way of its first letter."""

    def __init__(self, text: str, *, last: bool = True) -> None:
        self.set_text(text, last=last)

    def set_text(self, text: str, *, last: bool = True) -> None:
        """Set the row's text. Unless it is the `last`, the next row continues it."""
        self.text = text if last else text.removesuffix("\n")
        self.runs_on = not last and not text.endswith("\n")
        self.height = 22 * (1 + text.count("\n") + len(text) // 120)
        self.stale = True

    def font(self) -> QFont:
        return font(PROSE_PX)

    def findable(self) -> str:
        return self.text

    def link_in(self, line: QTextBlock, at: int) -> str:
        """The address of what is written at that character of a line, if it leads anywhere."""
        links = links_in(line.text(), is_code=True)
        return next((address for start, end, address in links if start <= at <= end), "")

    def write(self, document: QTextDocument) -> None:
        document.setPlainText(self.text)

    def decorate(self, painter: QPainter, widget: "TextWidget") -> None:
        """Paint what lies under the text."""

    def create(self) -> QWidget:
        return TextWidget(self)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, TextWidget)
        widget.present(self.document())

    def document(self) -> QTextDocument:
        document = QTextDocument()
        document.setUndoRedoEnabled(False)
        document.setDocumentMargin(0)
        document.setDefaultFont(self.font())
        option = QTextOption()
        option.setTextDirection(self.direction)
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTabStopDistance(QFontMetricsF(self.font()).horizontalAdvance("    "))
        document.setDefaultTextOption(option)
        self.write(document)
        if self.line_spacing:
            spacing = QTextBlockFormat()
            spacing.setLineHeight(self.line_spacing, _EXTRA_SPACING)
            cursor_over(document, 0, END).mergeBlockFormat(spacing)
        return document

    def copy(self, start: int = 0, end: int = END) -> str:
        """The text between two positions, with tabs between a table's cells."""
        if self.is_verbatim and (start, end) == (0, END):
            return self.text
        document, parts = self.document(), []
        block = document.findBlock(start)
        while block.isValid() and block.position() <= end:
            first, last = block.position(), block.position() + block.length() - 1
            cursor = cursor_over(document, max(start, first), min(end, last))
            table = cursor.currentTable()
            parts.append("\t" if table and table.cellAt(cursor).column() else "\n")
            parts.append(cursor.selectedText().replace("\N{LINE SEPARATOR}", "\n"))
            block = block.next()
        text = "".join(parts[1:])
        return ("" if start else self.prefix) + (text if self.is_verbatim else unisolated(text))


class TextWidget(QWidget):
    """Paints a text row. The mouse goes through it to the view, which selects across rows."""

    def __init__(self, row: TextRow) -> None:
        super().__init__()
        self.row = row
        self.document: QTextDocument
        self._size = (-1, 0)
        """The width that the text was last laid out for, and the height that it came to."""
        self._selected = self._emphasised = (0, 0)
        self._search = SearchHighlight()
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def present(self, document: QTextDocument) -> None:
        self.document, self._size = document, (-1, 0)
        self.setAccessibleName(document.toPlainText())
        self.update()

    def mark(self, search: SearchHighlight) -> None:
        if search != self._search:
            self._search = search
            self.update()

    def current_match_y(self) -> int:
        matches = self._matches()
        if not matches or self._search.current is None:
            return 0
        return self.y_of(matches[min(self._search.current, len(matches) - 1)].position())

    def y_of(self, position: int) -> int:
        """The top of the line that a position is in."""
        cursor = cursor_over(self.document, position, position)
        line = cursor.block().layout().lineForTextPosition(cursor.positionInBlock())
        top = self.document.documentLayout().blockBoundingRect(cursor.block()).top()
        return round(top + (line.y() if line.isValid() else 0)) + self._origin().y()

    def select(self, start: int, end: int) -> None:
        if (start, end) != self._selected:
            self._selected = (start, end)
            self.update()

    def emphasise(self, start: int, end: int) -> None:
        self._emphasised = (start, end)
        self.update()

    def position_at(self, point: QPoint) -> int:
        """The position in the text that is nearest to a point in the widget."""
        if not 0 <= point.y() < self.height():
            return 0 if point.y() < 0 else END
        layout = self.document.documentLayout()
        return max(0, layout.hitTest(point - self._origin(), Qt.HitTestAccuracy.FuzzyHit))

    def link_at(self, point: QPoint) -> str:
        layout, point = self.document.documentLayout(), point - self._origin()
        if not self.row.is_verbatim:
            return layout.anchorAt(point)
        if (position := layout.hitTest(point, Qt.HitTestAccuracy.ExactHit)) < 0:
            return ""
        line = self.document.findBlock(position)
        # Qt counts an emoji as two characters, and Python as one.
        at = len(cursor_over(self.document, line.position(), position).selectedText())
        return self.row.link_in(line, at)

    def hasHeightForWidth(self) -> bool:  # noqa: N802
        return True

    def heightForWidth(self, width: int) -> int:  # noqa: N802
        if width != self._size[0]:
            padding = self.row.padding
            self.document.setTextWidth(width - padding.left() - padding.right())
            height = round(self.document.size().height()) + padding.top() + padding.bottom()
            self._size = (width, height)
        return self._size[1]

    def paintEvent(self, event: QPaintEvent) -> None:
        context = QAbstractTextDocumentLayout.PaintContext()
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Text, QColor(getattr(colors(), self.row.color)))
        context.palette = palette
        context.clip = event.rect().translated(-self._origin()).toRectF()
        context.selections = self._highlights()
        with QPainter(self) as painter:
            self.row.decorate(painter, self)
            painter.translate(self._origin())
            self.document.documentLayout().draw(painter, context)

    def _matches(self) -> list[QTextCursor]:
        matches, position, text = [], 0, self._search.text
        while text and not (found := self.document.find(text, position)).isNull():
            matches.append(found)
            position = found.selectionEnd()
        return matches

    def _highlights(self) -> list[QAbstractTextDocumentLayout.Selection]:
        highlights, matches = [], self._matches()
        for index, cursor in enumerate(matches):
            is_current = self._search.is_current(index, len(matches))
            highlights.append(_highlight(cursor, *match_colors(is_current=is_current)))
        if self._selected[0] != self._selected[1]:
            cursor = cursor_over(self.document, *self._selected)
            highlights.append(_highlight(cursor, QColor(colors().selection)))
        if self._emphasised[0] != self._emphasised[1]:
            cursor = cursor_over(self.document, *self._emphasised)
            highlights.append(_highlight(cursor, *match_colors(is_current=True)))
        return highlights

    def _origin(self) -> QPoint:
        return QPoint(self.row.padding.left(), self.row.padding.top())


def _highlight(
    cursor: QTextCursor, fill: QColor, ink: QColor | None = None
) -> QAbstractTextDocumentLayout.Selection:
    highlight = QAbstractTextDocumentLayout.Selection()
    highlight.cursor = cursor
    highlight.format.setBackground(fill)
    if ink:
        highlight.format.setForeground(ink)
    return highlight


def cursor_over(document: QTextDocument, start: int, end: int) -> QTextCursor:
    last = document.characterCount() - 1
    cursor = QTextCursor(document)
    cursor.setPosition(min(start, last))
    cursor.setPosition(min(end, last), QTextCursor.MoveMode.KeepAnchor)
    return cursor


class Link(NamedTuple):
    start: int
    end: int
    address: str


class LinkedText(TextWidget):
    focused_link: Link | None = None

    def offer_focus(self) -> None:
        """Accept Tab only if the text has a link. This runs at the key press, not at each draw."""
        policy = Qt.FocusPolicy
        self.setFocusPolicy(policy.TabFocus if self._links() else policy.NoFocus)

    def step(self, *, forward: bool) -> bool:
        """Focus the next link, or the previous one. Return False if there is none."""
        links, here = self._links()[:: 1 if forward else -1], self.focused_link
        if here:
            links = [
                e for e in links if (e.start > here.start if forward else e.start < here.start)
            ]
        if links:
            self._focus(links[0])
        return bool(links)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.step(forward=event.reason() is not Qt.FocusReason.BacktabFocusReason)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._focus(None)
        QToolTip.hideText()

    def _focus(self, link: Link | None) -> None:
        self.focused_link = link
        self.setAccessibleDescription(f"Link to {link.address}" if link else "")
        self.emphasise(*(link[:2] if link else (0, 0)))

    def _links(self) -> list[Link]:
        links: list[Link] = []
        block = self.document.begin()
        while block.isValid():
            for span in block.textFormats():
                if address := span.format.anchorHref():
                    start = block.position() + span.start
                    runs_on = bool(links) and links[-1][1:] == (start, address)
                    first = links.pop().start if runs_on else start
                    links.append(Link(first, start + span.length, address))
            block = block.next()
        return links
