"""Real llama.cpp and a real, tiny model. Both are downloaded once, into .cache/."""

import asyncio
import hashlib
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from tests.real import convert
from ullage.domain.errors import UllageError
from ullage.models.local.server import EXECUTABLE, PACKAGE
from ullage.settings.home import Home
from ullage.settings.programs import fetch_program, plan_fetch, program_path

CACHE = Path(__file__).parents[2] / ".cache"
TEMPLATE = Path(__file__).with_name("tools.jinja")
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def gguf_file(repository=REPOSITORY, template_file=TEMPLATE):
    """The model, with a template that calls tools. Asked "Read the file NAME", it does."""
    template = template_file.read_text(encoding="utf-8")
    recipe = hashlib.sha256(template.encode() + Path(convert.__file__).read_bytes()).hexdigest()
    path = CACHE / "gguf" / recipe[:12] / f"{repository.partition('/')[2]}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            files = {name: _download(repository, name) for name in convert.NEEDED_FILES}
            convert.convert(files, path.with_suffix(".draft"), template)
            path.with_suffix(".draft").rename(path)
    return path


def llama_server():
    """llama-server, fetched as the app fetches it."""
    home = Home.at(CACHE / "home")
    program = program_path(home, PACKAGE, EXECUTABLE)

    async def fetch():
        await fetch_program(home, await plan_fetch(home, PACKAGE, "* cpu*"))

    if not program.exists():
        try:
            asyncio.run(fetch())
        except UllageError as error:
            pytest.skip(f"{error.message} ({error.detail})")
    return program


def _download(repository, name):
    cached = try_to_load_from_cache(repository, name, cache_dir=CACHE / "hub")
    try:
        return Path(cached or hf_hub_download(repository, name, cache_dir=CACHE / "hub"))
    except (OSError, httpx2.HTTPError) as error:
        pytest.skip(f"{repository} can't be downloaded: {error}")
