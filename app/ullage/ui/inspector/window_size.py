"""The window's size: a way to set it, and what each source says it is."""

import time
from collections.abc import Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.agent.api import Conversation
from ullage.domain.window import Source, Window, parse_tokens
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import WindowChange
from ullage.ui.meter.meter import source_of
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
        self._mistake = Label(
            "Write a number of tokens, such as 32768 or 128k.", "danger", wrap=True
        )
        self._mistake.hide()
        line = row(self._source, self._controls, spacing=M)
        line.setStretch(0, 1)
        self.setLayout(column(line, self._mistake))
        self.setContentsMargins(0, S, 0, 0)

    def present(self, window: Window) -> None:
        self._source.setText(source_of(window))
        self._controls.setVisible(window.source is not Source.LOCKED)

    def _submit(self) -> None:
        if tokens := parse_tokens(self._size.text()):
            self._set(tokens)
        else:
            self._mistake.show()

    def _set(self, tokens: int | None) -> None:
        self._mistake.hide()
        self._size.clear()
        self._tasks.spawn(self._conversation.set_window(tokens))


class LayerList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None
        self._column = column()
        self.setLayout(self._column)

    def present(self, layers: WindowSources, changes: Sequence[WindowChange]) -> None:
        if (layers, changes) == self._shown:
            return
        self._shown = layers, changes
        sizes, used = _sizes(layers), layers.window.source
        lines = [_layer(name, sizes.get(s), is_used=s is used) for s, name in _NAMES.items()]
        if len(changes) > 1:
            lines += map(_change, changes[-_CHANGES_SHOWN:])
        refill(self._column, lines)


def _sizes(layers: WindowSources) -> dict[Source, int | None]:
    sizes = {
        Source.LOCKED: layers.locked,
        Source.ERROR: layers.lesson.tokens if layers.lesson else None,
        Source.HEADER: layers.header,
        Source.CONFIG: layers.config,
        Source.LISTED: layers.listed,
        Source.BUILT_IN: layers.built_in,
        Source.ASSUMED: layers.assumed,
    }
    return sizes | {w.source: w.tokens for w in (layers.correction, layers.window) if w}


def _layer(name: str, tokens: int | None, *, is_used: bool) -> QWidget:
    size = f"in use · {tokens:,}" if is_used else f"{tokens:,}" if tokens else "–"
    if is_used:
        return holder(row(ElidedLabel(name, "strong"), None, Label(size, "strong")))
    return holder(row(ElidedLabel(name, "muted"), None, Label(size, "muted")))


def _change(change: WindowChange) -> QWidget:
    at = time.strftime("%H:%M", time.localtime(change.at_s))
    return Label(f"At {at}, {change.window.tokens:,}: {change.reason}", "caption", wrap=True)
