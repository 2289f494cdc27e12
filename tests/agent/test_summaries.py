"""Summaries, in the background and at the threshold, and summarisers that fail."""

import threading

import pytest

from tests.agent.scripts import (
    SUMMARY,
    printing,
    summary_requests,
    talk,
    turn_requests,
    words,
    work,
)
from tests.fakes.provider import error, reply
from tests.harness import set_config, text_of, until
from ullage.domain.events import Notice, Usage
from ullage.domain.messages import UserMessage
from ullage.domain.rewrites import Compaction


async def test_a_summary_is_made_while_work_goes_on(in_window, provider):
    let_through = threading.Event()
    work(provider, summary=lambda _: let_through.wait(20) and SUMMARY)
    chat = await in_window(32_000)
    await talk(chat, 11, 2_000)
    await until(lambda: summary_requests(provider))

    meanwhile = await chat.ask("While it is being made.")
    let_through.set()
    compaction = await chat.until_seen(Compaction)

    assert (meanwhile.outcome, meanwhile.all(Compaction)) == ("completed", [])
    assert (compaction.strategy, compaction.waited_ms) == ("speculative", 0)
    assert compaction.after <= 16_000 < 22_400 <= compaction.before
    assert [usage.purpose for usage in chat.seen.all(Usage)].count("summary") == 1


async def test_leaving_something_out_spoils_a_summary_under_way(in_window, provider):
    let_through = threading.Event()
    work(provider, summary=lambda _: let_through.wait(20) and "It has the secret.")
    chat = await in_window(32_000)
    await chat.ask("The secret.")
    await talk(chat, 11, 2_000)
    await until(lambda: summary_requests(provider))

    await chat.conversation.context.mark(chat.seq_of(UserMessage(text="The secret.")), "left_out")
    let_through.set()
    work(provider)
    await talk(chat, 4, 2_000)

    assert chat.seen.all(Compaction)
    assert "secret" not in text_of(turn_requests(provider)[-1])


async def test_a_one_slot_server_summarises_only_while_the_user_is_idle(in_window, provider):
    provider.routes["/props"] = {"total_slots": 1, "default_generation_settings": {"n_ctx": 32_000}}
    provider.routes["/v1/models"] = {"data": [{"id": "fake", "owned_by": "llamacpp"}]}
    work(provider)
    chat = await in_window(32_000)

    await talk(chat, 12, 2_000)

    assert summary_requests(provider) == []
    assert (await chat.until_seen(Compaction)).strategy == "speculative"


async def test_the_rules_and_the_task_survive_every_compaction(in_window, provider, project):
    (project / "AGENTS.md").write_text("Marker rule: always use tabs.")
    chat = await in_window(8_000, folding=False, speculation=False)
    work(provider)
    await chat.ask("Task A.")
    work(provider, *(printing(900) for _ in range(20)))

    seen = await chat.ask("Task B: rename the module.")

    assert len(seen.all(Compaction)) >= 3
    assert all(c.after <= 4_000 and c.strategy == "threshold" for c in seen.all(Compaction))
    for request in turn_requests(provider)[1:]:
        assert text_of(request).count("Marker rule: always use tabs.") == 1
        assert {"role": "user", "content": "Task B: rename the module."} in request.messages
        assert request.tokens < 8_000 * 0.87
    assert "Ran: yes 'output" in text_of(provider.requests[-1])
    assert seen.outcome == "completed"


async def test_between_turns_the_last_turn_stays_whole(in_window, start, provider):
    work(provider)
    chat = await in_window(8_000, speculation=False)

    await talk(chat, 7, 960)

    (compaction,) = chat.seen.all(Compaction)
    assert compaction.after <= 8_000 * 0.65
    assert [f"message{n}" in text_of(provider.requests[-1]) for n in range(7)] == [False] * 5 + [
        True
    ] * 2


async def test_the_meter_is_fresh_after_a_compaction_and_a_restart(in_window, start, provider):
    work(provider)
    chat = await in_window(32_000, speculation=False)
    await talk(chat, 8, 3_000)

    await chat.command("/compact")
    meter = chat.conversation.occupancy
    await chat.agent.close()
    again = await start(chat.conversation.id)

    assert meter.estimated
    assert meter.used_tokens == chat.seen.last(Compaction).after
    assert again.conversation.occupancy == meter
    await again.ask("Hi.")
    assert provider.requests[-1].tokens == pytest.approx(meter.used_tokens, rel=0.05)


