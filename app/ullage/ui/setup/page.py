"""The page that sets up a model, so that nobody has to edit a file to begin."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QScrollArea, QWidget

from ullage.models.local.install import Downloads
from ullage.models.provider_options import usual_hosted, usual_local
from ullage.providers.presets import Preset
from ullage.settings.home import Home
from ullage.ui.setup.import_step import ImportStep
from ullage.ui.setup.local_step import LocalStep
from ullage.ui.setup.provider_step import ProviderStep
from ullage.ui.setup.start_step import StartStep
from ullage.ui.setup.step import SetupStep
from ullage.ui.theme.tokens import XL
from ullage.ui.widgets import column, row

_WIDTH_PX, _USUAL_HEIGHT_PX = 560, 480


class SetupPage(QWidget):
    """Looks for local servers only while it shows, and connects to nothing else unasked."""

    finished = Signal(str)
    """The id of the model that was just saved to config.toml. An import may have saved none."""
    cancelled = Signal()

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
        self._start = start = StartStep(environ, hosted, local)
        self._step: SetupStep = start
        start.went_back.connect(self.cancelled)
        start.found_chosen.connect(self._open_found)
        start.import_chosen.connect(lambda source: self._open(ImportStep(home, source)))
        start.key_chosen.connect(lambda: self._open_form("Use an API key", [*hosted, None]))
        start.server_chosen.connect(lambda: self._open_form("Connect to a server", [None, *local]))
        start.local_chosen.connect(lambda: self._open(LocalStep(home, downloads or Downloads())))
        self._steps = column(start)
        self.setLayout(column(_Sheet(self._steps)))
        self.set_cancellable(False)

    def set_cancellable(self, cancellable: bool) -> None:
        self._start.back.setVisible(cancellable)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._step.setFocus()

    def _open_found(self, preset: Preset) -> None:
        self._open_form(preset.name, [preset])
        self._step.proceed.click()

    def _open_form(self, title: str, presets: Sequence[Preset | None]) -> None:
        self._open(ProviderStep(title, self._home, self._environ, presets))

    def _open(self, step: SetupStep) -> None:
        step.went_back.connect(self._return)
        step.saved.connect(self._return)
        step.saved.connect(self.finished)
        self._steps.addWidget(step)
        self._switch_to(step)

    def _return(self) -> None:
        self._step.deleteLater()  # With it goes any key that was typed.
        self._switch_to(self._start)

    def _switch_to(self, step: SetupStep) -> None:
        self._step.hide()
        self._step = step
        step.show()
        step.setFocus()


class _Sheet(QScrollArea):
    """A centred column. Its top stays where it is as a step grows, so that nothing jumps."""

    def __init__(self, content: QBoxLayout) -> None:
        super().__init__(widgetResizable=True)
        holder = QWidget(maximumWidth=_WIDTH_PX)
        holder.setLayout(content)
        across = row(None, holder, None, spacing=0)
        across.setStretch(1, 1)
        self._down = column(across, None, spacing=0)
        paper = QWidget()
        paper.setLayout(self._down)
        self.setWidget(paper)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def resizeEvent(self, event: QResizeEvent) -> None:
        top_px = max(XL, (self.height() - _USUAL_HEIGHT_PX) * 2 // 5)
        self._down.setContentsMargins(XL, top_px, XL, XL)
        super().resizeEvent(event)
