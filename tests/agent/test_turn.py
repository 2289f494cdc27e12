"""A turn from message to outcome: tools, usage, and what goes wrong on the way."""

import asyncio

import psutil
import pytest

from tests.agent.scripts import searching
from tests.fakes.provider import Usage as Reported
from tests.fakes.provider import call, calls, error, raw_call, reply
from tests.harness import text_of, until
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Failure, Notice, TurnEnd, Usage
from ullage.domain.live import ApprovalRequest, Retrying, TextDelta, ToolOutputDelta
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.window import Occupancy, Source, Window

AT_ONCE = {"retry-after": "0"}
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360000002000001e221bc330000000049454e44ae426082"
)


async def test_the_meter_shows_the_last_request_and_not_the_sum(chat, provider):
    steps = [searching().but(usage=Reported(20_000, 10, cached=19_000)) for _ in range(9)]
    provider.script(*steps, reply("Done.", usage=Reported(20_000, 34, cached=19_000)))

    seen = await chat.ask()

    assert provider.requests[0].body["stream_options"] == {"include_usage": True}
    assert len(seen.all(Usage)) == 10
    assert chat.conversation.occupancy == Occupancy(20_034, Window(200_000, Source.CONFIG), False)


@pytest.mark.parametrize("usage", [None, (0, 0)])
async def test_without_a_report_the_estimate_stands_and_is_marked(chat, provider, usage):
    provider.script(reply("Some words. " * 50, usage=usage))

    stored = (await chat.ask()).last(Usage)

    assert stored.reported is None
    assert stored.estimated_input == pytest.approx(provider.requests[0].tokens, rel=0.25)
    assert stored.estimated_output == pytest.approx(150, rel=0.25)
    assert chat.conversation.occupancy.estimated


async def test_a_new_conversations_meter_holds_the_fixed_prompt(chat, provider):
    before = chat.conversation.occupancy
    provider.script("Hello.")

    await chat.ask("Hi.")

    assert before.estimated
    assert before.used_tokens == pytest.approx(provider.requests[0].tokens, rel=0.25)


async def test_each_tools_schema_is_made_from_its_arguments(chat, provider):
    provider.script("Hello.")

    await chat.ask()

    sent = {
        tool["function"]["name"]: tool["function"] for tool in provider.requests[0].body["tools"]
    }
    assert sent["plan"]["parameters"] == {
        "type": "object",
        "properties": {
            "steps": {"type": "array", "items": {"type": "string"}, "description": "Omit to keep"},
            "done": {"type": "integer", "description": "How many, from the first"},
        },
    }
    assert sent["write_file"]["parameters"]["required"] == ["path", "content"]
    assert "cheap" not in sent["sub_agent"]["parameters"]["properties"]


async def test_reasoning_that_is_not_resent_leaves_the_meter(chat, provider):
    provider.script(reply("Done.", usage=Reported(1000, 500, reasoning=400)))

    await chat.ask()

    occupancy = chat.conversation.occupancy
    assert (occupancy.used_tokens, occupancy.estimated) == (1100, False)


async def test_cost_comes_from_the_configured_price(start, provider, home):
    provider.configure(home, price={"input": 2.0, "cached_input": 0.5, "output": 10.0})
    provider.script(reply("Done.", usage=Reported(10_000, 100, cached=9_000)))

    seen = await (await start()).ask()

    assert seen.last(Usage).cost == pytest.approx(0.002 + 0.0045 + 0.001)


async def test_results_keep_the_order_of_their_calls(chat, provider, project):
    (project / "a").write_text("one")
    provider.script(
        calls(
            call("read_file", path="a"),
            call("ripgrep", pattern="one"),
            call("edit_file", path="a", old_text="one", new_text="two"),
            call("terminal", command="cat a"),
        ),
        "Done.",
    )

    results = (await chat.ask()).all(ToolResult)

    assert [r.name for r in results] == ["read_file", "ripgrep", "edit_file", "terminal"]
    assert "one" in results[0].text
    assert "two" in results[3].text


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (raw_call("read_file", '{"path": '), "not valid JSON"),
        (raw_call("read_file", "[" * 100_000), "not valid JSON"),
        (raw_call("read_file", '["a"]'), "must be an object"),
        (raw_call("read_file", '{"path": "\\ud83d"}'), "path: Input should be a valid string"),
        (call("read_file"), "path: Field required"),
        (call("read_file", path="a", limit="many"), "limit"),
        (call("read_file", path="missing.txt"), "missing.txt"),
        (call("read_file", path="nul\0byte"), ""),
        (call("delete_all"), "Unknown tool 'delete_all'. The tools are terminal"),
    ],
)
async def test_a_bad_call_is_explained_to_the_model(chat, provider, bad, told):
    provider.script(bad, "Sorry.")

    seen = await chat.ask()

    assert seen.last(ToolResult).is_error
    assert told in provider.requests[-1].messages[-1]["content"]
    assert seen.outcome == "completed"


