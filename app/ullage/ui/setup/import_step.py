"""The step that shows what other agents have set up, and copies what the user ticks."""

import asyncio
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QCheckBox, QScrollArea, QWidget

from ullage.agent.api import ConfigEntry, ConfigSource, copy_items, read_items
from ullage.domain.errors import UllageError
from ullage.settings.home import Home
from ullage.settings.keys import KEYRING_UNAVAILABLE
from ullage.ui.app_state import AppState
from ullage.ui.overlay import Sheet
from ullage.ui.settings.config_sync import reload_config
from ullage.ui.setup.step import SetupStep
from ullage.ui.theme.tokens import XL, M
from ullage.ui.widgets import Button, ElidedLabel, Label, column, holder, row
from ullage.ui.wording import some_of


def names_of(sources: Sequence[ConfigSource]) -> str:
    return some_of([source.name for source in sources])


class ImportStep(SetupStep):
    """Its `saved` signal carries the model that became the default, or ""."""

    def __init__(self, home: Home, sources: Sequence[ConfigSource]) -> None:
        super().__init__(f"Import from {names_of(sources)}", "Nothing is overwritten.")
        self._home, self._sources = home, sources
        self._boxes: dict[QCheckBox, ConfigEntry] = {}
        self._list = column(spacing=M)
        self.body.addLayout(self._list)
        self._plain = Button("Save the keys in config.toml")
        self.notice.words.addLayout(row(self._plain, None))
        self.proceed.present("Import")
        self.setFocusProxy(self.back)
        self.proceed.clicked.connect(lambda: self._start(plain_text=False))
        self._plain.clicked.connect(lambda: self._start(plain_text=True))
        self.job.changed.connect(self._refresh)
        self.job.failed.connect(self._offer_plain_text)
        self.job.start(self._read)

    @property
    def _chosen(self) -> list[ConfigEntry]:
        return [item for box, item in self._boxes.items() if box.isChecked()]

    async def _read(self) -> None:
        found = await asyncio.to_thread(read_items, self._sources, self._home)
        for source in self._sources:
            self._list.addWidget(ElidedLabel(f"From {source.path}", "caption"))
            items = found[source.name] or "That file has nothing to import."
            if isinstance(items, str):
                self._list.addWidget(Label(items, "muted", wrap=True))
                continue
            for item in items:
                self._list.addWidget(self._row(item))
        if first := next(iter(self._boxes), None):
            first.setFocus()

    def _row(self, item: ConfigEntry) -> QWidget:
        if not item.value:
            words = column(
                ElidedLabel(item.title, "muted"), Label(item.about, "caption", wrap=True), spacing=0
            )
            words.setContentsMargins(XL, 0, 0, 0)
            return holder(words)
        box = QCheckBox(item.title.replace("&", "&&"))
        box.setAccessibleName(item.title)
        box.setAccessibleDescription(item.about)
        is_name_free = all(other.path != item.path for other in self._chosen)
        box.setChecked(is_name_free and not item.needs_a_choice)
        box.toggled.connect(partial(self._untick_namesakes, box))
        box.toggled.connect(self._refresh)
        self._boxes[box] = item
        about = Label(item.about, "warning" if item.has_plain_secret else "caption", wrap=True)
        about.setContentsMargins(XL, 0, 0, 0)
        for each in (box, about):
            each.setMinimumWidth(1)  # A long address must not widen the page.
        return holder(column(box, about, spacing=0))

    def _untick_namesakes(self, ticked: QCheckBox, is_ticked: bool) -> None:
        """Several agents may have a server of one name, and config.toml can hold only one."""
        for box, item in self._boxes.items():
            if is_ticked and box is not ticked and item.path == self._boxes[ticked].path:
                box.setChecked(False)

    def _start(self, *, plain_text: bool) -> None:
        self.notice.hide()
        self.job.start(partial(self._copy, plain_text))

    async def _copy(self, plain_text: bool) -> None:
        self.saved.emit(await copy_items(self._home, self._chosen, plain_text=plain_text))

    def _offer_plain_text(self, error: UllageError) -> None:
        self._plain.setVisible(error.code == KEYRING_UNAVAILABLE)
        if error.code == KEYRING_UNAVAILABLE:
            self.notice.say(
                f"Nothing was imported. {error.message}",
                "Leave out the models that have keys, or keep those keys as plain text in "
                "config.toml, which only your account can read.",
            )

    def _refresh(self) -> None:
        self.proceed.setEnabled(bool(self._chosen) and not self.job.running)
        self.bar.setVisible(self.job.running)


class ImportSheet(Sheet):
    """Shows the import step as a sheet over Settings."""

    def __init__(
        self, owner: QWidget, state: AppState, home: Home, sources: Sequence[ConfigSource]
    ) -> None:
        super().__init__(owner, 600)
        step = ImportStep(home, sources)
        step.back.present("Cancel")
        step.went_back.connect(self.dismiss)
        step.saved.connect(lambda: state.tasks.spawn(reload_config(state)))
        step.saved.connect(self.dismiss)
        self.present(ScrollingContent(step), focus=step)


class ScrollingContent(QScrollArea):
    """A sheet's content, which scrolls only where it is taller than the window."""

    def __init__(self, content: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._content = content
        self.setWidget(content)
        content.setAutoFillBackground(False)
        self.viewport().setAutoFillBackground(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        policy = self.sizePolicy()
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def heightForWidth(self, width: int) -> int:  # noqa: N802
        return self._content.heightForWidth(width)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().eventFilter(watched, event)
