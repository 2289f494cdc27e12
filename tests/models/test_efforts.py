"""Each model is sent only the efforts that it takes, in its provider's words."""

import pytest

from tests.fakes.catalogs import send
from tests.fakes.efforts import TAKEN, asks_for_a_summary, effort_in
from tests.fakes.provider import error, reply
from ullage.domain.effort import EFFORTS, OFF, ReasoningSupport, least_effort, low_effort
from ullage.models.built_in import built_in_reasoning
from ullage.models.reasoning import listed_reasoning

PROVIDERS = {
    "claude": "anthropic",
    "gpt": "openai",
    "grok": "xai",
    "gemini": "gemini",
    "openai/gpt": "groq",
    "mistral": "mistral",
    "deepseek": "deepseek",
}


@pytest.fixture
def opened(provider, home, launcher):
    provider.respond_with(lambda _: "Hi.")

    async def open_model(model_id, **keys):
        if preset := PROVIDERS.get(model_id.partition("-")[0]):
            keys = {"model_provider": preset, "api_key": "sk-0123456789"} | keys
        provider.configure(home, model_id, **keys)
        return await launcher.model(model_id)

    return open_model


@pytest.mark.parametrize("model_id", TAKEN)
async def test_no_effort_is_ever_refused_and_each_offered_one_is_sent(opened, provider, model_id):
    model = await opened(model_id)

    for effort in (None, *EFFORTS):
        await send(model, effort=effort)

    assert provider.refusals == []
    sent = dict(zip((None, *EFFORTS), (effort_in(r.body) for r in provider.requests), strict=True))
    assert sent[None] is None
    assert {sent[effort] for effort in model.reasoning.efforts} == TAKEN[model_id]
    assert not {"none", "disabled"} & {sent[effort] for effort in EFFORTS[1:]}


@pytest.mark.parametrize(
    ("model_id", "configured", "sent"),
    [
        ("claude-sonnet-5-6", "none", "low"),
        ("claude-haiku-5-5", "none", "disabled"),
        ("deepseek-v4-pro", "none", "disabled"),
        ("deepseek-v4-pro", "low", "high"),
        ("grok-4.7", "max", "xhigh"),
        ("gpt-4.1", "high", None),
        ("unheard-of", "max", "max"),
        ("gpt-6.2-astra", "ultra", "ultra"),
    ],
)
async def test_a_configured_effort_becomes_the_nearest_that_the_model_takes(
    opened, provider, model_id, configured, sent
):
    await send(await opened(model_id, reasoning_effort=configured))

    assert [effort_in(request.body) for request in provider.requests] == [sent]


@pytest.mark.parametrize(
    ("model_id", "keys", "is_asked"),
    [
        ("claude-opus-5-6", {}, True),
        ("claude-opus-5-6", {"temperature": 0.2}, False),
        ("claude-haiku-4-5", {}, False),
        ("gpt-6.2-sol", {}, True),
        ("gpt-6-luna", {"reasoning_effort": "none"}, False),
        ("gpt-4.1", {}, False),
        ("gemini-3.8-flash", {}, True),
        ("gemini-3.8-flash", {"reasoning_effort": "low"}, True),
        ("unheard-of", {"api_backend": "responses"}, False),
    ],
)
async def test_a_model_that_reasons_is_asked_for_a_summary(
    opened, provider, model_id, keys, is_asked
):
    await send(await opened(model_id, **keys))

    assert [asks_for_a_summary(request.body) for request in provider.requests] == [is_asked]


async def test_geminis_thoughts_are_not_taken_for_its_answer(opened, provider):
    provider.script(reply("<thought>**Planning**\n\nLook first.</thought>Here it is."))

    *_, finished = await send(await opened("gemini-3.8-flash"))

    message = finished.message
    assert (message.reasoning, message.text) == ("**Planning**\n\nLook first.", "Here it is.")


async def test_a_server_that_refuses_to_summarise_is_sent_the_request_without(opened, provider):
    provider.respond_with(lambda r: error(400, "No.") if asks_for_a_summary(r.body) else "Hi.")

    *_, finished = await send(await opened("gpt-6.2-sol"))

    assert finished.message.text == "Hi."


async def test_an_effort_that_a_server_refuses_does_not_take_the_others_with_it(opened, provider):
    provider.respond_with(lambda r: error(400, "No.") if effort_in(r.body) == "max" else "Hi.")
    model = await opened("unheard-of")

    for effort in ("max", "low", "max"):
        await send(model, effort=effort)

    assert [effort_in(request.body) for request in provider.requests] == ["max", None, "low", None]