async def test_a_history_twice_the_window_is_summarised_in_pieces(in_window, provider, home):
    work(provider)
    provider.configure(home, "small", context_window=8_000)
    set_config(home, "models", default="fake")
    chat = await in_window(200_000)
    await talk(chat, 16, 1_000)
    provider.window = 8_000

    await chat.conversation.switch_model("small")
    seen = await chat.ask()

    pieces = summary_requests(provider)
    everything = "".join(map(text_of, [*pieces, provider.requests[-1]]))
    assert len(pieces) >= 3
    assert all(request.tokens + request.output_limit <= 8_000 for request in pieces)
    assert all(
        everything.count(f"message{n} ") == words(1_000, f"message{n}").count("\n")
        for n in range(16)
    )
    assert seen.outcome == "completed"


async def test_pieces_keep_to_their_size_and_go_to_the_summary_model(in_window, provider, home):
    work(provider)
    provider.configure(home, "cheap")
    set_config(home, "models", default="fake")
    chat = await in_window(200_000, summary_model="cheap", summary_piece_bytes=10_000)
    await talk(chat, 8, 1_000)

    await chat.command("/compact keep the numbers")

    pieces = summary_requests(provider)
    assert len(pieces) >= 3
    assert all(len(piece.messages[-1]["content"].encode()) <= 10_000 for piece in pieces)
    assert (
        {piece.body["model"] for piece in pieces} == {chat.seen.last(Compaction).model} == {"cheap"}
    )
    assert "keep the numbers" in text_of(pieces[0])


FAILURES = [reply(" \n "), error(400, "No summaries today."), reply("Half a", length=True)]


@pytest.mark.parametrize("failure", FAILURES)
async def test_a_failed_summary_leaves_the_context_as_it_was(in_window, provider, failure):
    work(provider, summary=failure)
    chat = await in_window(200_000, speculation=False, model={"auto_compact_threshold_percent": 5})
    await talk(chat, 3, 2_500)
    work(provider, *(printing(10) for _ in range(3)), summary=failure)

    seen = await chat.ask(words(2_500))

    assert seen.all(Compaction) == []
    assert len(seen.all(Notice)) == 1
    # A refused one is sent again as it was, and then without its limit on output.
    assert len(summary_requests(provider)) == (1, 3, 2)[FAILURES.index(failure)]
    assert "message0" in text_of(provider.requests[-1])
    assert seen.outcome == "completed"


async def test_a_summary_that_thinking_cuts_off_gets_less_effort_and_more_room(in_window, provider):
    chat = await in_window(200_000, model={"model": "gpt-6-luna", "reasoning_effort": "max"})
    work(provider)
    await talk(chat, 3, 2_500)
    provider.script(reply("", reasoning="Let me see. ", length=True), SUMMARY)

    await chat.command("/compact")

    sent = [(each.body["reasoning_effort"], each.output_limit) for each in provider.requests[-3:]]
    assert sent == [("max", None), ("low", 14_000), ("none", 32_000)]
    assert len(chat.seen.all(Compaction)) == 1


@pytest.mark.parametrize("failure", FAILURES)
async def test_room_that_is_needed_now_is_made_without_a_model(in_window, provider, failure):
    work(provider, summary=failure)
    chat = await in_window(8_000)

    await talk(chat, 6, 1_500)

    assert (chat.seen.last(Compaction).strategy, chat.seen.last(Compaction).model) == (
        "truncation",
        None,
    )
    assert any("without a summary" in notice.message for notice in chat.seen.all(Notice))


async def test_a_summary_that_stays_too_long_keeps_its_end(in_window, provider):
    work(provider, summary=f"It began.\n{words(900)}Next: run the tests.")
    chat = await in_window(8_000)
    await talk(chat, 3, 900)

    await chat.command("/compact")

    summary = chat.seen.last(Compaction).summary
    assert (summary[:9], summary[-20:]) == ("It began.", "Next: run the tests.")
    assert "middle was cut" in summary
    assert len(summary_requests(provider)) == 2


async def test_a_last_turn_begins_no_summary_that_it_cannot_use(in_window, provider):
    work(provider)
    chat = await in_window(32_000)
    await talk(chat, 10, 2_000)

    await chat.conversation.submit(words(3_000), is_last=True)
    await chat.conversation.wait()
    await chat.agent.close()

    assert chat.conversation.occupancy.percent >= 70
    assert summary_requests(provider) == []
