"""A refusal that can be cured is cured, so that it does not come again with every prompt."""

import pytest

from tests.agent.scripts import talk, work
from tests.fakes.pictures import picture
from tests.fakes.provider import Raw, call, error, raw_call, reply
from ullage.domain.events import Notice, Usage
from ullage.domain.rewrites import Compaction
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
    for turn in (seen, again):
        assert [name for name in PARTS if name in turn.last(Notice).message] == disliked


async def test_a_removal_that_does_not_help_is_not_kept(in_window, provider):
    provider.script(error(400, "Zork."), error(400, "Zork."), "Done.")
    chat = await in_window(200_000, model={"top_p": 0.9})

    outcomes = [(await chat.ask()).outcome for _ in range(2)]

    assert outcomes == ["failed", "completed"]
    assert ["top_p" in request.body for request in provider.requests] == [True, False, True]


def test_a_removal_is_forgotten_after_a_week(tmp_path):
    images = frozenset([OptionalPart.IMAGES])
    LearnedRemovals(tmp_path / "file").keep("model", images, 100)
    learned = LearnedRemovals(tmp_path / "file")
    learned.load()

    assert learned.of("model", 99 + REMEMBERED_S) == images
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


async def test_kimi_gets_its_own_ids_back(in_window, provider):
    provider.script(raw_call("ripgrep", "{}", "functions.ripgrep:0"), "Done.")

    await (await in_window(200_000, model={"model": "moonshotai/Kimi-K2"})).ask()

    assert provider.requests[-1].messages[-1]["tool_call_id"] == "functions.ripgrep:0"
