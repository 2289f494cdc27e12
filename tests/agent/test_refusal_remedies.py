"""A refusal that can be cured is cured, so that it does not come again with every prompt."""

from itertools import combinations

import pytest

from tests.agent.scripts import talk, work
from tests.fakes.pictures import picture
from tests.fakes.provider import Raw, call, error, raw_call, reply
from tests.harness import set_config, text_of
from ullage.domain.events import Failure, Notice, Usage
from ullage.domain.rewrites import Compaction, ImagesDropped
from ullage.models.removals import REMEMBERED_S, LearnedRemovals
from ullage.providers.interface import OptionalPart

PARTS = {"reasoning": b"Let me look.", "settings": b'"top_p"', "images": b"base64,"}


@pytest.mark.parametrize("disliked", [*([name] for name in PARTS), [*PARTS]])
async def test_an_unknown_refusal_costs_only_the_part_that_caused_it(
    in_window, start, provider, project, disliked
):
    (project / "a.png").write_bytes(picture())
    steps = [reply("", call("read_file", path="a.png"), reasoning="Let me look.")]

    def respond(request):
        if steps:
            return steps.pop()
        return error(400, "Zork.") if any(PARTS[n] in request.raw for n in disliked) else "Done."

    provider.respond_with(respond)
    chat = await in_window(200_000, model={"top_p": 0.9})

    seen = await chat.ask()
    sent = len(provider.requests)
    again = await (await start(chat.conversation.id)).ask()

    assert (seen.outcome, again.outcome) == ("completed", "completed")
    assert len(provider.requests) == sent + 1
    assert [name for name in PARTS if PARTS[name] not in provider.requests[-1].raw] == disliked
    told = " ".join(notice.message for notice in seen.all(Notice))
    assert [name for name in PARTS if name in told] == disliked


FIELDS = {
    "sampling": b'"top_p"',
    "summary": b'"summary"',
    "effort": b'"effort"',
    "limit": b'"max_output_tokens"',
    "hints": b'"prompt_cache_key"',
}


@pytest.mark.parametrize(
    "disliked", [*([name] for name in FIELDS), *map(list, combinations(FIELDS, 2))], ids=" ".join
)
async def test_only_the_fields_that_are_refused_are_left_out(in_window, provider, disliked):
    provider.respond_with(
        lambda sent: Raw(400, "") if any(FIELDS[n] in sent.raw for n in disliked) else "Done."
    )
    model = {"top_p": 0.9, "reasoning_effort": "high", "max_completion_tokens": 500}
    chat = await in_window(200_000, model={"api_backend": "responses", **model})

    first, sent, second = await chat.ask(), len(provider.requests), await chat.ask()

    assert (first.outcome, second.outcome) == ("completed", "completed")
    [last] = provider.requests[sent:]
    lost = {name for name, field in FIELDS.items() if field not in last.raw}
    assert lost == {*disliked, *(["summary"] if "effort" in disliked else [])}


async def test_a_budget_keeps_the_limit_on_output_even_after_it_was_left_out(
    in_window, provider, home
):
    provider.respond_with(lambda sent: Raw(400, "") if sent.output_limit else "Done.")
    chat = await in_window(200_000, model={"max_completion_tokens": 500})
    assert (await chat.ask()).outcome == "completed"
    set_config(home, "budget", token_budget=100_000)
    await chat.agent.reload_config()
    provider.requests.clear()

    assert (await chat.ask()).outcome == "failed"
    assert {sent.output_limit for sent in provider.requests} == {500}


async def test_claude_keeps_its_effort_behind_a_gateway_that_has_no_summaries(in_window, provider):
    provider.respond_with(lambda sent: Raw(400, "") if b'"display"' in sent.raw else "Done.")
    chat = await in_window(200_000, model={"api_backend": "messages", "reasoning_effort": "high"})

    assert (await chat.ask()).outcome == "completed"
    assert provider.requests[-1].body["output_config"] == {"effort": "high"}


