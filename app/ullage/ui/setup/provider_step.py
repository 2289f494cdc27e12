"""The step that takes a provider's key, a cloud's details or a server's address."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QLineEdit

from ullage.domain.errors import UllageError
from ullage.models.provider_options import ProviderOption, cloud_option, key_in, make_option
from ullage.models.workspace import with_workspace
from ullage.providers.interface import ErrorCode
from ullage.providers.presets import Preset
from ullage.settings.home import Home
from ullage.settings.keys import KEYRING_UNAVAILABLE
from ullage.ui.setup.model_step import ModelStep
from ullage.ui.setup.step import LabelledField
from ullage.ui.widgets import Button, row

_OTHER = "Other (OpenAI-compatible)"


class ProviderStep(ModelStep):
    """Connects to one of `presets`, which are listed in order. None stands for any other server."""

    def __init__(
        self, title: str, home: Home, environ: Mapping[str, str], presets: Sequence[Preset | None]
    ) -> None:
        super().__init__(title, home, environ)
        self._presets = presets
        self._provider = QComboBox()
        self._address, self._command, self._key = QLineEdit(), QLineEdit(), QLineEdit()
        self._workspace = QLineEdit(placeholderText="wrkspc_…")
        self._provider.addItems([preset.name if preset else _OTHER for preset in presets])
        self._address.setPlaceholderText("http://localhost:8000/v1")
        self._key.setEchoMode(QLineEdit.EchoMode.Password)
        self._plain = Button("Save the key in config.toml")
        self._fields = {
            self._provider: LabelledField("Provider", self._provider),
            self._address: LabelledField("Address", self._address),
            self._command: LabelledField("Key command", self._command),
            self._key: LabelledField("API key", self._key),
            self._workspace: LabelledField("Workspace ID", self._workspace),
        }
        for each in self._fields.values():
            self.form.addWidget(each)
        self._fields[self._provider].setHidden(len(presets) == 1)
        self._fields[self._command].hint("Ullage runs it whenever it needs a short-lived key.")
        self._fields[self._key].hint("A key that you paste is kept in the system keyring.")
        self.notice.words.addLayout(row(self._plain, None))
        self._provider.currentIndexChanged.connect(self._take_preset)
        for entry in (self._address, self._command, self._key, self._workspace):
            entry.textEdited.connect(self._disconnect)
        self._plain.clicked.connect(lambda: self._start(plain_text=True))
        self.job.failed.connect(self._offer_plain_text)
        self.job.failed.connect(self._ask_for_workspace)
        self._take_preset()

    @property
    def _preset(self) -> Preset | None:
        return self._presets[self._provider.currentIndex()]

    def _take_preset(self) -> None:
        preset = self._preset
        word = preset.placeholder if preset else None
        is_fixed = bool(preset and not (preset.local or word))
        hint = "Paste your key" if is_fixed else "Only if the server needs one"
        hint = "Or paste a key, in place of a command" if word else hint
        command = preset.key_command if preset else None
        if preset and key_in(self._environ, preset):
            hint, command = f"Using {preset.env_key} from the environment", None
        self._key.setPlaceholderText(hint)
        self._key.clear()  # One provider's key must not go to another.
        self._workspace.clear()
        self._fields[self._workspace].hide()
        self._command.setText(command or "")
        self._command.setCursorPosition(0)
        self._address.setText(preset.base_url if preset else "")
        if word:
            self._address.setSelection(self._address.text().index(word), len(word))
        self._fields[self._address].hint(
            f"Put your {word.lower()} in place of {word}." if word else ""
        )
        self._fields[self._address].setHidden(is_fixed)
        self._fields[self._command].setHidden(not word)
        self.setFocusProxy(self._key if is_fixed else self._address)
        self._disconnect()

    def _disconnect(self) -> None:
        self._option = None
        self.notice.hide()
        self.job.cancel()

    async def _make_option(self) -> ProviderOption:
        option = await self._option_with_key()
        if not (typed := self._workspace.text().strip()):
            return option
        headers = with_workspace(option.endpoint.headers, typed)
        table = {**option.table, "extra_headers": headers}
        return replace(option, endpoint=replace(option.endpoint, headers=headers), table=table)

    async def _option_with_key(self) -> ProviderOption:
        preset, address, key = self._preset, self._address.text(), self._key.text()
        if preset and preset.placeholder:
            command = self._command.text()
            return await cloud_option(preset, address, key, command, self._home, self._environ)
        return await make_option(preset, address, key, self._environ)

    def _ask_for_workspace(self, error: UllageError) -> None:
        if error.code == ErrorCode.WORKSPACE_NEEDED:
            self._fields[self._workspace].show()
            self._workspace.setFocus()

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