async def test_a_servers_list_corrects_the_built_in_efforts(opened, provider, launcher):
    reasoning = {"mandatory": False, "supported_efforts": ["high", "low"]}
    provider.routes["/v1/models"] = {"data": [{"id": "x-ai/grok-4.7", "reasoning": reasoning}]}

    await opened("x-ai/grok-4.7")
    del provider.routes["/v1/models"]  # The next launch has the list from its cache.
    model = await launcher.model()
    await send(model, effort="xhigh")

    assert model.reasoning.efforts == ("none", "low", "high")
    assert effort_in(provider.requests[-1].body) == "high"


def anthropic(efforts, kinds):
    def flags(names, among):
        return {name: {"supported": name in among.split()} for name in names.split()}

    thinking = {"types": flags("adaptive enabled disabled", kinds)}
    levels = flags("low medium high max", efforts) | {"supported": bool(efforts), "xhigh": None}
    return {"capabilities": {"effort": levels, "thinking": thinking}}


@pytest.mark.parametrize(
    ("row", "efforts"),
    [
        (anthropic("low high max", "adaptive"), "low high max"),
        (anthropic("low", "adaptive disabled"), "none low"),
        (anthropic("", "enabled disabled"), "none low medium high"),
        (anthropic("", "disabled"), ""),
        ({"reasoning": {"mandatory": True, "supported_efforts": None}}, "low medium high"),
        ({"reasoning": {"mandatory": True, "supported_efforts": ["none", "max", None, {}]}}, "max"),
        ({"supported_parameters": ["tools"]}, ""),
        ({"thinking": {"values": ["low", "high"]}}, "low high"),
        ({"thinking": {"values": [True, False]}}, "none"),
        ({"thinking": {"values": [False]}}, ""),
        ({"capabilities": ["completion", "tools"]}, ""),
        ({"capabilities": ["completion", "thinking"]}, None),
        ({"reasoning": "yes", "thinking": 3, "capabilities": {"effort": []}}, None),
    ],
)
def test_each_kind_of_list_is_read(row, efforts):
    support = listed_reasoning(row)

    assert (support and " ".join(support.efforts)) == efforts


@pytest.mark.parametrize(
    "name",
    [
        "anthropic/claude-opus-5.6",
        "anthropic/claude-opus-5.6:batch",
        "us.anthropic.claude-opus-5-6-20261101-v1:0",
        "Claude-Opus-5-6@20261101",
    ],
)
def test_a_model_is_known_under_each_hosts_id(name):
    assert built_in_reasoning(name).efforts == ("low", "medium", "high", "xhigh", "max")


@pytest.mark.parametrize(
    ("usual", "support", "low", "least"),
    [
        ("max", ReasoningSupport(efforts=(OFF, "low", "max")), "low", OFF),
        (OFF, ReasoningSupport(efforts=(OFF, "low")), OFF, OFF),
        (None, ReasoningSupport(efforts=(OFF, "high")), OFF, OFF),
        (None, ReasoningSupport(efforts=("medium", "high")), "medium", "medium"),
        (None, ReasoningSupport(efforts=(OFF, "low"), by_budget=True), OFF, OFF),
        (None, ReasoningSupport(), None, None),
        (None, None, None, None),
        ("high", None, "low", "low"),
    ],
)
def test_the_efforts_for_a_chore(usual, support, low, least):
    assert (low_effort(usual, support), least_effort(usual, support)) == (low, least)


async def test_a_retired_model_is_known_but_not_offered(launcher):
    catalog = await launcher.launch({"DEEPSEEK_API_KEY": "sk-0123456789"})

    assert "deepseek-v4-flash" not in [info.id for info in catalog.models()]
    assert "deepseek-v4-flash" in [info.id for info in catalog.models(keyless=True)]


async def test_each_built_in_model_is_offered_with_a_price_and_its_efforts(launcher):
    names = ("XAI", "OPENAI", "ANTHROPIC", "GEMINI", "DEEPSEEK", "MISTRAL", "GROQ")
    catalog = await launcher.launch({f"{name}_API_KEY": "sk-0123456789" for name in names})

    await catalog.look_up_prices()

    models = catalog.models()
    assert len({model.provider for model in models}) == len(names)
    assert [m.id for m in models if not (m.price and m.reasoning and m.reasoning.efforts)] == []
