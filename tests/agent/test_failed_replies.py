"""A reply that was refused or broken runs no call, and never passes for an answer."""

import json

import pytest

from tests.agent.scripts import talk, work
from tests.fakes.provider import Raw, call, error, reply
from tests.fakes.streams import STREAMS, framed
from tests.harness import text_of
from ullage.domain.events import Failure
from ullage.domain.messages import AssistantMessage
from ullage.domain.rewrites import Compaction

CHAT_END = "finish_reason", "tool_calls"
WRITE = reply("Half a", call("write_file", path="made", content="x"), usage=None)


def stream(backend, step, change):
    events = STREAMS[backend](step, {}, lambda: "seal")
    lines = (framed(backend, each).decode() for each in events if isinstance(each, dict | str))
    return Raw(200, change("".join(lines)))


def ending_with(backend, reason):
    key, usual = ("stop_reason", "tool_use") if backend == "messages" else CHAT_END

    def change(text):
        compact = text.replace('": "', '":"')
        assert f'"{key}":"{usual}"' in compact
        return compact.replace(f'"{key}":"{usual}"', f'"{key}":{json.dumps(reason)}')

    return stream(backend, WRITE, change)


@pytest.mark.parametrize(
    ("backend", "reason", "code"),
    [
        ("messages", "refusal", "reply_refused"),
        ("messages", "something_new", "provider_5xx_terminal"),
        ("chat_completions", "content_filter", "reply_refused"),
        ("chat_completions", "sensitive", "reply_refused"),
        ("chat_completions", "network_error", "provider_5xx_terminal"),
        ("chat_completions", "abort", "provider_5xx_terminal"),
    ],
)
async def test_it_fails_the_turn_and_the_next_one_works(
    in_window, provider, project, backend, reason, code
):
    provider.script(ending_with(backend, reason))
    chat = await in_window(200_000, model={"api_backend": backend, "max_retries": 0})

    seen = await chat.ask()

    assert (seen.outcome, seen.last(Failure).code) == ("failed", code)
    assert not (project / "made").exists()
    provider.script("Done.")
    assert (await chat.ask()).outcome == "completed"


def refusing(provider, word, *steps, refusal=None):
    """Refuse, as Claude does, every conversation that holds this word or the refused reply."""
    steps = list(steps)

    def respond(sent):
        if sent.body["model"] == "fake" and (word in sent.raw or b'"made"' in sent.raw):
            return refusal or ending_with("messages", "refusal")
        return steps.pop(0) if steps else "Done."

    provider.respond_with(respond)


@pytest.mark.parametrize(
    "refusal", [None, error(400, {"error": {"message": "No.", "code": "content_filter"}})]
)
async def test_a_refused_message_is_not_sent_with_the_next(in_window, start, provider, refusal):
    refusing(provider, b"Zork", "The first answer.", refusal=refusal)
    chat = await in_window(200_000, model={"api_backend": "messages"})
    outcomes = [(await chat.ask(text)).outcome for text in ("First.", "Zork.", "Zork again.")]

    seen = await (await start(chat.conversation.id)).ask("Last.")

    assert [*outcomes, seen.outcome] == ["completed", "failed", "failed", "completed"]
    sent = text_of(provider.requests[-1])
    assert all(words in sent for words in ("First.", "The first answer.", "Last."))


async def test_a_refused_result_goes_and_the_work_before_it_stays(in_window, provider, project):
    (project / "good").write_text("Harmless.")
    (project / "bad").write_text("Zork.")
    refusing(provider, b"Zork", call("read_file", path="good"), call("read_file", path="bad"))
    chat = await in_window(200_000, model={"api_backend": "messages"})

    outcomes = [(await chat.ask(text)).outcome for text in ("Read both.", "Go on.")]

    assert outcomes == ["failed", "completed"]
    assert all(words in text_of(provider.requests[-1]) for words in ("Read both.", "Harmless."))


async def test_a_whole_turn_goes_if_leaving_out_its_last_results_did_not_help(in_window, provider):
    provider.script(call("ripgrep", pattern="absent"))
    refusing(provider, b"Zork")
    chat = await in_window(200_000, model={"api_backend": "messages"})

    outcomes = [(await chat.ask(text)).outcome for text in ("Zork.", "Second.", "Third.")]

    assert outcomes == ["failed", "failed", "completed"]


@pytest.mark.parametrize("is_retry", [True, False])
async def test_a_retry_and_another_model_still_get_the_refused_message(
    in_window, provider, home, is_retry
):
    provider.script(ending_with("messages", "refusal"), "Done.")
    chat = await in_window(200_000, model={"api_backend": "messages"})
    await chat.ask("Zork.")

    if is_retry:
        await chat.conversation.retry()
        await chat.conversation.wait()
    else:
        provider.configure(home, "other", context_window=200_000)
        await chat.agent.reload_config()
        await chat.conversation.switch_model("other")
        await chat.ask()

    _, last = provider.requests
    assert (b"Zork." in last.raw, b"made" in last.raw) == (True, False)


async def test_a_window_that_fills_during_the_reply_is_an_overflow(in_window, provider, project):
    chat = await in_window(200_000, model={"api_backend": "messages"})
    work(provider)
    await talk(chat, 4, 5_000)
    work(provider, ending_with("messages", "model_context_window_exceeded"))

    seen = await chat.ask()

    assert (seen.last(Compaction).strategy, seen.last(AssistantMessage).text) == (
        "overflow",
        "Done.",
    )
    assert not (project / "made").exists()


@pytest.mark.parametrize("backend", ["chat_completions", "responses", "messages"])
@pytest.mark.parametrize("filler", ["null", "ping", '"keep-alive"', "[]"])
async def test_filler_in_a_stream_is_passed_over(in_window, provider, backend, filler):
    def change(text):
        return text.replace("\n\n", f"\n\ndata: {filler}\n\n")

    provider.script(stream(backend, reply("All is well.", usage=None), change))

    seen = await (await in_window(200_000, model={"api_backend": backend})).ask()

    assert (seen.outcome, seen.last(AssistantMessage).text) == ("completed", "All is well.")


async def test_a_refusal_of_the_final_answer_fails_the_turn(chat, provider):
    def respond(request):
        if b"Stop calling tools" in request.raw:
            return stream("chat_completions", reply("No.", usage=None), refusing)
        return call("ripgrep", pattern="absent")

    def refusing(text):
        return text.replace('"content"', '"refusal"')

    provider.respond_with(respond)

    seen = await chat.ask()

    assert (seen.outcome, seen.last(Failure).code) == ("failed", "reply_refused")


async def test_a_policy_that_stops_a_stream_is_not_retried(in_window, provider):
    failed = {"type": "response.failed", "response": {"error": {"code": "bio_policy"}}}
    provider.script(reply("Half").failing(failed))

    seen = await (await in_window(200_000, model={"api_backend": "responses"})).ask()

    assert (seen.last(Failure).code, len(provider.requests)) == ("provider_4xx_rejected", 1)


@pytest.mark.parametrize("is_in_stream", [False, True])
async def test_a_call_that_the_server_cannot_read_is_made_again(chat, provider, is_in_stream):
    words = "tool call validation failed: parameters for tool ripgrep did not match schema"
    body = {"error": {"message": words, "type": "invalid_request_error", "code": "tool_use_failed"}}
    provider.script(reply("Hm").failing(body) if is_in_stream else error(400, body), "Done.")

    seen = await chat.ask()

    first, second = provider.requests
    assert (seen.outcome, second.body["tools"]) == ("completed", first.body["tools"])
    assert words in second.messages[-1]["content"]
