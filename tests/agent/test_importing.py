"""Importing the conversations of Claude Code and Codex."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.agent.scripts import SUMMARY, words
from tests.fakes.agent_logs import CLAUDE_REQUEST_COST, CLAUDE_USAGE, START_S, ClaudeLog, CodexLog
from tests.fakes.provider import reply
from tests.harness import is_summary, text_of
from ullage.agent.api import IMPORT_SOURCES, Agent
from ullage.agent.importing import foreign
from ullage.agent.importing.costs import CostComparer
from ullage.agent.importing.entries import entries_of
from ullage.agent.state import LogPosition
from ullage.domain.modes import Mode
from ullage.settings.schema import Config
from ullage.store.database import Database, lease
from ullage.store.rows import to_row

CODEX_REQUEST_COST = (2_000 * 1.25 + 8_000 * 0.125 + 100 * 10) / 1e6


@pytest.fixture
async def agent(provider, home):
    provider.configure(home, context_window=32_000)
    agent = await Agent.start()
    yield agent
    await agent.close()


async def events_of(agent, imported):
    pieces = [piece async for piece in agent.library.export(imported.id, "json")]
    return json.loads("".join(pieces))["events"]


async def texts_of(agent, imported):
    return [event["text"] for event in await events_of(agent, imported) if "text" in event]


async def import_one(agent):
    [imported] = (await agent.importer.run()).conversations
    return imported


def claude_work(project):
    log = ClaudeLog(project).user("Rename the walrus.")
    log.reply(
        "I will look.", ("a", "Read", {"file_path": "a.py"}), ("b", "Bash", {"command": "ls x"})
    )
    log.result("b", "Exit code 2\nNo x", is_error=True).result(
        "a", [{"type": "text", "text": "1 y"}]
    )
    return log.reply("Renamed.")


async def test_claude_code_is_searched_and_continued_and_is_no_spend(
    agent, project, provider, start, home
):
    log = claude_work(project)
    log.user("<local-command-caveat>Ignore</local-command-caveat>", isMeta=True)
    log.user("<command-name>/model</command-name>").user("<local-command-stdout>Set")
    written = log.path.read_bytes()

    imported = await import_one(agent)

    assert (imported.spend.requests, imported.spend.input) == (2, 26_000)
    assert imported.spend.cost == pytest.approx(2 * CLAUDE_REQUEST_COST)
    [hit] = await agent.library.search("renamed")
    assert (hit.row.title, hit.row.workspace) == ("Rename the walrus", str(project))
    assert START_S < hit.row.updated_at_s < START_S + 60
    results = [e for e in await events_of(agent, imported) if e["type"] == "tool_result"]
    assert [(e["name"], e["exit_code"]) for e in results] == [("read_file", None), ("terminal", 2)]
    database = Database(home.database)
    assert await database.select("SELECT * FROM spend") == []
    await database.close()
    assert (provider.requests, log.path.read_bytes()) == ([], written)

    provider.script(reply("Gladly."))
    assert (await (await start(imported.id)).ask()).outcome == "completed"
    sent = text_of(provider.requests[-1])
    assert all(text in sent for text in ("Rename the walrus.", "No x", "1 y", "Renamed."))
    assert "/model" not in sent


@pytest.mark.parametrize("has_record", [True, False])
async def test_codex_is_read_and_each_request_counts_once(agent, project, has_record):
    log = CodexLog(project).user("Add a file.").reply("On it.")
    log.item("custom_tool_call", call_id="a", name="apply_patch", input="*** Begin Patch")
    log.used(has_record=has_record).item(
        "custom_tool_call_output", call_id="a", output="Exit code: 1"
    )
    log.reply("It failed.").used(has_record=has_record)
    log.user("Never mind.").line("event_msg", type="thread_rolled_back", num_turns=1)

    imported = await import_one(agent)

    assert await texts_of(agent, imported) == [
        "Add a file.",
        "On it.",
        "Exit code: 1",
        "It failed.",
    ]
    assert imported.spend.cost == pytest.approx(2 * CODEX_REQUEST_COST)


async def test_a_fork_has_its_parents_messages_and_not_its_cost(agent, project):
    parent = CodexLog(project, "a").user("First.").reply("One.").used()
    base = {"thread_id": "a", "end_ordinal_exclusive": parent.count}
    parent.user("Later.")
    CodexLog(project, "b", forked_from_id="a", history_base=base).user("Forked.").reply(
        "Two."
    ).used()
    original = claude_work(project)
    fork = ClaudeLog(project, "two")
    fork.path.write_bytes(original.path.read_bytes())
    fork.user("Forked.").reply("Two.").write(
        type="cost-state", totalCostUSD=3 * CLAUDE_REQUEST_COST
    )

    report = await agent.importer.run()

    assert await texts_of(agent, report.conversations[-1]) == ["First.", "One.", "Forked.", "Two."]
    assert report.spend.cost == pytest.approx(3 * CLAUDE_REQUEST_COST + 2 * CODEX_REQUEST_COST)


async def test_sub_agents_and_an_hours_cache_and_unlogged_requests_are_paid_for(agent, project):
    hour = CLAUDE_USAGE | {"cache_creation": {"ephemeral_1h_input_tokens": 2_000}}
    log = ClaudeLog(project).user("Go.").reply("Done.", usage=hour)
    ClaudeLog(project, "one/subagents/agent-x").user("Task.").reply("Report.", isSidechain=True)
    before = await import_one(agent)
    log.write(type="cost-state", totalCostUSD=1)
    after = await import_one(agent)

    assert before.spend.cost == pytest.approx(2 * CLAUDE_REQUEST_COST + 2_000 * 2.25 / 1e6)
    assert after.spend.cost == pytest.approx(1)
    assert after.estimate.cost - before.estimate.cost == pytest.approx(1 - before.spend.cost)
    assert await texts_of(agent, after) == ["Go.", "Done."]


async def test_an_unknown_price_is_not_zero(agent, project):
    ClaudeLog(project, model="home-made").user("Go.").reply("Done.")

    fields = (await agent.importer.run()).fields()

    assert (fields["cost"], fields["estimated_cost_here"], fields["input_tokens"]) == (
        None,
        None,
        13_000,
    )


async def test_a_log_that_grows_is_added_to_until_it_is_continued_here(
    agent, project, provider, start
):
    log = ClaudeLog(project).user("One.").reply("Wait.", ("a", "Bash", {"command": "make"}))
    first = await import_one(agent)
    assert (first.status, await texts_of(agent, first)) == ("new", ["One."])
    assert (await import_one(agent)).status == "unchanged"

    log.result("a", "Made").reply("Done.").user("Two.").reply("Again.")
    assert (await import_one(agent)).status == "updated"
    assert await texts_of(agent, first) == ["One.", "Wait.", "Made", "Done.", "Two.", "Again."]

    provider.script(reply("Here."))
    await (await start(first.id)).ask("Three.")
    assert (await import_one(agent)).status == "unchanged"
    log.user("Four.")
    assert (await import_one(agent)).status == "diverged"
    assert (await texts_of(agent, first))[-1] == "Here."
    assert len(await agent.library.everything()) == 1


async def test_a_rewind_there_is_followed(agent, project, provider, start):
    log = ClaudeLog(project).user("One.").reply("First.")
    branch = log.uuid
    log.user("Walrus.").reply("Second.")
    await import_one(agent)
    log.user("Narwhal.", parentUuid=branch).reply("Third.")

    imported = await import_one(agent)

    assert await texts_of(agent, imported) == ["One.", "First.", "Narwhal.", "Third."]
    assert (imported.spend.requests, await agent.library.search("walrus")) == (3, [])
    assert (await import_one(agent)).status == "unchanged"
    provider.script(reply("Here."))
    assert (await (await start(imported.id)).ask()).outcome == "completed"
    assert text_of(provider.requests[-1]).count("First.") == 1


async def test_one_that_is_in_use_waits_for_the_next_import(agent, project, home):
    log = claude_work(project)
    imported = await import_one(agent)
    log.user("More.")
    database = Database(home.database)
    async with lease(database, imported.id):
        assert (await import_one(agent)).status == "busy"
    await database.close()

    assert (await import_one(agent)).status == "updated"


async def test_it_goes_on_from_the_other_agents_summary(agent, project, provider, start):
    claude_work(project).user("So far, a tusk.", isCompactSummary=True)
    imported = await import_one(agent)
    provider.script(reply("Gladly."))

    assert (await (await start(imported.id)).ask()).outcome == "completed"

    sent = text_of(provider.requests[-1])
    assert ("a tusk" in sent, "walrus" in sent) == (True, False)
    assert "error" not in [event["type"] for event in await events_of(agent, imported)]
    assert len(await agent.library.search("renamed")) == 1


async def test_one_far_longer_than_the_window_can_be_continued(agent, project, provider, start):
    log = ClaudeLog(project)
    for turn in range(20):
        log.user(f"Turn {turn}").reply(words(2_000), ("a", "Bash", {"command": "make"}))
        log.result("a", words(2_000)).reply("Done.")
    log.user(words(30_000)).reply("Last.", ("a", "Bash", {"command": "make"})).result(
        "a", words(40_000)
    )
    imported = await import_one(agent)
    provider.window = 32_000
    provider.respond_with(lambda request: SUMMARY if is_summary(request) else reply("Gladly."))

    assert (await (await start(imported.id)).ask()).outcome == "completed"

    assert max(request.tokens for request in provider.requests) < 32_000


async def test_the_estimate_shows_what_folding_saves_and_what_pauses_cost(agent, project):
    for name, gap_s in (("brisk", 0), ("slow", 600)):
        log = ClaudeLog(project, name).user("Build it.")
        for step in range(80):
            usage = {"cache_read_input_tokens": 2_000 * step, "cache_creation_input_tokens": 2_000}
            log.at_s += gap_s
            log.reply("", ("a", "Bash", {"command": f"make {step}"}), usage=usage)
            log.result("a", words(1_000))

    brisk, slow = (await agent.importer.run(dry_run=True)).conversations

    # The last ten results are never folded, so they at least are paid for in each request.
    assert 70 * 10 * 1_500 < brisk.estimate.input < brisk.spend.input / 2
    assert brisk.estimate.cost < brisk.spend.cost
    assert slow.estimate.cached_input == 0
    assert slow.estimate.cost > 2 * brisk.estimate.cost
    assert await agent.library.everything() == []


async def test_the_estimate_folds_a_read_that_a_later_one_covers(agent, project):
    for name, part in (("parts", {"limit": 9}), ("whole", {})):
        log = ClaudeLog(project, name).user("Watch it.")
        for _ in range(60):
            log.reply("", ("a", "Read", {"file_path": "a.py", **part})).result("a", words(600))

    parts, whole = (await agent.importer.run(dry_run=True)).conversations

    assert whole.estimate.input < parts.estimate.input / 2


async def test_lines_that_make_no_sense_are_skipped(agent, project, monkeypatch):
    monkeypatch.setattr(foreign, "MAX_LINE_BYTES", 20_000)
    log = ClaudeLog(project).user("木桶 \ud83d").user("long" * 20_000).reply("Fine.")
    log.write(type="from-the-future").write(type="user", message=7)
    lines = log.path.read_bytes().replace(b"\n", b"\r\n")
    log.path.write_bytes(b"\xef\xbb\xbf" + lines + b"\xff\n[]\n" + b"[" * 9_000 + b'\n{"type": "us')
    ClaudeLog("nowhere", "relative").user("Lost.")
    ClaudeLog(project, "empty").path.touch()

    report = await agent.importer.run()

    [imported], [warning] = report.conversations, report.warnings
    assert await texts_of(agent, imported) == ["木桶 \ufffd", "Fine."]
    assert "relative.jsonl was left out" in warning


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(data=st.data())
def test_a_value_of_the_wrong_kind_anywhere_is_survived(project, data):
    source = data.draw(st.sampled_from(IMPORT_SOURCES))
    if source.id == "claude":
        log = claude_work(project).user("Summary", isCompactSummary=True)
    else:
        log = CodexLog(project).user("Go.").item("function_call", call_id="a", name="shell").used()
        log.item("function_call_output", call_id="a", output="ok").line("compacted", message="So")
    lines = [json.loads(line) for line in log.path.read_text().splitlines()]
    odd = st.sampled_from([None, True, -1, 10**400, 1.5, "", "\ud800", [], [[]], {}, {"type": []}])
    for _ in range(3):
        places = list(_places(lines))
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        holder[key] = json.loads(json.dumps(data.draw(odd)))
    log.path.write_text("\n".join(map(json.dumps, lines)))

    conversation = source.read_log(log.path, {})
    log.path.unlink()

    there, here = CostComparer(source.api_url, Config()).compare(conversation)
    assert there.cost >= 0 <= here.cost
    if conversation.items:
        rows = [to_row(e) for e in entries_of(conversation.items, LogPosition(), Mode.ASK)]
        assert (rows[0][3], rows[-1][3]) == ("turn_start", "turn_end")


async def test_a_secret_that_the_other_agent_saw_is_masked(agent, project):
    (project / ".env").write_text("DB_PASSWORD=Zq81xw7Lm2Rt95vB\n")
    log = ClaudeLog(project).user("Look.")
    log.reply("", ("a", "Bash", {"command": "cat .env"}), ("b", "Bash", {"command": "ls"}))
    log.result("a", "DB_PASSWORD=Zq81xw7Lm2Rt95vB").result("b", "a.py").reply("Seen.")

    texts = await texts_of(agent, await import_one(agent))

    assert {"DB_PASSWORD=~masked~", "a.py"} <= set(texts)
