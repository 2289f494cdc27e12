"""The part that every provider's step shares: it lists the models, tries one and saves it."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter

from ullage.models.entries import ListedModel
from ullage.models.provider_options import (
    AddedProvider,
    ProviderOption,
    added_option,
    list_choices,
    save_model,
    try_model,
)
from ullage.providers.addresses import host_of
from ullage.settings.home import Home
from ullage.ui.setup.step import LabelledField, SetupStep
from ullage.ui.widgets import column

_TRIED_FIRST = "Ullage tries the model with one tiny request before saving it."


class ModelStep(SetupStep):
    """A subclass puts its own fields in `form`, and says how to reach the server."""

    def __init__(
        self, title: str, home: Home, environ: Mapping[str, str], subtitle: str = _TRIED_FIRST
    ) -> None:
        super().__init__(title, subtitle)
        self._home, self._environ = home, environ
        self._option: ProviderOption | None = None
        self._models: dict[str, ListedModel] = {}
        self._model = _searchable_box()
        self._model_field = LabelledField("Model", self._model)
        self.form = column(spacing=self.body.spacing())
        self.body.addLayout(self.form)
        self.body.addWidget(self._model_field)
        self._model.currentTextChanged.connect(self._refresh)
        self._model.currentTextChanged.connect(self.notice.hide)
        self.proceed.clicked.connect(lambda: self._start(plain_text=False))
        self.job.changed.connect(self._refresh)

    async def _make_option(self) -> ProviderOption:
        raise NotImplementedError

    def _start(self, *, plain_text: bool) -> None:
        self.notice.hide()
        option = self._option
        self.job.start(partial(self._save_model, option, plain_text) if option else self._connect)

    async def _connect(self) -> None:
        self.status.setText("Connecting…")
        entered = await self._make_option()
        self.status.setText("Fetching the list of models…")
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

    def _refresh(self) -> None:
        name = self._model.currentText().strip()
        self._model_field.setHidden(self._option is None)
        self._model_field.hint(self._model_hint(name))
        self.proceed.present("Use this model" if self._option else "Continue")
        self.proceed.setEnabled(not self.job.running and bool(name or not self._option))
        self.bar.setVisible(self.job.running)
        if not self.job.running:
            self.status.clear()

    def _model_hint(self, name: str) -> str:
        if not self._models:
            if self._option and self._option.endpoint.backend == "ollama":
                return "Ollama has no models yet. Fetch one with “ollama pull”, and type its name."
            if self._option and (cloud := self._option.endpoint.preset) and cloud.placeholder:
                return "Type the name of your deployment, or the model's id in this cloud."
            return "This server lists no models. Type the name of one."
        model = self._models.get(name)
        if model and model.supports_tools is False:
            return "This model is not known to call tools, so it may be unable to work on files."
        if model and model.window_tokens:
            return f"Its context window is {model.window_tokens:,} tokens."
        return "Choose one from the list, or type to search."


class AddedProviderStep(ModelStep):
    """Adds another model on a server whose address and key are known."""

    def __init__(self, added: AddedProvider, home: Home, environ: Mapping[str, str]) -> None:
        super().__init__(f"Another model from {added.name}", home, environ)
        self._added = added
        self.setFocusProxy(self.back)

    async def _make_option(self) -> ProviderOption:
        return await added_option(self._added, self._home, self._environ)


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
