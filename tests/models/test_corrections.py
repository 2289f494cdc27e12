"""The window at run time: headers, the idle refresh, and what refusals teach."""

import logging

import pytest

from tests.fakes.catalogs import send, until
from tests.fakes.provider import Raw, error, overflow, reply
from ullage.domain.window import Source, Window
from ullage.providers.interface import ErrorCode, ProviderError
from ullage.settings.config_file import load_config

DAY_S = 24 * 3600
LEARNED = Window(8000, Source.ERROR)


async def hear(provider, model, name, value):
    provider.script(reply("Hi.", headers={name: value}))
    await send(model)


async def refuse(provider, model, step, **options):
    provider.script(step)
    with pytest.raises(ProviderError) as caught:
        await send(model, **options)
    assert caught.value.code is ErrorCode.CONTEXT_TOO_LARGE


@pytest.fixture
async def model(provider, home, launcher):
    provider.listed_window = 100_000
    provider.configure(home)
    return await launcher.model()


async def test_a_header_only_raises_the_window(provider, home, launcher, caplog):
    caplog.set_level(logging.INFO)
    provider.configure(home, context_window=50_000)
    model = await launcher.model()

    for value in (70_000, 60_000, "-1", "1e9", "9" * 30):
        await hear(provider, model, "x-grok-context-window", value)

    assert model.window == Window(70_000, Source.HEADER)
    assert "60000, is ignored" in caplog.text


async def test_a_changed_etag_refreshes_the_list_and_an_unchanged_one_renews_it(
    provider, model, launcher
):
    provider.listed_window = 60_000
    await hear(provider, model, "x-models-etag", "b")
    await until(lambda: model.window == Window(60_000, Source.LISTED))

    launcher.now_s += 200
    await hear(provider, model, "x-models-etag", "b")
    launcher.now_s += 200

    assert (await launcher.model()).window.tokens == 60_000
    assert len(provider.lookups) == 2


@pytest.mark.parametrize(
    ("keys", "listed", "window"),
    [
        ({}, 60_000, Window(60_000, Source.REFRESH)),
        ({}, 150_000, Window(150_000, Source.REFRESH)),
        ({}, 100_000, Window(100_000, Source.LISTED)),
        ({}, None, Window(100_000, Source.LISTED)),
        ({"context_window": 80_000}, 60_000, Window(60_000, Source.REFRESH)),
        ({"context_window": 80_000}, 150_000, Window(80_000, Source.CONFIG)),
        ({"context_window": 80_000, "gateway": True}, 150_000, Window(150_000, Source.REFRESH)),
    ],
)
async def test_a_turn_after_ten_idle_minutes_asks_again(
    provider, home, launcher, keys, listed, window
):
    provider.listed_window = 100_000
    provider.configure(home, **keys)
    model = await launcher.model()
    path = "/v1/models-v2" if "gateway" in keys else "/v1/models"
    provider.routes[path] = {"data": [{"id": "fake", "contextWindow": listed}]}
    launcher.now_s += 100
    await hear(provider, model, "x-any", "")

    launcher.now_s += 599
    await model.prepare()
    assert len(provider.lookups) == 1
    launcher.now_s += 1
    await model.prepare()

    assert provider.lookups[1].path == path
    assert model.window == window


async def test_an_unchanged_list_does_not_take_back_a_headers_raise(provider, model, launcher):
    await hear(provider, model, "x-grok-context-window", 150_000)
    launcher.now_s += 600

    await model.prepare()

    assert model.window == Window(150_000, Source.HEADER)


@pytest.mark.parametrize(
    ("step", "window"),
    [
        (overflow(8000), LEARNED),
        (reply().failing({"error": {"message": "Prompt too long", "n_ctx": 8000}}), LEARNED),
        (error(413, "Too large.", {"x-grok-context-window": 8000}), LEARNED),
        (overflow(), Window(19_000, Source.ERROR, guessed=True)),
        (overflow(150_000), Window(100_000, Source.LISTED)),
        (Raw(413, "<html>413 Request Entity Too Large</html>"), Window(100_000, Source.LISTED)),
    ],
)
async def test_an_overflow_lowers_the_window_for_good(provider, model, launcher, step, window):
    await refuse(provider, model, step, estimated_input=20_000)

    assert model.window == window
    assert (await launcher.model()).window == window


async def test_a_lesson_outranks_sources_that_say_what_they_said_before(provider, model, launcher):
    await hear(provider, model, "x-grok-context-window", 150_000)
    await refuse(provider, model, overflow(8000))

    launcher.now_s += 6 * DAY_S
    await model.prepare()
    restarted = await launcher.model()
    await hear(provider, restarted, "x-grok-context-window", 150_000)

    assert model.window == restarted.window == LEARNED


async def test_a_header_that_first_speaks_to_repeat_the_refuted_window_is_no_news(provider, model):
    await refuse(provider, model, overflow(8000))

    await hear(provider, model, "x-grok-context-window", 100_000)

    assert model.window == LEARNED


async def test_a_lesson_is_for_one_model_at_one_endpoint(provider, home, model, launcher):
    await refuse(provider, model, overflow(8000))
    provider.configure(home, "alias", model="fake")
    provider.configure(home, "grok-4.6")
    provider.configure(home, "elsewhere", model="fake", base_url=f"{provider.root_url}/other")

    windows = [(await launcher.model(name)).window for name in ("alias", "grok-4.6", "elsewhere")]

    assert [window == LEARNED for window in windows] == [True, False, False]


@pytest.mark.parametrize("cause", ["list", "config", "header", "week", "user"])
async def test_a_lesson_lapses(provider, home, model, launcher, cause):
    await hear(provider, model, "x-grok-context-window", 100_000)
    await refuse(provider, model, overflow(8000))

    match cause:
        case "list":
            provider.listed_window = 90_000
            launcher.now_s += 600
        case "config":
            provider.configure(home, context_window=90_000)
            launcher.catalog.reconfigure(load_config(home.config_file).config)
        case "header":
            await hear(provider, model, "x-grok-context-window", 90_000)
        case "week":
            launcher.now_s += 7 * DAY_S
        case "user":
            await model.set_window(None)
    await model.prepare()

    assert model.window.tokens == (100_000 if cause in ("week", "user") else 90_000)
    assert (await launcher.model()).window.source is not Source.ERROR


async def test_the_user_sets_a_window_and_every_change_is_on_record(provider, home, model):
    heard = []
    unsubscribe = model.subscribe(lambda: heard.append(model.window.tokens))
    await refuse(provider, model, overflow(8000))

    await model.set_window(30_000)
    assert load_config(home.config_file).config.model["fake"].context_window == 30_000
    unsubscribe()
    await model.set_window(None)

    assert "context_window" not in home.config_file.read_text()
    assert heard == [8000, 30_000]
    sources = [change.window.source for change in model.changes]
    assert sources[-4:] == ["listed", "error", "config", "listed"]