async def test_a_removal_that_does_not_help_is_not_kept(in_window, provider):
    provider.script("Hi.", error(400, "Zork."), error(400, "Zork."), "Done.")
    chat = await in_window(200_000, model={"top_p": 0.9})

    outcomes = [(await chat.ask()).outcome for _ in range(3)]

    assert outcomes == ["completed", "failed", "completed"]
    assert ["top_p" in request.body for request in provider.requests] == [True, True, False, True]


@pytest.mark.parametrize(
    ("backend", "field"),
    [
        ("chat_completions", b"stream_options"),
        ("responses", b"prompt_cache_key"),
        ("responses", b'"include"'),
        ("messages", b"cache_control"),
    ],
)
async def test_a_field_that_is_refused_without_a_word_is_left_out(
    in_window, provider, backend, field
):
    provider.respond_with(lambda sent: Raw(400, "") if field in sent.raw else "Done.")
    model = {"api_backend": backend, "top_p": 0.9, "max_completion_tokens": 500}

    seen = await (await in_window(200_000, model=model)).ask()

    last = provider.requests[-1]
    assert (seen.outcome, last.body["top_p"], last.output_limit) == ("completed", 0.9, 500)
    assert "caching" in seen.last(Notice).message


async def test_a_passing_refusal_does_not_cost_the_cache(in_window, provider):
    provider.script(error(400, "Zork."), "Done.")

    seen = await (await in_window(200_000, model={"api_backend": "messages"})).ask()

    assert (seen.outcome, seen.all(Notice)) == ("completed", [])
    assert b"cache_control" in provider.requests[-1].raw


def test_a_removal_is_forgotten_after_a_week(tmp_path):
    parts = frozenset([OptionalPart.REASONING])
    LearnedRemovals(tmp_path / "file").keep("model", parts, 100)
    learned = LearnedRemovals(tmp_path / "file")
    learned.load()

    assert learned.of("model", 99 + REMEMBERED_S) == parts
    assert learned.of("model", 100 + REMEMBERED_S) == learned.of("other", 100) == frozenset()


async def test_a_window_in_the_header_of_a_bare_refusal_is_an_overflow(chat, provider):
    work(provider)
    await talk(chat, 6, 4_000)
    work(provider, Raw(400, "", {"x-grok-context-window": "20000"}))

    seen = await chat.ask()

    assert (seen.outcome, seen.last(Compaction).strategy) == ("completed", "overflow")
    assert seen.last(Usage).window.tokens == 20_000


async def test_a_limit_on_output_is_lowered_to_what_the_balance_affords(chat, provider):
    words = "This request requires more credits, or fewer max_tokens. You can only afford 9000."
    provider.respond_with(lambda sent: "Hi." if sent.output_limit else error(402, words))

    assert (await chat.ask()).outcome == "completed"
    assert provider.requests[-1].output_limit == 9_000


async def test_kimi_gets_ids_of_its_own_form_even_when_it_repeats_one(in_window, provider):
    steps = (
        raw_call("ripgrep", f'{{"pattern": "{word}"}}', "functions.ripgrep:0") for word in "ab"
    )
    provider.script(*steps, "Done.")

    await (await in_window(200_000, model={"model": "moonshotai/Kimi-K2"})).ask()

    ids = [
        each["tool_call_id"] for each in provider.requests[-1].messages if each["role"] == "tool"
    ]
    assert ids == ["functions.ripgrep:0", "functions.ripgrep:1"]


