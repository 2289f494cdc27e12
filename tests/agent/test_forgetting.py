"""What a fold or a summary leaves the model, judged by the requests that reach the server."""

import json

import pytest

from tests.agent.scripts import (
    NO_CACHE_DISCOUNT,
    printing,
    summary_requests,
    talk,
    turn_requests,
    words,
    work,
)
from tests.agent.test_random_histories import assert_rebuilds_the_same
from tests.fakes.provider import call, reply
from tests.harness import text_of
from ullage.domain.events import Notice
from ullage.domain.messages import ToolResult
from ullage.domain.rewrites import Compaction, Fold


def run(command, **more):
    return call("terminal", command=command, **more)


def filler(steps, tokens=500):
    return [printing(tokens) for _ in range(steps)]


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        (call("read_file", path="spec", offset=41, limit=20), ["read_file spec: lines 41-60"]),
        (run(f"true {'tests/unit ' * 20}&& echo git commit"), ["true tests/", "git commit: exit"]),
        (run("(echo 3 failed; exit 1) | tail"), ['exit 0 "3 failed"']),
        (run("sleep 9", timeout_s=0.1), ["sleep 9: Timed out after 0.1 s"]),
        (run("sleep 60", background=True), ["in the background, as id=1"]),
    ],
)
async def test_a_folded_line_says_what_was_learned(chat, provider, project, step, wanted):
    (project / "spec").write_text("a line\n" * 100)
    work(provider, step)
    result = (await chat.ask()).last(ToolResult)

    await chat.command(f"/fold {chat.seq_of(result)}")
    await chat.ask()

    folded = text_of(provider.requests[-1]).partition("Folded calls")[2]
    assert [text for text in wanted if text not in folded] == []


async def test_pages_in_use_and_a_report_stay_and_a_covered_read_goes(in_window, provider, project):
    (project / "spec").write_text("".join(f"clause {n} of the spec\n" for n in range(1, 201)))
    pages = [call("read_file", path="spec", offset=at, limit=50) for at in (1, 51)]
    covered = call("read_file", path="spec", offset=10, limit=30)
    delegated = call("sub_agent", title="Survey", task="Look.")
    work(provider, covered, *pages, delegated, "The cart rounds twice.", *filler(24))

    seen = await (await in_window(200_000, model=NO_CACHE_DISCOUNT)).ask()

    sent = text_of(provider.requests[-1])
    assert seen.all(Fold)
    assert [sent.count(f"clause {n} of") for n in (1, 20, 100)] == [1, 1, 1]
    assert seen.all(ToolResult)[3].text == "The cart rounds twice."
    assert "The cart rounds twice." in sent
    assert "sub_agent Survey" not in sent


async def test_old_lines_and_prose_are_thinned_so_that_the_prompt_stops_growing(chat, provider):
    steps = [
        reply(f"Remark {n}. {words(60)}", call("ripgrep", pattern=f"x{n}")) for n in range(300)
    ]
    work(provider, *steps, call("recall", query="Remark 7."))

    seen = await chat.ask("Never push.")

    sizes = [request.tokens for request in provider.requests]
    assert max(sizes[200:]) < max(sizes[:200]) * 1.2
    assert "Never push." in text_of(provider.requests[-2])
    assert "Remark 7." not in text_of(provider.requests[-2])
    assert "Remark 250." in text_of(provider.requests[-2])
    assert "Remark 7." in seen.last(ToolResult).text
    assert len(chat.conversation.context.current.blocks) < 160
    await assert_rebuilds_the_same(chat)
    await chat.command("/compact")
    assert "Remark 7." in text_of(summary_requests(provider)[0])
    await assert_rebuilds_the_same(chat)


def marked_prefixes(request, mark):
    """The request's history up to each mark, as text without the marks or their wrapping."""
    found, so_far = [], ""
    for message in request.messages:
        content = message.get("content") or message.get("output") or ""
        for block in [{"text": content}] if isinstance(content, str) else content:
            so_far += json.dumps(block.get("text") or block.get("content") or "")
            found += [so_far] * (mark in block)
    return found, so_far


@pytest.mark.parametrize(
    ("model", "mark"),
    [
        ({"api_backend": "messages"}, "cache_control"),
        ({"model": "anthropic/claude"}, "cache_control"),
        ({"api_backend": "responses"}, "prompt_cache_breakpoint"),
    ],
)
async def test_a_fold_finds_the_last_folds_note_in_the_cache(in_window, provider, model, mark):
    work(provider, *filler(60))

    seen = await (await in_window(200_000, model=model)).ask()

    written, hits = set(), []
    for request in provider.requests:
        prefixes, whole = marked_prefixes(request, mark)
        assert request.raw.count(mark.encode()) <= 4
        if whole.count("Folded calls") > 1:
            hits.append(any("Folded calls" in each and each in written for each in prefixes))
        written.update(prefixes)
    assert len(seen.all(Fold)) > 1
    assert hits
    assert all(hits)