async def test_null_means_an_argument_left_out(chat, provider, project):
    (project / "a").write_text("text")
    provider.script(call("read_file", path="a", offset=None, limit=None), "Done.")

    assert (await chat.ask()).last(ToolResult).text == "text"


async def test_stop_during_a_command_answers_every_call(chat, provider, project):
    provider.script(
        calls(
            call("terminal", command="echo begun; sleep 60"), call("terminal", command="touch b")
        ),
        "Going on.",
    )
    await chat.conversation.submit("Run both.")
    await chat.until_seen(ToolOutputDelta)

    await chat.stop()

    first, second = chat.seen.all(ToolResult)
    assert "begun" in first.text
    assert second.is_error
    assert not (project / "b").exists()
    assert chat.seen.outcome == "cancelled"
    assert (await chat.ask()).outcome == "completed"


async def test_stop_during_a_reply_keeps_its_text_and_counts_its_spend(chat, provider):
    provider.script(reply("The first part, and more.").stalled(after=1), "Going on.")
    await chat.conversation.submit("Talk.")
    await chat.until_seen(TextDelta)

    await chat.stop()

    assert chat.seen.last(AssistantMessage) == AssistantMessage(
        text="The first part, ", interrupted=True
    )
    assert (chat.seen.last(Usage).purpose, chat.seen.last(Usage).reported) == ("failed", None)
    assert (await chat.ask()).outcome == "completed"


async def test_stop_at_any_moment_leaves_a_history_that_can_be_sent(chat, provider, project):
    (project / "a").write_text("text")
    work = calls(call("read_file", path="a"), call("ripgrep"), call("terminal", command="true"))
    provider.respond_with(lambda _: work)

    for pauses in range(0, 120, 3):
        sending = asyncio.create_task(chat.conversation.submit(f"Try {pauses}."))
        for _ in range(1 + pauses):
            await asyncio.sleep(0 if pauses < 30 else 0.0002)
        await chat.stop()
        (refusal,) = await asyncio.gather(sending, return_exceptions=True)

        assert (UserMessage(text=f"Try {pauses}.") in chat.seen) == (refusal is None)
        assert not chat.conversation.history.turn_is_open
    provider.respond_with(lambda _: "Done.")
    assert (await chat.ask()).outcome == "completed"
    assert chat.seen.all(Failure) == []


async def test_calls_cut_off_by_the_output_limit_do_not_run(chat, provider, project):
    whole = call("write_file", path="a", content="x")
    provider.script(calls(whole, raw_call("write_file", '{"path": "b", "con'), length=True), "Oh.")

    await chat.ask()

    assert list(project.iterdir()) == []
    assert "cut off" in provider.requests[-1].messages[-1]["content"]


async def test_a_stream_that_breaks_inside_a_call_runs_nothing(chat, provider, project):
    provider.script(call("write_file", path="a", content="x" * 200).broken(after=3), "Oh.")

    seen = await chat.ask()

    assert list(project.iterdir()) == []
    assert "broke off inside a tool call" in text_of(provider.requests[-1])
    assert seen.outcome == "completed"


async def test_a_retry_repeats_no_tool_and_no_text(chat, provider, project):
    overloaded = {"error": {"type": "overloaded_error", "message": "Overloaded"}}
    provider.script(
        call("terminal", command="echo once >> log"),
        error(429, "Rate limit reached", AT_ONCE),
        reply("The answer is 42.").failing(overloaded, after=1),
        "The answer is 42.",
    )

    seen = await chat.ask()

    assert (project / "log").read_text() == "once\n"
    assert [message.text for message in seen.all(AssistantMessage)] == ["", "The answer is 42."]
    assert [retry.attempt for retry in seen.all(Retrying)] == [1, 2]


async def test_retries_end_at_the_limit_with_the_providers_words(start, provider, home):
    provider.configure(home, max_retries=2)
    provider.respond_with(lambda _: error(500, "The hamster is asleep.", AT_ONCE))

    seen = await (await start()).ask()

    assert len(provider.requests) == 3
    assert seen.last(Failure).code == "provider_5xx_terminal"
    assert "hamster" in seen.last(Failure).detail


