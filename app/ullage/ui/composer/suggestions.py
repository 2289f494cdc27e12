"""The list of files, resources or commands above the composer. The editor keeps the focus."""

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, Signal

from ullage.agent.api import COMMANDS, Conversation, list_commands
from ullage.domain.errors import UllageError
from ullage.domain.text import shorten_middle
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.line_list import FOLDER_CHARS, LineList, ListLine, path_line
from ullage.ui.theme.tokens import XS, S
from ullage.ui.widgets import Card, Label

if TYPE_CHECKING:
    from ullage.agent.api import ResourceMention

MAX_FILES = 30

_VISIBLE_LINES = 7
_LOOKING = "Looking for files…"
_PARTIAL = "The project is too large to list in full, so some files are missing here."
_NO_MATCH = "No file matches. Ignored files are not listed: write the path instead."


class Suggestions(Card):
    chosen = Signal(object)
    """Carries a `ListLine`, whose key is what to write."""

    def __init__(self, state: AppState, composer: Composer) -> None:
        self._lines = _Lines("Suggestions", is_picker=True)
        self._footer = Label(kind="caption", wrap=True)
        super().__init__(self._lines, self._footer, kind="raised", margin=XS)
        self.setParent(composer.window())
        self.body.setSpacing(0)
        self._state, self._composer = state, composer
        self._word = self._shown_for = self._status = ""
        self._commands: dict[str, tuple[str, str]] = {}
        self._resources: list[ResourceMention] = []
        self._prepared: set[str] = set()
        self._is_finding = self._is_stale = self._choose_when_found = False
        self._footer.setContentsMargins(S, S, S, S)
        self._lines.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._lines.chosen.connect(self.chosen)
        for moving in (composer, composer.window()):
            moving.installEventFilter(self)
        self.hide()

    @property
    def current(self) -> ListLine | None:
        return self._lines.lines[self._lines.currentRow()] if self._lines.lines else None

    @property
    def is_looking(self) -> bool:
        """Whether the project is still being listed, and nothing has been found yet."""
        return self._is_mention and self._status == _LOOKING and not self.current

    async def prepare(self, conversation: Conversation) -> None:
        """List the project's files early, so that the first `@` need not wait a second for it."""
        if conversation.workspace not in self._prepared:
            self._prepared.add(conversation.workspace)
            with suppress(UllageError):  # An `@` will say what is wrong.
                await conversation.files.refresh_list()
            self._find_soon()

    def suggest(self, word: str) -> None:
        """Suggest completions for `word`, which starts with `@` or `/`. An empty one closes."""
        is_opening, self._word = word[:1] != self._word[:1], word
        self._choose_when_found = False
        if not word or (conversation := self._state.conversation) is None:
            self._present([], "")
        elif self._is_mention:
            if is_opening:
                self._status, self._resources = _LOOKING, []
                self._present([], "")
                self._state.tasks.spawn(self._list_files(conversation))
                self._state.tasks.spawn(self._list_resources(conversation))
            self._find_soon()
        else:
            if is_opening:  # Skills are files of the project, so they follow in a moment.
                self._commands = {n: (c.arguments, c.purpose) for n, c in COMMANDS.items()}
                self._state.tasks.spawn(self._list_commands(conversation))
            self._present_commands()

    def step(self, lines: int) -> None:
        self._lines.setCurrentRow((self._lines.currentRow() + lines) % self._lines.count())

    def choose(self) -> None:
        if self.is_looking or (
            self._is_finding and (self._shown_for != self._word or not self.current)
        ):
            self._choose_when_found = True  # The list does not answer the last key yet.
        elif self.current:
            self.chosen.emit(self.current)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move) and self.isVisible():
            self._place()
        return False

    @property
    def _is_mention(self) -> bool:
        return self._word[:1] not in ("", "/")

    async def _list_commands(self, conversation: Conversation) -> None:
        self._add_commands(await list_commands(conversation))
        self._add_commands(await conversation.files.mcp_prompts())  # A server may be slow.

    def _add_commands(self, commands: dict[str, tuple[str, str]]) -> None:
        self._commands |= commands
        if self._word.startswith("/"):
            self._present_commands()

    async def _list_resources(self, conversation: Conversation) -> None:
        resources = await conversation.files.mcp_resources()
        if resources and conversation is self._state.conversation:
            self._resources = resources
            self._find_soon()

    def _mention_lines(self, typed: str, paths: list[str]) -> list[ListLine]:
        """List the files that match, and then the servers' resources that do."""
        typed = typed.casefold()
        found = [r for r in self._resources if typed in f"{r.mention} {r.name}".casefold()]
        return [*map(_file, paths), *map(_resource, found[:MAX_FILES])]

    def _present_commands(self) -> None:
        typed = self._word.lower()
        names = [name for name in self._commands if typed[1:] in name.lower()]
        names.sort(key=lambda name: (name != typed, not name.startswith(typed)))
        self._present([_command(name, *self._commands[name]) for name in names], "")

    async def _list_files(self, conversation: Conversation) -> None:
        """Refresh the list of files. Until that ends, suggestions come from the last list."""
        try:
            self._status = "" if await conversation.files.refresh_list() else _PARTIAL
        except UllageError as error:
            self._status = error.message
        self._find_soon()

    def _find_soon(self) -> None:
        """Search again, one request at a time, so that quick typing builds up no backlog."""
        self._is_stale = True
        if not self._is_finding:
            self._is_finding = True
            self._state.tasks.spawn(self._find())

    async def _find(self) -> None:
        try:
            while (
                self._is_stale and self._is_mention and (conversation := self._state.conversation)
            ):
                self._is_stale, word = False, self._word
                paths = await conversation.files.find(word[1:], MAX_FILES)
                if word == self._word:
                    lines = self._mention_lines(word[1:], paths)
                    footer = "" if lines and self._status == _LOOKING else self._status
                    self._present(lines, footer or _NO_MATCH * (not lines))
        finally:
            self._is_finding = False
        if self._choose_when_found:
            self.choose()

    def _present(self, lines: list[ListLine], footer: str) -> None:
        # Lines that arrive late must not move the selection from under the user's keys.
        keeps_place = self._shown_for == self._word and self._lines.currentRow() > 0
        row = lines.index(self.current) if keeps_place and self.current in lines else 0
        self._shown_for = self._word
        if lines != self._lines.lines:
            self._lines.set_lines(lines)
            self._lines.setCurrentRow(row)
        self._lines.setVisible(bool(lines))
        self._footer.present(footer)
        self.setVisible(bool(lines or footer))
        self._place()

    def _place(self) -> None:
        corner, width = self._composer.mapTo(self.window(), QPoint()), self._composer.width()
        footer_px = self._footer.heightForWidth(width - 2 * XS) if self._footer.text() else 0
        lines_px = sum(line.height for line in self._lines.lines[:_VISIBLE_LINES])
        height = min(lines_px + footer_px + 2 * (XS + self.frameWidth()), corner.y() - 2 * S)
        self.setGeometry(corner.x(), corner.y() - height - XS, width, height)
        self.raise_()


class _Lines(LineList):
    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)


def _command(name: str, arguments: str, purpose: str) -> ListLine:
    detail = " ".join(purpose.split())
    icon = "terminal" if name in COMMANDS else "spark"
    return ListLine(
        key=name, text=f"{name} {arguments}".strip(), detail=detail, icon=icon, tip=detail
    )


def _resource(resource: "ResourceMention") -> ListLine:
    note = shorten_middle(resource.mention[1:], FOLDER_CHARS)
    return ListLine(
        key=resource.mention, text=resource.name, note=note, icon="server", tip=resource.mention
    )


def _file(path: str) -> ListLine:
    """A mention is only the path. The model reads what it needs, and that can be folded later."""
    return path_line(path, f"`{path}`")
