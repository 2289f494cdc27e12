"""Caps that fit, folding and recall, judged by the requests that reach the server."""

import re
from itertools import pairwise

import pytest

from tests.agent.scripts import (
    NO_CACHE_DISCOUNT,
    printing,
    summary_requests,
    words,
    work,
)
from tests.fakes.provider import call, calls, reply
from tests.harness import text_of
from ullage.domain.events import Usage
from ullage.domain.messages import ToolResult, UserMessage
from ullage.domain.rewrites import Fold


async def test_the_fixed_prompt_leaves_a_small_model_room(in_window, provider):
    work(provider)

    seen = await (await in_window(8_000)).ask("Hi.")

    assert len(provider.requests[0].body["tools"]) == 5
    assert max(provider.requests[0].tokens, seen.last(Usage).estimated_input) < 700


async def test_a_tiny_window_drops_optional_tools_and_memory(in_window, provider):
    work(provider)
    chat = await in_window(4_000)
    await chat.conversation.context.memory.accept("- a remembered fact")

    await chat.ask("Hi.")

    assert b"read_terminal" not in provider.requests[0].raw
    assert b"remembered fact" not in provider.requests[0].raw


@pytest.mark.parametrize(
    "line", ["plain words in a line", "汉字写成的一行文字", "9f3a 77c1 0be4 12"]
)
async def test_a_steps_results_together_fit_the_room_left(in_window, provider, project, line):
    (project / "big").write_text(f"{line}\n" * 20_000)
    reads = [
        call("read_file", path="big"),
        call("ripgrep", pattern="."),
        call("terminal", command="cat big"),
    ]
    work(provider, calls(*reads))

    seen = await (await in_window(8_000)).ask()

    assert all(result.truncated for result in seen.all(ToolResult))
    assert "offset" in seen.all(ToolResult)[0].text
    assert len(provider.requests) == 2
    assert seen.last(Usage).estimated_input < 4_000


async def test_old_calls_fold_in_batches_and_what_was_said_stays(in_window, provider):
    work(provider, *(reply(f"Remark {n}.", printing(500, f"step{n}x")) for n in range(60)))

    seen = await (await in_window(200_000)).ask("The request.")

    requests = provider.requests
    for number, request in enumerate(requests):
        assert all(
            f"step{n}x and some other plain text\n" in text_of(request)
            for n in range(max(0, number - 10), number)
        )
        assert all(f"Remark {n}." in text_of(request) for n in range(number))
    pairs = pairwise(requests)
    breaks = sum(later.messages[: len(early.messages)] != early.messages for early, later in pairs)
    assert 2 <= breaks == len(seen.all(Fold)) <= 4
    assert requests[-1].tokens < 60 * 500 * 0.6
    assert summary_requests(provider) == []


async def test_the_latest_read_of_a_file_in_use_is_spared(in_window, provider, project):
    (project / "used").write_text("the used file\nv0\n")
    (project / "idle").write_text(words(300, "the idle file"))
    steps = [calls(call("read_file", path="used"), call("read_file", path="idle"))]
    for n in range(8):
        steps += [
            *(printing(500) for _ in range(9)),
            call("edit_file", path="used", old_text=f"v{n}", new_text=f"v{n + 1}"),
        ]
    work(provider, *steps)

    await (await in_window(200_000, model=NO_CACHE_DISCOUNT)).ask()

    assert all("the used file" in text_of(request) for request in provider.requests[1:])
    assert all("the idle file" in text_of(request) for request in provider.requests[1:31])
    assert "the idle file" not in text_of(provider.requests[-1])


async def test_folding_can_be_switched_off(in_window, provider):
    work(provider, *(printing(500) for _ in range(40)))

    assert (await (await in_window(200_000, folding=False)).ask()).all(Fold) == []


async def test_signed_thinking_never_outlives_its_prefix(in_window, provider):
    thinking = [reply("", printing(400), reasoning=f"Thought {n}.") for n in range(40)]
    work(provider, *thinking)
    chat = await in_window(16_000, model={"api_backend": "messages"})

    first = await chat.ask()
    await chat.command("/compact")
    await chat.command("/compact undo")
    second = await chat.ask()

    assert first.all(Fold)
    assert (first.outcome, second.outcome) == ("completed", "completed")
    assert b"Thought 0." in provider.requests[1].raw


async def test_recall_gives_back_what_was_folded_and_summarised(in_window, provider):
    needle = call("terminal", command="echo 'Ключ is' $((4000 + 711)); echo the end")
    work(provider, needle, *(printing(500) for _ in range(30)))
    chat = await in_window(200_000)
    await chat.ask()
    folded = text_of(provider.requests[-1])
    seq = int(re.search(r"(\d+) terminal echo 'Ключ", folded)[1])
    await chat.ask()
    await chat.command("/compact")
    work(provider, call("recall", query="КЛЮЧ 4711"), call("recall", id=seq), call("recall", id=1))

    by_words, by_id, nothing = (await chat.ask()).all(ToolResult)

    assert "4711" not in folded
    assert f"\n{seq} " in by_words.text
    assert "4000 + 711" in by_id.text
    assert "Ключ is 4711" in by_id.text
    assert nothing.is_error


async def test_recalled_pages_join_up(in_window, provider):
    message = words(3_000, "é汉")
    chat = await in_window(8_000)
    work(provider)
    await chat.ask(message)
    await chat.ask()
    await chat.command("/compact")
    seq, pages, offset = chat.seq_of(UserMessage(text=message)), [], 0

    while offset is not None:
        work(provider, call("recall", id=seq, offset=offset))
        page, _, footer = (await chat.ask()).last(ToolResult).text.partition("\n[truncated: true")
        pages.append(page)
        offset = int(re.search(r"\d+", footer)[0]) if footer else None

    assert len(pages) > 1
    assert "".join(pages) == f"[User]\n{message}"
