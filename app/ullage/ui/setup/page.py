"""The page that sets up a model, and its first step, which lists the ways to get one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QScrollArea, QWidget

from ullage.agent.api import IMPORT_SOURCES, ConfigSource, config_sources
from ullage.domain.errors import SetupError
from ullage.models.local.install import Downloads
from ullage.models.provider_options import (
    AddedProvider,
    added_providers,
    count_models,
    key_in,
    usual_hosted,
    usual_local,
)
from ullage.providers.addresses import host_of
from ullage.providers.presets import Preset
from ullage.settings.config_file import load_config
from ullage.settings.home import Home
from ullage.ui.setup.import_step import ImportStep, names_of
from ullage.ui.setup.local_step import LocalStep
from ullage.ui.setup.model_step import AddedProviderStep
from ullage.ui.setup.provider_step import ProviderStep
from ullage.ui.setup.sign_in_step import SignInStep, sign_in_title
from ullage.ui.setup.step import OptionRow, SetupStep
from ullage.ui.theme.tokens import XL
from ullage.ui.widgets import Label, centred, column, holder

_WIDTH_PX, _USUAL_HEIGHT_PX = 560, 600


# People often start their server once they see that it is missing here.
_PROBE_GAP_S = 3
_IMPORT_SERVERS = "Import your MCP servers"


class StartStep(SetupStep):
    found_chosen = Signal(Preset)
    import_chosen = Signal(object)
    """Carries the `ConfigSource`s to import from."""
    conversations_chosen = Signal()
    added_chosen = Signal(AddedProvider)
    sign_in_chosen = Signal(Preset)
    key_chosen = Signal()
    cloud_chosen = Signal()
    local_chosen = Signal()
    server_chosen = Signal()

    def __init__(
        self,
        environ: Mapping[str, str],
        hosted: Sequence[Preset],
        local: Sequence[Preset],
        added: Sequence[AddedProvider],
    ) -> None:
        super().__init__(
            "Choose a model",
            "Ullage works on your project with a model of your choice. You can add more later.",
        )
        self._environ = environ
        known = [
            _option_row(
                "plus",
                f"Another model from {each.name}",
                host_of(each.spec.place),
                partial(self.added_chosen.emit, each),
            )
            for each in added
        ]
        if known:
            self.body.addLayout(column(Label("Your providers", "caption"), *known))
        self._has_added = bool(known)
        places = {each.spec.place for each in added if not each.spec.in_plan}
        local = [preset for preset in local if preset.base_url not in places]
        detected = [
            self._found(preset, "key", f"Use the key in {preset.env_key}")
            for preset in hosted
            if key_in(environ, preset) and preset.base_url not in places
        ]
        sources = config_sources(environ)
        for source in (each for each in sources if each.has_models):
            open_import = partial(self.import_chosen.emit, [source])
            about = "Import its models and MCP servers"
            detected.append(_option_row("download", source.name, about, open_import))
        self._has_detected = bool(detected)
        self._servers = {self._found(preset, "server", ""): preset for preset in local}
        self._found_part = holder(
            column(Label("Found on this computer", "caption"), *detected, *self._servers)
        )
        self._other_ways = Label("Other ways", "caption")
        names = ", ".join(preset.name for preset in hosted[:4])
        about_local = "Free and private. Ullage fetches what it needs"
        about_server = "Any OpenAI-compatible address"
        about_cloud = "Azure, Amazon Bedrock or Google Vertex AI"
        signing_in = sorted((p for p in hosted if p.sign_in_url), key=lambda p: not p.is_plan)
        ways = [
            *map(self._sign_in_row, signing_in),
            _option_row("key", "Use an API key", f"{names} and more", self.key_chosen.emit),
            _option_row("shield", "Use your company's cloud", about_cloud, self.cloud_chosen.emit),
            _option_row(
                "computer", "Run a model on this computer", about_local, self.local_chosen.emit
            ),
            _option_row("server", "Connect to a server", about_server, self.server_chosen.emit),
        ]
        self.body.addWidget(self._found_part)
        self.body.addLayout(column(self._other_ways, *ways))
        earlier = []
        with_servers = [source for source in sources if not source.has_models]
        self._servers_row: OptionRow | None = None
        if with_servers:
            open_import = partial(self.import_chosen.emit, with_servers)
            about = f"From {names_of(with_servers)}"
            self._servers_row = _option_row("download", _IMPORT_SERVERS, about, open_import)
            earlier.append(self._servers_row)
        if agents := [each.name for each in IMPORT_SOURCES if each.is_present(environ)]:
            about = f"From {' and '.join(agents)}, with what they would have cost here"
            bring = _option_row(
                "download", "Import your conversations", about, self.conversations_chosen.emit
            )
            earlier.append(bring)
        if earlier:
            self.body.addLayout(column(Label("Earlier work", "caption"), *earlier))
        self.setFocusProxy((known + detected + ways)[0])
        self.back.present("Cancel")
        self.proceed.hide()
        self._show_servers([None] * len(local))

    def go_back(self) -> None:
        if self.back.isVisible():
            self.went_back.emit()

    def show_imported(self, sources: Sequence[ConfigSource]) -> None:
        """Say that servers were copied, since the page stays as it is until there is a model."""
        if self._servers_row and not sources[0].has_models:
            self._servers_row.describe(_IMPORT_SERVERS, "Imported. Settings lists them")

    def showEvent(self, event: QShowEvent) -> None:
        self.job.start(self._watch_servers)

    def hideEvent(self, event: QHideEvent) -> None:
        self.job.cancel()

    def _found(self, preset: Preset, icon: str, caption: str) -> OptionRow:
        return _option_row(icon, preset.name, caption, partial(self.found_chosen.emit, preset))

    def _sign_in_row(self, preset: Preset) -> OptionRow:
        about = "Use your Plus or Pro plan" if preset.is_plan else "Hundreds of models, paid by use"
        return _option_row(
            "open", sign_in_title(preset), about, partial(self.sign_in_chosen.emit, preset)
        )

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
        any_found = self._has_detected or any(count is not None for count in counts)
        self._found_part.setVisible(any_found)
        self._other_ways.setVisible(any_found or self._has_added)


def _option_row(icon: str, title: str, caption: str, on_click: Callable[[], None]) -> OptionRow:
    option = OptionRow(icon, title, caption)
    option.clicked.connect(lambda: on_click())
    return option


class SetupPage(QWidget):
    """Looks for local servers only while it shows, and connects to nothing else unasked."""

    finished = Signal(str)
    """Carries the id of the model just saved to config.toml, or "" if an import saved none."""
    cancelled = Signal()
    conversations_wanted = Signal()

    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        *,
        local_presets: Sequence[Preset] | None = None,
        hosted_presets: Sequence[Preset] | None = None,
        downloads: Downloads | None = None,
    ) -> None:
        super().__init__()
        local = usual_local() if local_presets is None else local_presets
        hosted = usual_hosted() if hosted_presets is None else hosted_presets
        self._home, self._environ = home, environ
        added: list[AddedProvider] = []
        with suppress(SetupError):  # A banner reports a mistake in config.toml.
            added = added_providers(load_config(home.config_file).config)
        by_key = [preset for preset in hosted if not (preset.is_plan or preset.placeholder)]
        clouds = [preset for preset in usual_hosted() if preset.placeholder]
        self._start = start = StartStep(environ, hosted, local, added)
        self._step: SetupStep = start
        start.went_back.connect(self.cancelled)
        start.found_chosen.connect(self._open_found)
        start.import_chosen.connect(self._open_import)
        start.conversations_chosen.connect(self.conversations_wanted)
        start.key_chosen.connect(lambda: self._open_form("Use an API key", [*by_key, None]))
        start.cloud_chosen.connect(lambda: self._open_form("Use your company's cloud", clouds))
        start.added_chosen.connect(lambda each: self._begin(AddedProviderStep(each, home, environ)))
        start.sign_in_chosen.connect(lambda preset: self._begin(SignInStep(preset, home, environ)))
        start.server_chosen.connect(lambda: self._open_form("Connect to a server", [None, *local]))
        start.local_chosen.connect(lambda: self._open(LocalStep(home, downloads or Downloads())))
        self._steps = column(start)
        self.setLayout(column(_CentredColumn(self._steps)))
        self.set_cancellable(False)

    def set_cancellable(self, cancellable: bool) -> None:
        self._start.back.setVisible(cancellable)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._step.setFocus()

    def _open_found(self, preset: Preset) -> None:
        self._open_form(preset.name, [preset])
        if not preset.placeholder:
            self._step.proceed.click()

    def _begin(self, step: SetupStep) -> None:
        """Open a step that has nothing to ask before it connects."""
        self._open(step)
        step.proceed.click()

    def _open_import(self, sources: Sequence[ConfigSource]) -> None:
        step = ImportStep(self._home, sources)
        step.saved.connect(lambda: self._start.show_imported(sources))
        self._open(step)

    def _open_form(self, title: str, presets: Sequence[Preset | None]) -> None:
        self._open(ProviderStep(title, self._home, self._environ, presets))

    def _open(self, step: SetupStep) -> None:
        step.went_back.connect(self._return)
        step.saved.connect(self._return)
        step.saved.connect(self.finished)
        self._steps.addWidget(step)
        self._switch_to(step)

    def _return(self) -> None:
        self._step.deleteLater()  # This also discards any key that was typed.
        self._switch_to(self._start)

    def _switch_to(self, step: SetupStep) -> None:
        self._step.hide()
        self._step = step
        step.show()
        step.setFocus()


class _CentredColumn(QScrollArea):
    """A centred column. Its top stays where it is as a step grows, so that nothing jumps."""

    def __init__(self, content: QBoxLayout) -> None:
        super().__init__(widgetResizable=True)
        middle = holder(content)
        middle.setMaximumWidth(_WIDTH_PX)
        self._down = column(centred(middle), None, spacing=0)
        self.setWidget(holder(self._down))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def resizeEvent(self, event: QResizeEvent) -> None:
        top_px = max(XL, (self.height() - _USUAL_HEIGHT_PX) * 2 // 5)
        self._down.setContentsMargins(XL, top_px, XL, XL)
        super().resizeEvent(event)
