"""Providers' and teams' limits: what is shown, when it warns, and when it stops a request."""

import asyncio
from datetime import UTC, datetime
from urllib.parse import parse_qs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.catalogs import send, until
from tests.fakes.gateway import SIGNED, as_gateway, budget, over_budget
from tests.fakes.provider import error, reply
from ullage.domain.events import Notice
from ullage.models.account import READERS, BalanceQuery
from ullage.providers.interface import ErrorCode, ProviderError

HOUR_S = 3600


@pytest.fixture
def opened(provider, home, launcher):
    """A model whose first look at its account, if it takes one, is over."""
    provider.listed_window = 9000

    async def open_model(settings="", **keys):
        home.config_file.write_text(f"[budget]\n{settings}\n")
        provider.configure(home, **keys)
        model = await launcher.model()
        await settled(model)
        return model

    return open_model


async def settled(model):
    if asking := model._sender.quotas.account._asking:
        await asking


def tokens_left(left, reset="30s"):
    names = (f"x-ratelimit-{name}-tokens" for name in ("limit", "remaining", "reset"))
    return dict(zip(names, (1000, left, reset), strict=True))


def shown(model):
    return {gauge.name: (gauge.used, gauge.limit, gauge.resets_at_s) for gauge in model.quotas}


def asked(provider):
    return [each.path for each in provider.lookups if each.path != "/v1/models"]


async def warnings(model):
    return [item.message for item in await send(model) if isinstance(item, Notice)]


async def refusal(model):
    with pytest.raises(ProviderError) as caught:
        await send(model)
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.QUOTA_EXCEEDED, False)
    return caught.value


async def test_a_rate_limit_counts_until_it_is_reset(provider, launcher, opened):
    provider.script(reply("Hi.", headers=tokens_left(400, "50ms")))
    model, heard = await opened(), []
    model.subscribe(lambda: heard.append(shown(model)))

    await send(model)
    start_s, launcher.now_s = launcher.now_s, launcher.now_s + 1

    await until(lambda: heard[-1] == {})
    assert heard[0] == {"token rate limit": (600, 1000, start_s + 0.05)}


async def test_a_limit_a_minute_warns_once(provider, launcher, opened):
    model, told = await opened(), []

    for left in (500, 200, 100, 900, 100):
        provider.script(reply("Hi.", headers=tokens_left(left)))
        told.append(await warnings(model))
        launcher.now_s += 61

    assert list(map(len, told)) == [0, 1, 0, 0, 0]
    assert "80% of the token rate limit" in told[1][0]
    assert "200 of 1,000 tokens left" in told[1][0]


async def test_a_refusals_headers_count_too(provider, opened):
    provider.script(error(429, "Rate limit reached.", tokens_left(0, "1h0m0s")))
    model = await opened()

    assert (await refusal(model)).retry_after_s == pytest.approx(HOUR_S)
    assert model.quotas[0].left == 0


async def test_an_ordinary_server_is_asked_nothing(provider, opened):
    provider.script("Hi.")
    model = await opened()

    await send(model)
    await settled(model)

    assert (asked(provider), model.quotas, model.balance) == ([], [], None)


async def test_a_gateway_is_known_by_its_reply_and_asked_once_a_minute(provider, launcher, opened):
    reset_s = launcher.now_s + HOUR_S
    as_gateway(provider, budget(1, 10), budget(20, 50, reset_s))
    model = await opened(api_key="sk-0123456789")

    for wait_s in (0, 59, 1):
        launcher.now_s += wait_s
        await send(model)
        await settled(model)

    assert shown(model) == {"key budget": (1, 10, None), "team budget": (20, 50, reset_s)}
    assert asked(provider) == ["/key/info", "/team/info"] * 2
    assert provider.lookups[-1].query == "team_id=core+team"
    assert provider.lookups[-1].headers["authorization"] == "Bearer sk-0123456789"


async def test_a_request_does_not_wait_for_the_account(provider, home, launcher):
    as_gateway(provider)
    answering = asyncio.Event()
    loop = asyncio.get_running_loop()
    provider.routes["/key/info"] = lambda _: (
        asyncio.run_coroutine_threadsafe(answering.wait(), loop).result()
        and {"info": budget(1, 10)}
    )
    provider.configure(home, context_window=9000, model_provider="litellm")
    model = await launcher.model()

    await send(model)
    assert not model.quotas
    answering.set()

    await until(lambda: model.quotas)


@pytest.mark.parametrize(
    ("answer", "times"),
    [
        (error(404), 1),
        (error(403), 1),
        (error(500, "Database not connected. Connect a database to your proxy"), 1),
        (error(503), 2),
    ],
)
async def test_only_a_passing_failure_is_tried_again(provider, launcher, opened, answer, times):
    headers = SIGNED | {"x-litellm-key-spend": "11.0", "x-litellm-key-max-budget": "10.0"}
    provider.respond_with(lambda _: reply("Hi.", headers=headers))
    provider.routes["/key/info"] = answer
    model = await opened()

    for _ in range(2):
        await send(model)
        await settled(model)
        launcher.now_s += HOUR_S

    assert (len(asked(provider)), shown(model)) == (times, {"key budget": (11, 10, None)})


