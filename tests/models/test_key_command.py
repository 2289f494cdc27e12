import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from tests.fakes.catalogs import send, until
from tests.fakes.provider import error
from ullage.agent.config_import import copy_items, read_items
from ullage.agent.importing.config_files import config_sources
from ullage.domain.errors import SetupError
from ullage.models import key_command
from ullage.models.credentials import Credentials
from ullage.models.key_command import run_key_command
from ullage.models.specs import spec_for
from ullage.providers.interface import ProviderError
from ullage.providers.presets import presets
from ullage.settings.schema import Config, ModelTable

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The commands are for sh.")

CLOUDS = [preset for preset in presets().values() if preset.placeholder]
COUNTING = "echo >> runs; echo short-lived-$(($(wc -l < runs)))"


@pytest.fixture(autouse=True)
def no_profile(monkeypatch):
    monkeypatch.setattr("ullage.settings.user_environment.needs_profile", lambda: False)


def keys_sent(provider):
    return [request.headers["authorization"].split("-")[-1] for request in provider.requests]


@pytest.fixture
async def model(provider, launcher, home):
    provider.configure(home, key_command=COUNTING)
    provider.respond_with(lambda _: "Hello.")
    model = await launcher.model()
    await launcher.catalog.refresh()
    return model


async def test_a_key_serves_for_five_minutes(model, provider, launcher):
    for step_s in (0, 299, 1):
        launcher.now_s += step_s
        await send(model)

    assert keys_sent(provider) == ["1", "1", "2"]
    assert {"short-lived-1", "short-lived-2"} <= launcher.catalog.secrets()


async def test_a_refused_key_is_fetched_again_once(model, provider):
    provider.respond_with(lambda _: error(401, "The token has expired."))

    with pytest.raises(ProviderError):
        await send(model)
    provider.script("Hello.")
    await send(model)

    assert keys_sent(provider) == ["1", "2", "3"]


async def test_a_list_that_refuses_every_key_is_given_up(provider, launcher, home):
    provider.key = "another"
    provider.configure(home, key_command=COUNTING)

    assert await (await launcher.launch()).refresh()

    assert len(provider.lookups) == 2


@pytest.mark.parametrize("printed", [r"k3y\r\n", r"\357\273\277k3y", '"k3y"', r"\nBearer k3y\n"])
async def test_a_key_is_read_as_tools_print_it(printed):
    assert await run_key_command(f"echo Warning >&2; printf '{printed}'", "host") == "k3y"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo top-secret; echo Run az login: top-secret >&2; exit 3", "status 3.*Run az login"),
        ("no-such-program", "status 127"),
        ("cat", "printed nothing"),
        ("echo Token: top-secret", "more than a key"),
        ("head -c 99999 /dev/zero | tr '\\0' a", "more than a key"),
    ],
)
async def test_a_failure_names_its_cause_and_not_the_key(command, words):
    with pytest.raises(SetupError, match=words) as failure:
        await run_key_command(command, "host")

    assert "top-secret" not in failure.value.message + failure.value.detail


async def test_a_command_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(key_command, "TIMEOUT_S", 0)

    with pytest.raises(SetupError, match="did not finish"):
        await run_key_command("exec sleep 100", "host")


async def test_stopping_ends_what_the_command_started():
    running = asyncio.create_task(run_key_command("sleep 100 & echo $! > pid; wait", "host"))
    file = Path.home() / "pid"
    await until(lambda: file.exists() and file.read_text())
    child = psutil.Process(int(file.read_text()))

    running.cancel()
    await asyncio.wait([running])

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(has_ended)


async def test_none_is_imported_from_another_programs_file(home, tmp_path):
    (tmp_path / "config.toml").write_text(
        '[model_providers.p]\nbase_url = "https://a.example/v1"\nkey_command = "one"\n'
        '[model.a]\nmodel_provider = "p"\n[model.b]\nkey_command = "two"\n'
    )
    items = read_items(config_sources({"GROK_HOME": str(tmp_path)}), home)["Grok Build"]

    await copy_items(home, items)

    assert ["Left out: key_command" in item.about for item in items] == [True, True]
    assert "key_command" not in home.config_file.read_text()


async def endpoint_of(home, environ, **keys):
    table = spec_for(Config(), "m", ModelTable(**keys)).table
    return (await Credentials(table, environ).access(home)).endpoint


@pytest.mark.parametrize("cloud", CLOUDS, ids=lambda preset: preset.id)
async def test_a_cloud_needs_its_own_address_and_keeps_its_key_to_it(home, cloud):
    own, named = cloud.base_url.replace(cloud.placeholder, "ours-1"), {"model_provider": cloud.id}
    environ = {cloud.env_key or "NONE": "from-the-variable"}

    with pytest.raises(SetupError, match=f"in place of {cloud.placeholder}"):
        await endpoint_of(home, environ, **named, key_command="echo k3y")
    endpoint = await endpoint_of(home, environ, **named, base_url=own, key_command="echo k3y")
    elsewhere = await endpoint_of(home, environ, **named, base_url="https://a.example/v1")

    assert endpoint.backend == cloud.backend
    wanted = (None, {"authorization": "Bearer k3y"}) if cloud.id == "azure-claude" else ("k3y", {})
    assert (endpoint.key, endpoint.headers) == wanted
    assert (elsewhere.key, elsewhere.backend) == (None, "chat_completions")
    if cloud.env_key:
        assert (await endpoint_of(home, environ, **named, base_url=own)).key == "from-the-variable"