@pytest.mark.parametrize(
    ("model", "call_id"),
    [("K2", "functions.ripgrep:0"), ("litellm-gemini", f"call_1__thought__{'Ab+/' * 40}==")],
    ids=["Kimi", "LiteLLM"],
)
async def test_an_id_with_a_meaning_goes_back_unchanged_to_its_maker_alone(
    in_window, provider, home, model, call_id
):
    chat = await in_window(200_000, model={"model": model})
    provider.script(raw_call("ripgrep", '{"pattern": "a"}', call_id), "Done.", "Done.")
    await chat.ask()
    provider.configure(home, "other", context_window=200_000)
    await chat.agent.reload_config()
    await chat.conversation.switch_model("other")

    assert (await chat.ask()).outcome == "completed"
    assert [call_id in text_of(sent) for sent in provider.requests] == [False, True, False]


@pytest.mark.parametrize("words", ["messages[3].content must be a string", "Invalid image."])
async def test_refused_images_go_but_later_ones_are_tried(in_window, provider, project, words):
    (project / "a.png").write_bytes(picture())
    look = reply("", call("read_file", path="a.png"), reasoning="Let me look.")
    provider.script(look)
    provider.respond_with(
        lambda sent: error(400, words) if b"base64" in sent.raw else reply("No.", reasoning="Hm.")
    )
    chat = await in_window(200_000, model={"api_backend": "messages"})

    seen = await chat.ask()
    provider.script(look, "I see.")
    again = await chat.ask()

    assert (seen.outcome, len(seen.all(ImagesDropped))) == ("completed", 1)
    assert (again.outcome, again.all(ImagesDropped)) == ("completed", [])
    assert provider.requests[-1].raw.count(b'"image"') == 1
    assert "Hm." in text_of(provider.requests[-1])


async def test_images_stay_when_they_were_not_at_fault(chat, provider, project):
    (project / "a.png").write_bytes(picture())
    provider.script(
        call("read_file", path="a.png"), error(400, "Zork."), error(400, "Zork."), "Hi."
    )

    outcomes = [(await chat.ask()).outcome for _ in range(2)]

    assert outcomes == ["failed", "completed"]
    assert [b"base64," in sent.raw for sent in provider.requests] == [False, True, False, True]


@pytest.mark.parametrize(
    ("usual", "status", "words", "path"),
    [
        ("chat_completions", 400, "Function tools with reasoning_effort are not supported in "
         "/v1/chat/completions. Please use /v1/responses instead.", "/v1/responses"),
        ("chat_completions", 404, "This model is only supported in v1/responses and not in "
         "v1/chat/completions.", "/v1/responses"),
        ("chat_completions", 400, "For this model, use the Messages API.", "/v1/messages"),
        ("responses", 400, "This model is only supported in v1/chat/completions",
         "/v1/chat/completions"),
    ],
)  # fmt: skip
async def test_the_protocol_that_a_refusal_names_is_used_from_then_on(
    in_window, provider, usual, status, words, path
):
    provider.script(error(status, words), call("ripgrep", pattern="absent"), "Done.", "Again.")
    chat = await in_window(200_000, model={"api_backend": usual})

    assert [(await chat.ask()).outcome for _ in range(2)] == ["completed"] * 2
    assert [sent.path for sent in provider.requests[1:]] == [path] * 3


async def test_a_named_protocol_that_the_server_lacks_is_not_kept(chat, provider):
    provider.script("Hi.")
    await chat.ask()
    provider.script(error(400, "Use /v1/responses."), error(404, "No such path."), "Done.")

    seen, again = await chat.ask(), await chat.ask()

    assert (seen.last(Failure).detail, again.outcome) == ("Use /v1/responses.", "completed")
    assert provider.requests[-1].path == "/v1/chat/completions"


async def test_a_refused_limit_on_output_leaves_the_window_alone(in_window, provider):
    words = "The maximum tokens you requested exceeds the model limit of 10000."
    provider.respond_with(lambda sent: error(400, words) if sent.output_limit > 10_000 else "Hi.")

    seen = await (await in_window(200_000, model={"api_backend": "messages"})).ask()

    assert (seen.outcome, seen.last(Usage).window.tokens) == ("completed", 200_000)
    assert provider.requests[-1].output_limit == 10_000
