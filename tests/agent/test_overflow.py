"""Windows that are too small, or smaller than they were thought to be."""

import pytest

from tests.agent.scripts import (
    SUMMARY,
    printing,
    searching,
    summary_requests,
    talk,
    turn_requests,
    words,
    work,
)
from tests.fakes.provider import Raw, call, overflow
from tests.harness import is_summary, text_of
from ullage.domain.errors import UllageError
from ullage.domain.events import Failure, Notice, Usage
from ullage.domain.rewrites import Compaction
from ullage.domain.window import Source, Window


async def test_what_fills_the_window_stops_the_work_and_is_named(in_window, provider, project):
    (project / "AGENTS.md").write_text(words(4_500, "rule"))
    provider.respond_with(lambda request: SUMMARY if is_summary(request) else printing(200))

    seen = await (await in_window(8_000)).ask(words(1_550))

    assert "taken: rules and memory ~" in seen.last(Failure).message
    assert len(summary_requests(provider)) <= 1


async def test_overflow_lowers_the_window_and_the_turn_finishes(in_window, provider):
    work(provider, *(printing(2_000) for _ in range(20)))

    seen = await (await in_window(8_000, known=False)).ask()

    assert seen.last(Usage).window == Window(8_000, Source.ERROR)
    assert seen.all(Compaction)[0].strategy == "overflow"
    assert sum(request.tokens > 8_000 for request in provider.requests) == 1
    assert seen.outcome == "completed"


@pytest.mark.parametrize(
    ("refusals", "sent"),
    [
        ([overflow(30_000)] * 9, 2),
        ([overflow(window) for window in range(30_000, 10_000, -2_000)], 4),
        ([Raw(413, "<html>413 Request Entity Too Large</html>")] * 9, 2),
    ],
)
async def test_overflows_are_retried_only_while_they_teach(in_window, provider, refusals, sent):
    work(provider)
    chat = await in_window(200_000)
    await talk(chat, 12, 3_000)
    work(provider, *refusals)

    seen = await chat.ask()

    assert len(turn_requests(provider)) - 12 == sent
    assert seen.last(Failure).code == "provider_413_context_too_large"


async def test_a_message_larger_than_the_window_is_refused_unsent(in_window, provider):
    chat = await in_window(8_000)

    with pytest.raises(UllageError, match=r"about \d\d,\d\d\d tokens, and the window is 8,000"):
        await chat.ask(words(20_000))

    assert (provider.requests, chat.entries) == ([], [])


def reads(project, count):
    for number in range(count):
        (project / f"file{number}").write_text(words(2_000, f"content{number}x"))
    return [call("read_file", path=f"file{number}") for number in range(count)]


@pytest.mark.parametrize("folding", [True, False])
@pytest.mark.parametrize(
    ("window", "threshold", "pasted", "rules"),
    [(32_000, 85, 23_000, 0), (8_000, 85, 0, 4_500), (8_000, 45, 0, 2_300), (8_000, 20, 0, 0)],
)
async def test_in_a_crowded_window_every_result_is_seen_and_summaries_stay_rare(
    in_window, provider, project, window, threshold, pasted, rules, folding
):
    (project / "AGENTS.md").write_text(words(rules, "rule"))
    work(provider, *reads(project, 24))
    chat = await in_window(
        window, folding=folding, model={"auto_compact_threshold_percent": threshold}
    )

    seen = await chat.ask(f"Read them. {words(pasted)}")

    sent = "".join(map(text_of, turn_requests(provider)))
    assert all(f"content{number}x" in sent for number in range(24))
    assert len(seen.all(Compaction)) <= (8 if folding else 12)
    assert seen.outcome == "completed"


async def test_a_compaction_that_the_server_says_did_nothing_is_not_repeated(in_window, provider):
    work(provider, *(searching().but(usage=(6_900, 10)) for _ in range(12)))

    seen = await (await in_window(8_000)).ask()

    assert len(seen.all(Compaction)) == 1
    assert sum("can't make much more room" in notice.message for notice in seen.all(Notice)) == 1


@pytest.mark.parametrize("reported", [100, 1_200])
async def test_a_server_that_makes_its_usage_up_is_not_overflowed(in_window, provider, reported):
    work(provider, *(printing(2_000).but(usage=(reported, 10)) for _ in range(40)))

    seen = await (await in_window(32_000)).ask()

    assert max(request.tokens for request in provider.requests) < 32_000
    assert seen.last(Usage).window == Window(32_000, Source.CONFIG)
