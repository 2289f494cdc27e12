"""Writes the model that set-up has proved into config.toml, as the default."""

import asyncio
import itertools
from collections.abc import Mapping
from pathlib import Path

from ullage.models.provider_options import ProviderOption
from ullage.settings.config_file import KeyPath, edit_config, load_config
from ullage.settings.home import Home
from ullage.settings.keys import keep_key
from ullage.settings.schema import Config


async def adopt_offer(
    home: Home, offer: ProviderOption, model: str, *, plain_text: bool = False
) -> str:
    """Return the model's id. A pasted key goes to the keyring, unless `plain_text` is asked for."""
    endpoint = offer.endpoint
    if offer.pasted and endpoint.key and not plain_text:
        await keep_key(endpoint.base_url, endpoint.key)
    access = {
        "api_backend": None if endpoint.backend == "chat_completions" else endpoint.backend,
        "env_key": offer.env_key,
        "api_key": endpoint.key if offer.pasted and plain_text else None,
    }
    # llama.cpp may call its model by the file's whole path.
    name = model.replace("\\", "/").rpartition("/")[2].removesuffix(".gguf") or model
    identity = {"base_url": endpoint.base_url, "model": model}
    return await asyncio.to_thread(_write, home, name, identity, access)


async def adopt_gguf(home: Home, path: Path, name: str) -> str:
    """Return the model's id."""
    model_id = name.lower().replace(" ", "-")
    return await asyncio.to_thread(_write, home, model_id, {"gguf": str(path)}, {"name": name})


def _write(home: Home, name: str, identity: Mapping[str, str], rest: Mapping[str, object]) -> str:
    model_id = _table_for(load_config(home.config_file).config, name, identity)
    changes: dict[KeyPath, object] = {("models", "default"): model_id}
    changes |= {("model", model_id, key): value for key, value in {**identity, **rest}.items()}
    edit_config(home.config_file, changes)
    return model_id


def _table_for(config: Config, name: str, identity: Mapping[str, str]) -> str:
    """The table that this model already has, or else a name that no other has taken."""
    for model_id, table in config.model.items():
        known = {"base_url": table.base_url, "model": table.model or model_id, "gguf": table.gguf}
        if identity.items() <= known.items():
            return model_id
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in config.model)
