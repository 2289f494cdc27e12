"""The Whisper models that can be fetched, and which file the settings mean."""

import json
from pathlib import Path

from ullage.domain.errors import SetupError
from ullage.models.local.install import LocalModel
from ullage.settings.home import Home
from ullage_resources import read_text

_GGML_MAGIC = b"lmgg"


def speech_models() -> dict[str, LocalModel]:
    """The models on offer, by their names in the settings."""
    rows = json.loads(read_text("speech_models.json"))
    return {key: LocalModel(**row) for key, row in rows.items()}


def model_file(home: Home, setting: str) -> Path:
    """Return the file of a model on offer, or the user's own once it is known to be a model."""
    if model := speech_models().get(setting):
        return model.path(home)
    path = home.config_dir / Path(setting).expanduser()
    try:
        with path.open("rb") as file:
            if file.read(len(_GGML_MAGIC)) == _GGML_MAGIC:
                return path
        problem = "is not a model for whisper.cpp"
    except OSError as error:
        problem = f"can't be read ({error.strerror})"
    raise SetupError(
        "bad_config",
        f"voice.model in config.toml names {path}, which {problem}. "
        f"Choose one of {', '.join(speech_models())}, or the path of a ggml file.",
    )