@pytest.mark.parametrize("name", ["gpt-5.2", "grok-4.7"])
async def test_a_model_that_caches_any_prefix_gets_no_breakpoint(in_window, provider, name):
    work(provider, *filler(30))
    chat = await in_window(200_000, model={"api_backend": "responses", "model": name})

    assert (await chat.ask()).all(Fold)
    assert b"breakpoint" not in provider.requests[-1].raw


async def test_the_summariser_reads_what_was_folded_but_not_what_was_left_out(chat, provider):
    failing = run("echo $((40 + 2))Error; seq 9000; echo Key$((5 * 5))Error; echo bye; exit 1")
    work(provider, failing, run("echo private$((3 + 4))"), *filler(25))
    results = (await chat.ask()).all(ToolResult)
    await chat.command(f"/exclude {chat.seq_of(results[1])}")
    await chat.ask()
    assert "Key25Error" not in text_of(provider.requests[-1])

    await chat.command("/compact")

    read = "".join(map(text_of, summary_requests(provider)))
    assert ("42Error" in read, "Key25Error" in read) == (True, True)
    assert ("\n4500\n" in read, "private" in read) == (False, False)


async def test_the_users_short_messages_outlast_summaries_that_omit_them(in_window, provider):
    work(provider)
    chat = await in_window(32_000)
    await chat.ask("Never push.")

    for _ in range(2):
        await talk(chat, 3, 600)
        await chat.command("/compact")
    await chat.ask()

    assert text_of(provider.requests[-1]).count("Never push.") == 1
    assert len(chat.seen.all(Compaction)) == 2


async def test_recall_ranks_partial_matches_and_searches_inside_one_result(chat, provider):
    work(provider, run("seq 3000; echo FAILED test_x$((1)) nargs=-1; seq 3000"), run("echo test"))
    seq = chat.seq_of((await chat.ask()).all(ToolResult)[0])
    work(provider, call("recall", query="nargs=-1 test_x1 failure"))
    ranked = (await chat.ask()).last(ToolResult).text
    work(provider, call("recall", id=seq, query="test_x1"))
    inside = (await chat.ask()).last(ToolResult).text

    assert ranked.splitlines()[1].startswith(f"{seq} ")
    assert inside.splitlines()[1].endswith(") FAILED test_x1 nargs=-1")
    assert len(inside.splitlines()) == 2


async def test_remember_reaches_this_conversation_and_the_next(chat, start, provider):
    work(provider)
    await chat.ask()

    await chat.command("/remember We indent\nwith tabs.")
    await chat.ask()
    await (await start()).ask()

    assert "We indent\nwith tabs." in text_of(provider.requests[-2])
    assert "- We indent with tabs." in text_of(provider.requests[-1])


async def test_facts_are_proposed_without_a_summary_and_wait_for_the_user(chat, start, provider):
    work(provider, call("remember", fact="Tests run with tox."))

    seen = await chat.ask("Fix it.\nRemember: the API is frozen.")
    await (await start()).ask()

    proposed = await chat.conversation.context.memory.proposed()
    assert proposed.splitlines() == ["- the API is frozen.", "- Tests run with tox."]
    assert {notice.kind for notice in seen.all(Notice)} == {"memory"}
    assert "tox" not in text_of(provider.requests[-1])


async def test_a_sub_agent_can_start_from_its_parents_prompt(chat, provider):
    delegated = call("sub_agent", title="Check", task="Check it.", with_context=True)
    provider.script(run("echo found"), delegated, "It holds.", "Done.")

    seen = await chat.ask("The request.")

    _, parents, childs, _ = provider.requests
    assert childs.body["tools"] == parents.body["tools"]
    assert childs.messages[: len(parents.messages)] == parents.messages
    assert childs.messages[-1]["content"].endswith("Check it.")
    assert seen.last(ToolResult).text == "It holds."
    assert (await chat.agent.usage_reports.report()).total.requests == 4


async def test_the_mark_for_a_background_summary_is_a_setting(in_window, provider):
    work(provider)
    chat = await in_window(32_000, speculation_percent=40, speculation_tolerance_percent=10)

    await talk(chat, 8, 2_000)
    await chat.ask()
    compaction = await chat.until_seen(Compaction)

    assert compaction.strategy == "speculative"
    assert max(request.tokens for request in turn_requests(provider)) < 32_000 * 0.7