async def test_a_budget_warns_again_only_after_it_has_been_renewed(provider, launcher, opened):
    as_gateway(provider)
    model, told = await opened("usage_warning_threshold = 0.5", model_provider="litellm"), []

    for spend in (4, 6, 7, 1, 5):
        as_gateway(provider, team=budget(spend, 10))
        launcher.now_s += 60
        first = await warnings(model)
        await settled(model)
        told.append(len(first + await warnings(model)))

    assert told == [0, 1, 0, 0, 1]


@pytest.mark.parametrize("relief", ["raised", "reset"])
async def test_a_spent_team_budget_stops_requests(provider, launcher, opened, relief):
    as_gateway(provider, team=budget(50.2, 50, launcher.now_s + HOUR_S))
    model = await opened(model_provider="litellm")

    stopped = await refusal(model)

    assert (stopped.retry_after_s, provider.requests) == (HOUR_S, [])
    assert "team budget" in stopped.message
    if relief == "raised":
        as_gateway(provider, team=budget(50.2, 100))
    else:
        launcher.now_s += HOUR_S
    await send(model)
    assert len(provider.requests) == 1


async def test_a_free_model_outlasts_a_budget_in_dollars(provider, opened):
    as_gateway(provider, budget(10, 10))

    await send(await opened(model_provider="litellm", price={"input": 0, "output": 0}))

    assert len(provider.requests) == 1


async def test_a_gateways_own_refusal_gets_the_budgets_reset_time(provider, launcher, opened):
    as_gateway(provider, budget(1, 10), budget(49, 50, launcher.now_s + HOUR_S))
    provider.script(over_budget(51.0, 50.0))

    assert (await refusal(await opened())).retry_after_s == HOUR_S


async def test_a_team_without_a_budget_is_held_to_the_configured_tokens(provider, opened):
    def activity(request):
        query = parse_qs(request.query)
        assert query["start_date"] == query["end_date"] == ["2027-01-15"]
        sums = {"prompt": 1000, "cache_read_input": 600, "completion": 100}
        totals = {f"total_{name}_tokens": tokens for name, tokens in sums.items()}
        return {"metadata": totals | {"has_more": query["page"] == ["1"]}}

    as_gateway(provider, team=budget(3, None))
    provider.routes["/team/daily/activity"] = activity
    model = await opened("token_budget_per_team = 1000", model_provider="litellm")

    stopped = await refusal(model)

    assert shown(model) == {"team token budget": (1000, 1000, midnight_s(1, 16))}
    assert "token_budget_per_team" in stopped.message


def midnight_s(month, day):
    return datetime(2027, month, day, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("period", "reset_s"),
    [
        (None, None),
        ("daily", midnight_s(1, 16)),
        ("weekly", midnight_s(1, 18)),
        ("monthly", midnight_s(2, 1)),
    ],
)
async def test_openrouters_key_and_credit(provider, opened, period, reset_s):
    key = {"limit": 10, "limit_remaining": 7.5, "usage": 99, "limit_reset": period}
    provider.routes["/v1/key"] = {"data": key}
    provider.routes["/v1/credits"] = {"data": {"total_credits": 1500, "total_usage": 99.5}}

    model = await opened(model_provider="openrouter")

    assert shown(model) == {"key budget": (2.5, 10, reset_s)}
    assert model.balance == "$1,400.50 left"


async def test_deepseeks_balance(provider, opened):
    def holding(yuan):
        sums = {"USD": "0.00", "CNY": yuan}
        rows = [{"currency": name, "total_balance": total} for name, total in sums.items()]
        provider.routes["/user/balance"] = {"is_available": float(yuan) > 0, "balance_infos": rows}

    provider.script("Hi.")
    holding("-0.02")
    model = await opened(model_provider="deepseek")
    assert ((await refusal(model)).retry_after_s, model.balance) == (None, "$0.00 left")

    holding("12.3")
    await send(model)

    assert (model.balance, model.quotas) == ("¥12.30 left", [])


_NAMES = """data info team_info metadata balance_infos budget_limits budget_limits_usage limit spend
    limit_remaining limit_reset total_credits total_usage currency total_balance max_budget team_id
    budget_reset_at budget_duration litellm_budget_table has_more total_prompt_tokens""".split()  # noqa: SIM905
_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["CNY", "1"])


def _documents(values):
    return st.fixed_dictionaries(dict.fromkeys(_NAMES, values))


@given(st.sampled_from(list(READERS)), _documents(_VALUES), _VALUES)
def test_no_answer_gives_a_gauge_that_makes_no_sense(provider_id, fields, stray):
    async def get(url, **query):
        parts = dict.fromkeys(_NAMES[:4], fields | {"budget_limits": [fields, stray]})
        return parts | {"balance_infos": [fields, stray]}

    statement = asyncio.run(READERS[provider_id](BalanceQuery(get, "", 1.8e9, 1000)))

    assert all(0 <= gauge.used < 1e16 and 0 <= gauge.limit < 1e16 for gauge in statement.gauges)
    assert not any(odd in (statement.balance or "") for odd in ("nan", "inf", "-"))