async def test_stop_cancels_the_countdown(chat, provider):
    provider.script(error(429, "Rate limit reached", {"retry-after": "90"}))
    await chat.conversation.submit("Hello.")
    assert (await chat.until_seen(Retrying)).delay_s == 90

    await chat.stop()

    assert (chat.seen.outcome, len(provider.requests)) == ("cancelled", 1)


async def test_trying_again_after_a_broken_reply_keeps_the_message_once(start, provider, home):
    provider.configure(home, max_retries=0)
    provider.script(reply("Half of an answer, and the rest.").broken(after=1), "The rest.")
    chat = await start()
    assert (await chat.ask("The question.")).last(AssistantMessage).interrupted

    await chat.conversation.retry()
    await chat.conversation.wait()

    assert text_of(provider.requests[-1]).count("The question.") == 1
    assert provider.requests[-1].messages[-1]["role"] == "user"
    assert chat.seen.outcome == "completed"


async def test_work_goes_on_without_a_rejected_image(chat, provider, project):
    (project / "shot.png").write_bytes(PNG)
    refusal = error(400, "At most 0 image(s) may be provided in one request.")
    provider.script(call("read_file", path="shot.png"), refusal, "I can't see it.")

    seen = await chat.ask()

    assert [b"base64" in request.raw for request in provider.requests] == [False, True, False]
    assert (seen.last(Notice).kind, seen.outcome) == ("image", "completed")


async def test_an_answer_that_was_cut_off_is_pointed_out(chat, provider):
    provider.script(reply("A", length=True))

    assert "cut" in (await chat.ask()).last(Notice).message


async def test_a_daemon_that_dies_is_restarted(chat, provider):
    provider.script(
        call("terminal", command="echo begun; sleep 60"),
        call("terminal", command="echo again"),
        "Ok.",
    )
    await chat.conversation.submit("Run.")
    await chat.until_seen(ToolOutputDelta)

    for child in psutil.Process().children():
        if "ullage_daemon" in " ".join(child.cmdline()):
            child.kill()
    await chat.conversation.wait()

    died, again = chat.seen.all(ToolResult)
    assert died.is_error
    assert "again" in again.text


async def test_with_no_model_nothing_is_stored_and_the_error_says_what_to_do(start):
    chat = await start()

    with pytest.raises(SetupError, match="No model is set up"):
        await chat.ask()

    assert await chat.agent.library.everything() == []


async def test_a_second_turn_is_refused_while_a_turn_runs(chat, provider):
    provider.script(reply("Thinking").stalled())
    await chat.conversation.submit("One.")
    await until(provider.stalling.is_set)

    with pytest.raises(UllageError, match="at work"):
        await chat.conversation.retry()


@pytest.mark.parametrize("first", ["messages", "responses"])
@pytest.mark.parametrize("second", ["chat_completions", "messages", "responses", "ollama"])
async def test_history_follows_a_switch_and_reasoning_does_not(
    start, provider, home, first, second
):
    with type(provider)() as other:
        provider.configure(home, api_backend=first)
        base_url = other.root_url if second == "ollama" else other.base_url
        other.configure(home, "other", api_backend=second, base_url=base_url)
        provider.script(reply("Looking.", call("ripgrep"), reasoning="private thought"), "Found.")
        other.script("Agreed.")
        chat = await start(mode=Mode.FULL)
        await chat.ask("Search.")

        await chat.conversation.switch_model("other")
        seen = await chat.ask()

        assert seen.outcome == "completed"
        assert b"private thought" in provider.requests[-1].raw
        assert b"private thought" not in other.requests[-1].raw
        assert all(
            word in text_of(other.requests[-1]) for word in ("Looking.", "ripgrep", "Found.")
        )


async def test_an_open_question_outlasts_entries_that_do_not_answer_it(start, provider, home):
    provider.configure(home)
    provider.script(call("terminal", command="touch a"), "Done.")
    chat = await start(mode=Mode.ASK)
    await chat.conversation.submit("Go.")
    question = await chat.until_seen(ApprovalRequest)

    await chat.conversation._state.append(Notice(kind="context", message="Meanwhile."))

    assert chat.conversation.live == [question]


async def test_a_message_steers_a_turn_that_is_still_opening(chat, provider):
    provider.script(reply("Looking.").stalled(), "Steered.")
    sending = asyncio.create_task(chat.conversation.submit("Begin."))
    await asyncio.sleep(0)

    await chat.conversation.submit("Go left.")
    await sending
    provider.release()
    await chat.conversation.wait()

    assert len(chat.seen.all(TurnEnd)) == 1
    assert "Go left." in text_of(provider.requests[-1])
