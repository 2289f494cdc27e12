"""The first step: what was found on this computer, and the other ways to a model."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ullage.agent.api import grok_config
from ullage.models.provider_options import count_models, key_in
from ullage.providers.addresses import host_of
from ullage.providers.presets import Preset
from ullage.ui.setup.option import OptionRow
from ullage.ui.setup.step import SetupStep
from ullage.ui.widgets import Label, column

# People often start their server once they see that it is missing here.
_PROBE_GAP_S = 3


class StartStep(SetupStep):
    found_chosen = Signal(Preset)
    import_chosen = Signal(object)
    """Carries the path of Grok Build's config.toml."""
    key_chosen = Signal()
    local_chosen = Signal()
    server_chosen = Signal()

    def __init__(
        self, environ: Mapping[str, str], hosted: Sequence[Preset], local: Sequence[Preset]
    ) -> None:
        super().__init__(
            "Choose a model",
            "Ullage works on your project with a model of your choice. You can add more later.",
        )
        self._environ = environ
        at_hand = [
            self._found(preset, "key", f"Use the key in {preset.env_key}")
            for preset in hosted
            if key_in(environ, preset)
        ]
        if source := grok_config(environ):
            open_import = partial(self.import_chosen.emit, source)
            at_hand.append(
                _way("download", "Grok Build", "Import its models and MCP servers", open_import)
            )
        self._has_any_at_hand = bool(at_hand)
        self._servers = {self._found(preset, "server", ""): preset for preset in local}
        self._found_part = QWidget()
        self._found_part.setLayout(
            column(Label("Found on this computer", "caption"), *at_hand, *self._servers)
        )
        self._other_ways = Label("Other ways", "caption")
        names = ", ".join(preset.name for preset in hosted[:4])
        ways = [
            _way("key", "Use an API key", f"{names} and more", self.key_chosen.emit),
            _way(
                "computer",
                "Run a model on this computer",
                "Free and private. Ullage fetches what it needs",
                self.local_chosen.emit,
            ),
            _way(
                "server",
                "Connect to a server",
                "Any OpenAI-compatible address",
                self.server_chosen.emit,
            ),
        ]
        self.body.addWidget(self._found_part)
        self.body.addLayout(column(self._other_ways, *ways))
        self.setFocusProxy((at_hand + ways)[0])
        self.back.present("Cancel")
        self.proceed.hide()
        self._show_servers([None] * len(local))

    def retreat(self) -> None:
        if self.back.isVisible():
            self.went_back.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self.job.start(self._watch_servers)

    def hideEvent(self, event: QHideEvent) -> None:
        self.job.cancel()

    def _found(self, preset: Preset, icon: str, caption: str) -> OptionRow:
        return _way(icon, preset.name, caption, partial(self.found_chosen.emit, preset))

    async def _watch_servers(self) -> None:
        while True:
            probes = (count_models(preset, self._environ) for preset in self._servers.values())
            self._show_servers(await asyncio.gather(*probes))
            await asyncio.sleep(_PROBE_GAP_S)

    def _show_servers(self, counts: Sequence[int | None]) -> None:
        for (option, preset), count in zip(self._servers.items(), counts, strict=True):
            models = "1 model" if count == 1 else f"{count or 'no'} models"
            option.describe(preset.name, f"Running at {host_of(preset.base_url)}, with {models}")
            option.setHidden(count is None)
        any_found = self._has_any_at_hand or any(count is not None for count in counts)
        self._found_part.setVisible(any_found)
        self._other_ways.setVisible(any_found)


def _way(icon: str, title: str, caption: str, on_click: Callable[[], None]) -> OptionRow:
    option = OptionRow(icon, title, caption)
    option.clicked.connect(lambda: on_click())
    return option
