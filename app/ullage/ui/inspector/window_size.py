"""The form that sets the context window's size, and the list of each source's figure for it."""

import time
from collections.abc import Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.agent.api import Conversation
from ullage.domain.window import Source, Window, parse_tokens
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import WindowChange
from ullage.ui.meter.meter import window_source_label
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import M, S, scaled
from ullage.ui.widgets import Button, ElidedLabel, Label, column, holder, refill, row

_CHANGES_SHOWN = 4
_NAMES = {
    Source.LOCKED: "Locked by --context-window",
    Source.ERROR: "Learned from a refused request",
    Source.REFRESH: "Stated by the provider when asked again",
    Source.HEADER: "Stated with a reply",
    Source.CONFIG: "Set in config.toml",
    Source.LISTED: "The provider's list of models",
    Source.BUILT_IN: "Ullage's own list",
    Source.ASSUMED: "Assumed",
}


class SizeForm(QWidget):
    def __init__(self, tasks: TaskRunner, conversation: Conversation) -> None:
        super().__init__()
        self._tasks, self._conversation = tasks, conversation
        self._source = Label(kind="muted", wrap=True)
        self._size = QLineEdit(placeholderText="Size, such as 128k")
        self._size.setFixedWidth(scaled(144))
        self._size.setAccessibleName("Window size")
        self._size.returnPressed.connect(self._submit)
        apply, reset = Button("Set"), Button("Reset")
        apply.clicked.connect(self._submit)
        reset.clicked.connect(lambda: self._set(None))
        reset.setToolTip("Forget the size that was set or learned for this model")
        self._controls = holder(row(self._size, apply, reset))
        self._error = Label("Write a number of tokens, such as 32768 or 128k.", "danger", wrap=True)
        self._error.hide()
        line = row(self._source, self._controls, spacing=M)
        line.setStretch(0, 1)
        self.setLayout(column(line, self._error))
        self.setContentsMargins(0, S, 0, 0)

    def present(self, window: Window) -> None:
        self._source.setText(window_source_label(window))
        self._controls.setVisible(window.source is not Source.LOCKED)

    def _submit(self) -> None:
        if tokens := parse_tokens(self._size.text()):
            self._set(tokens)
        else:
            self._error.show()

    def _set(self, tokens: int | None) -> None:
        self._error.hide()
        self._size.clear()
        self._tasks.spawn(self._conversation.set_window(tokens))


class WindowSourceList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None
        self._column = column()
        self.setLayout(self._column)

    def present(self, sources: WindowSources, changes: Sequence[WindowChange]) -> None:
        if (sources, changes) == self._shown:
            return
        self._shown = sources, changes
        sizes, used = _sizes(sources), sources.window.source
        lines = [_source_line(name, sizes.get(s), is_used=s is used) for s, name in _NAMES.items()]
        if len(changes) > 1:
            lines += map(_change, changes[-_CHANGES_SHOWN:])
        refill(self._column, lines)


def _sizes(sources: WindowSources) -> dict[Source, int | None]:
    sizes = {
        Source.LOCKED: sources.locked,
        Source.ERROR: sources.learned.tokens if sources.learned else None,
        Source.HEADER: sources.header,
        Source.CONFIG: sources.config,
        Source.LISTED: sources.listed,
        Source.BUILT_IN: sources.built_in,
        Source.ASSUMED: sources.assumed,
    }
    return sizes | {w.source: w.tokens for w in (sources.correction, sources.window) if w}


def _source_line(name: str, tokens: int | None, *, is_used: bool) -> QWidget:
    size = f"in use · {tokens:,}" if is_used else f"{tokens:,}" if tokens else "–"
    if is_used:
        return holder(row(ElidedLabel(name, "strong"), None, Label(size, "strong")))
    return holder(row(ElidedLabel(name, "muted"), None, Label(size, "muted")))


def _change(change: WindowChange) -> QWidget:
    at = time.strftime("%H:%M", time.localtime(change.at_s))
    return Label(f"At {at}, {change.window.tokens:,}: {change.reason}", "caption", wrap=True)
