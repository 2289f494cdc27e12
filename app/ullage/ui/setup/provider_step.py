"""The step that connects to a provider or a server, and chooses one of its models."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter, QLineEdit

from ullage.domain.errors import UllageError
from ullage.models.entries import ListedModel
from ullage.models.provider_options import (
    ProviderOption,
    key_in,
    list_choices,
    make_option,
    save_model,
    try_model,
)
from ullage.providers.addresses import host_of
from ullage.providers.presets import Preset
from ullage.settings.home import Home
from ullage.settings.keys import KEYRING_UNAVAILABLE
from ullage.ui.setup.step import LabelledField, SetupStep
from ullage.ui.widgets import Button, row

_OTHER = "Other (OpenAI-compatible)"


class ProviderStep(SetupStep):
    """Connects to one of `presets`, which are listed in order. None stands for any other server."""

    def __init__(
        self, title: str, home: Home, environ: Mapping[str, str], presets: Sequence[Preset | None]
    ) -> None:
        super().__init__(title, "Ullage tries the model with one tiny request before saving it.")
        self._home, self._environ, self._presets = home, environ, presets
        self._option: ProviderOption | None = None
        self._models: dict[str, ListedModel] = {}
        self._provider, self._address, self._key = QComboBox(), QLineEdit(), QLineEdit()
        self._provider.addItems([preset.name if preset else _OTHER for preset in presets])
        self._address.setPlaceholderText("http://localhost:8000/v1")
        self._key.setEchoMode(QLineEdit.EchoMode.Password)
        self._model = _searchable_box()
        self._plain = Button("Save the key in config.toml")
        self._fields = {
            self._provider: LabelledField("Provider", self._provider),
            self._address: LabelledField("Address", self._address),
            self._key: LabelledField("API key", self._key),
            self._model: LabelledField("Model", self._model),
        }
        for each in self._fields.values():
            self.body.addWidget(each)
        self._fields[self._provider].setHidden(len(presets) == 1)
        self._fields[self._key].hint("A key that you paste is kept in the system keyring.")
        self.notice.words.addLayout(row(self._plain, None))
        self._provider.currentIndexChanged.connect(self._take_preset)
        self._address.textEdited.connect(self._disconnect)
        self._key.textEdited.connect(self._disconnect)
        self._model.currentTextChanged.connect(self._refresh)
        self._model.currentTextChanged.connect(self.notice.hide)
        self._plain.clicked.connect(lambda: self._start(plain_text=True))
        self.proceed.clicked.connect(lambda: self._start(plain_text=False))
        self.job.changed.connect(self._refresh)
        self.job.failed.connect(self._offer_plain_text)
        self._take_preset()

    @property
    def _preset(self) -> Preset | None:
        return self._presets[self._provider.currentIndex()]

    def _take_preset(self) -> None:
        preset = self._preset
        hosted = bool(preset and not preset.local)
        hint = "Paste your key" if hosted else "Only if the server needs one"
        if preset and key_in(self._environ, preset):
            hint = f"Using {preset.env_key} from the environment"
        self._key.setPlaceholderText(hint)
        self._key.clear()  # One provider's key must not go to another.
        self._address.setText(preset.base_url if preset else "")
        self._fields[self._address].setHidden(hosted)
        self.setFocusProxy(self._key if hosted else self._address)
        self._disconnect()

    def _disconnect(self) -> None:
        self._option = None
        self.notice.hide()
        self.job.cancel()

    def _start(self, *, plain_text: bool) -> None:
        self.notice.hide()
        option = self._option
        self.job.start(partial(self._save_model, option, plain_text) if option else self._connect)

    async def _connect(self) -> None:
        self.status.setText("Fetching the list of models…")
        entered = await make_option(
            self._preset, self._address.text(), self._key.text(), self._environ
        )
        self._option, models = await list_choices(entered)
        self._models = {model.id: model for model in models}
        self._model.clear()
        self._model.addItems(list(self._models))
        self._refresh()
        self._model.setFocus()

    async def _save_model(self, option: ProviderOption, plain_text: bool) -> None:
        name = self._model.currentText().strip()
        if not plain_text:
            self.status.setText(f"Waiting for an answer from {host_of(option.endpoint.base_url)}…")
            await try_model(option, self._models.get(name) or ListedModel(id=name))
        self.status.setText("Saving…")
        self.saved.emit(await save_model(self._home, option, name, plain_text=plain_text))

    def _offer_plain_text(self, error: UllageError) -> None:
        no_keyring = error.code == KEYRING_UNAVAILABLE
        self._plain.setVisible(no_keyring)
        if no_keyring:
            variable = self._preset and self._preset.env_key
            other_way = f", or start Ullage with the key in {variable}" if variable else ""
            self.notice.say(
                "The key works, but was not saved: this system has no keyring, or it is locked.",
                f"Unlock the keyring and try again{other_way}. Or keep the key as plain text in "
                "config.toml, which only your account can read.",
            )

    def _refresh(self) -> None:
        name = self._model.currentText().strip()
        self._fields[self._model].setHidden(self._option is None)
        self._fields[self._model].hint(self._model_hint(name))
        self.proceed.present("Use this model" if self._option else "Continue")
        self.proceed.setEnabled(not self.job.running and bool(name or not self._option))
        self.bar.setVisible(self.job.running)
        if not self.job.running:
            self.status.clear()

    def _model_hint(self, name: str) -> str:
        if not self._models:
            if self._option and self._option.endpoint.backend == "ollama":
                return "Ollama has no models yet. Fetch one with “ollama pull”, and type its name."
            return "This server lists no models. Type the name of one."
        model = self._models.get(name)
        if model and model.supports_tools is False:
            return "This model is not known to call tools, so it may be unable to work on files."
        if model and model.window_tokens:
            return f"Its context window is {model.window_tokens:,} tokens."
        return "Choose one from the list, or type to search."


def _searchable_box() -> QComboBox:
    box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    search = QCompleter(box.model(), box, caseSensitivity=Qt.CaseSensitivity.CaseInsensitive)
    search.setFilterMode(Qt.MatchFlag.MatchContains)
    box.setCompleter(search)
    if popup := search.popup():
        # The theme's lists are transparent, which in a window of its own means black.
        popup.setStyleSheet(
            "QListView { background: palette(base); border: 1px solid palette(mid) }"
        )
    return box
