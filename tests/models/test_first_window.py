"""The window at the start: built in, listed, configured, locked."""

import threading

import pytest

from tests.fakes.catalogs import send, until
from tests.fakes.provider import Raw, error, overflow, reply
from ullage.domain.errors import SetupError
from ullage.domain.window import Source, Window
from ullage.models import provider_server
from ullage.providers.interface import ProviderError


def lists(provider):
    return [lookup for lookup in provider.lookups if lookup.path == "/v1/models"]


@pytest.mark.parametrize(
    ("name", "listed", "config", "locked", "window"),
    [
        ("fake", None, None, None, Window(200_000, Source.ASSUMED)),
        ("grok-4.5", None, None, None, Window(500_000, Source.BUILT_IN)),
        ("gpt-4o", None, None, None, Window(128_000, Source.BUILT_IN)),
        ("openai/gpt-5", None, None, None, Window(272_000, Source.BUILT_IN)),
        ("gpt-5", 400_000, None, None, Window(272_000, Source.LISTED)),
        ("grok-4.5", 90_000, None, None, Window(90_000, Source.LISTED)),
        ("grok-4.5", 256_000, None, None, Window(500_000, Source.BUILT_IN)),
        ("gpt-4o", 256_000, None, None, Window(128_000, Source.BUILT_IN)),
        ("fake", 256_000, None, None, Window(256_000, Source.LISTED)),
        ("grok-4.5", 90_000, 95_000, None, Window(95_000, Source.CONFIG)),
        ("grok-4.5", 90_000, 95_000, 8000, Window(8000, Source.LOCKED)),
    ],
)
async def test_each_layer_outranks_those_below(
    provider, home, launcher, name, listed, config, locked, window
):
    provider.routes["/v1/models"] = {"data": [{"id": name, "context_window": listed}]}
    provider.configure(home, model=name, **({"context_window": config} if config else {}))

    assert (await launcher.model(locked_tokens=locked)).window == window
    catalog = await launcher.launch(locked_tokens=locked)
    await catalog.refresh()
    assert [info.window for info in catalog.models()] == [window]


@pytest.mark.parametrize("prefix", ["ULLAGE", "GROK"])
async def test_nothing_changes_a_locked_window(provider, home, launcher, prefix):
    provider.configure(home)
    provider.configure(home, "other", context_window=50_000)
    model = await launcher.model(environ={f"{prefix}_DEBUG_CONTEXT_WINDOW": "9000"})
    provider.script(reply("Hi.", headers={"x-grok-context-window": 70_000}), overflow(4000))

    await send(model)
    with pytest.raises(ProviderError):
        await send(model)
    launcher.now_s += 600
    provider.listed_window = 2000
    await model.prepare()

    assert (
        model.window == (await launcher.catalog.open("other")).window == Window(9000, Source.LOCKED)
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ULLAGE_DEBUG_CONTEXT_WINDOW", "0"),
        ("GROK_DEBUG_CONTEXT_WINDOW", "8k"),
        ("GROK_DEBUG_CONTEXT_WINDOW", "9" * 5000),
        ("ULLAGE_AUTO_COMPACT_THRESHOLD_PERCENT", "101"),
    ],
    ids=range(4),
)
async def test_a_bad_variable_is_named(launcher, name, value):
    with pytest.raises(SetupError, match=name):
        await launcher.launch({name: value})


async def test_the_threshold_has_layers_too(provider, home, launcher):
    provider.routes["/v1/models"] = {"data": [{"id": "listed", "autoCompactThresholdPercent": 70}]}
    provider.configure(home, context_window=1)
    provider.configure(home, "grok-4.6")
    provider.configure(home, "listed", context_window=1)
    provider.configure(
        home, "set", model="listed", context_window=1, auto_compact_threshold_percent=60
    )
    environ = {"GROK_AUTO_COMPACT_THRESHOLD_PERCENT": "50"}

    models = [await launcher.model(name) for name in ("fake", "grok-4.6", "listed", "set")]
    models.append(await launcher.model("set", environ))

    assert [model.threshold_percent for model in models] == [85, 80, 70, 60, 50]


async def test_a_slow_list_holds_up_nothing_for_long_and_counts_when_it_comes(
    provider, home, launcher
):
    gate, changes = threading.Event(), []
    late = {"data": [{"id": "grok-4.6", "context_window": 9000}]}
    provider.routes["/v1/models"] = lambda _: gate.wait() and late
    provider.configure(home, model="grok-4.6")
    provider.script("Hi.")

    model = await launcher.model()
    model.subscribe(lambda: changes.append(model.window))
    await send(model)
    assert model.window.source is Source.BUILT_IN
    gate.set()

    await until(lambda: changes == [Window(9000, Source.LISTED)])


@pytest.mark.parametrize("answer", [error(500), {"data": []}, Raw(200, "<html>"), {"data": 7}, 7])
async def test_a_failed_or_empty_list_leaves_the_built_in_value(provider, home, launcher, answer):
    provider.routes["/v1/models"] = answer
    provider.configure(home, model="grok-4.6")

    assert (await launcher.model()).window == Window(500_000, Source.BUILT_IN)


async def test_a_server_that_comes_up_later_is_asked_again(provider, home, launcher):
    provider.routes["/v1/models"] = error(503, "Loading model")
    provider.configure(home, model="grok-4.6")
    model = await launcher.model()
    provider.routes["/v1/models"] = {"data": [{"id": "grok-4.6", "context_window": 9000}]}

    await model.prepare()

    assert model.window == Window(9000, Source.LISTED)


async def test_the_list_is_cached_by_time_version_and_kind_of_auth(
    provider, home, launcher, monkeypatch
):
    provider.listed_window = 9000
    provider.configure(home)

    async def fetches_after_launch():
        assert (await launcher.model()).window.tokens == 9000
        return len(lists(provider))

    assert await fetches_after_launch() == 1
    launcher.now_s += 299
    assert await fetches_after_launch() == 1
    launcher.now_s += 1
    assert await fetches_after_launch() == 2
    provider.configure(home, api_key="sk-0123456789")
    assert await fetches_after_launch() == 3
    monkeypatch.setattr(provider_server, "__version__", "99")
    assert await fetches_after_launch() == 4
    await launcher.quit()
    assert not any(b"sk-0123" in path.read_bytes() for path in home.cache_dir.rglob("*.json"))


@pytest.mark.parametrize("damage", [b"", b"\xff{", b'{"at_s": "x", "lessons": 1, "windows": 1}'])
async def test_damaged_files_of_our_own_are_as_good_as_none(provider, home, launcher, damage):
    provider.listed_window = 9000
    provider.configure(home)
    await launcher.model()
    await launcher.quit()
    for path in [*home.cache_dir.rglob("*.json"), home.data_dir / "learned_windows.json"]:
        path.write_bytes(damage)

    assert (await launcher.model()).window == Window(9000, Source.LISTED)
