"""Each event reaches its hooks in the form that they were written for, and their answers count."""

import asyncio
from pathlib import Path

import pytest

from tests.agent.hooks.support import (
    RECORD,
    answering,
    deciding,
    declare,
    hook,
    notices,
    recorded,
    results,
    script,
)
from tests.agent.scripts import talk, work
from tests.fakes.provider import call, calls
from tests.harness import text_of, until
from tests.mcp.servers import add_servers, unruly
from ullage.agent.hooks.conversation_hooks import MAX_TOKENS, MOST_STOP_REFUSALS
from ullage.domain.errors import UllageError
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import UserMessage

PATCH = (
    "*** Begin Patch\n*** Add File: new.txt\n+new\n"
    "*** Update File: a.txt\n@@\n-one\n+two\n*** End Patch"
)


def run(command):
    return call("terminal", command=command)


async def test_a_conversation_fires_its_events_in_order(chat, provider, project):
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop"
    declare(**{event: hook(RECORD) for event in [*events.split(), "SessionEnd"]})
    provider.script(run("echo hi"), run("exit 3"), "Done.", "Again.")

    await chat.ask("First.")
    await chat.ask("Second.")
    await chat.conversation.close()

    start, prompt, before, after, _, failure, stop, *rest = seen = recorded(project)
    assert [each["hook_event_name"] for each in rest] == ["UserPromptSubmit", "Stop", "SessionEnd"]
    assert {(e["session_id"], e["cwd"]) for e in seen} == {(chat.conversation.id, str(project))}
    assert (start["source"], prompt["prompt"]) == ("startup", "First.")
    assert (before["tool_name"], before["tool_input"]) == ("Bash", {"command": "echo hi"})
    assert after["tool_response"]["stdout"].startswith("hi\n")
    assert (failure["hook_event_name"], failure["error"]) == ("PostToolUseFailure", "[exit 3]")
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")


async def test_claudes_hooks_see_each_file_of_a_patch_and_all_of_an_edit(chat, provider, project):
    (project / "a.txt").write_text("one\n")
    declare(PreToolUse=hook(RECORD, "Edit|Write"))
    edits = [{"old_text": "two", "new_text": "3"}, {"old_text": "3", "new_text": "4"}]
    steps = call("apply_patch", patch=PATCH), call("edit_file", path="a.txt", edits=edits)
    provider.script(*steps, call("read_file", path="a.txt"), "Done.")

    await chat.ask()

    *patched, edited = recorded(project)
    old = {"file_path": str(project / "a.txt"), "old_string": "one\n", "new_string": "two\n"}
    assert {each["tool_name"]: each["tool_input"] for each in patched} == {
        "Write": {"file_path": str(project / "new.txt"), "content": "new\n"},
        "Edit": old,
    }
    assert (edited["tool_name"], edited["tool_input"]["new_string"]) == ("Edit", "3\n4")


async def test_codexs_hooks_see_an_edit_as_a_patch(chat, provider, project):
    config = f'[[hooks.PreToolUse]]\nmatcher = "^apply_patch$"\nhooks = [{{command = "{RECORD}"}}]'
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(f"\ufeff{config}\n[hooks.state.x]\nhash = 1")
    provider.script(call("write_file", path="b.txt", content="b\n"), "Done.")

    seen = await chat.ask()

    [event] = recorded(project)
    assert event["tool_name"] == "apply_patch"
    assert (
        event["tool_input"]["command"] == "*** Begin Patch\n*** Add File: b.txt\n+b\n*** End Patch"
    )
    assert notices(seen) == []


async def test_groks_hooks_get_its_names_and_may_refuse_in_its_way(chat, provider, project):
    refusal = answering(decision="deny", reason="Not in")
    script(Path.home() / ".grok/hooks/bin/guard.sh", f"{RECORD}; {refusal}")
    declare(name=".grok/hooks/a.json", PreToolUse=hook("bin/guard.sh", "Bash"))
    provider.script(run("touch ran"), "Done.")

    seen = await chat.ask()

    [event] = recorded(project)
    assert (event["hookEventName"], event["toolName"]) == ("pre_tool_use", "run_terminal_command")
    assert event["toolInput"] == {"command": "touch ran"}
    assert results(seen)[0].endswith("says: Not in")
    assert not (project / "ran").exists()


async def test_our_own_files_are_read_and_one_hook_in_several_runs_once(
    chat, provider, project, home
):
    with home.config_file.open("a") as config:
        config.write(f'\n[[hooks.UserPromptSubmit]]\nhooks = [{{command = "{RECORD}"}}]\n')
    declare(home.config_dir, "hooks.json", Stop=hook(RECORD))
    declare(Stop=hook(RECORD))
    provider.script("Done.")

    await chat.ask()

    assert [each["hook_event_name"] for each in recorded(project)] == ["UserPromptSubmit", "Stop"]
    assert chat.agent.config_notices == ()


@pytest.mark.parametrize(
    "guard",
    ["echo Too risky >&2; exit 2", deciding("deny", permissionDecisionReason="Too risky")],
)
async def test_a_refusal_stops_the_call_under_any_of_its_names(chat, provider, project, guard):
    declare(PreToolUse=hook(guard, "Bash", **{"if": "Bash(touch:*)"}))
    typed = call("read_terminal", id=1, input="touch ran\n")
    provider.script(calls(call("shell", cmd="true && touch ran"), typed, run("echo fine")), "Done.")

    refused, not_typed, allowed = results(await chat.ask())

    assert refused.endswith("says: Too risky")
    assert not_typed.endswith("says: Too risky")
    assert allowed.startswith("fine")
    assert not (project / "ran").exists()


async def test_an_mcp_tool_is_matched_by_its_own_name_when_it_is_used_on_demand(
    chat, provider, project, home
):
    add_servers(home, mine=unruly())
    declare(PreToolUse=hook(f"{RECORD}; exit 2", "mcp__mine__.*"))
    provider.script(call("use_tool", name="echo", arguments={"text": "hi"}), "Done.")

    assert results(await chat.ask())[0].startswith("Refused.")

    [event] = recorded(project)
    assert (event["tool_name"], event["tool_input"]) == ("mcp__mine__echo", {"text": "hi"})


async def test_a_hook_rewrites_a_call_unless_that_cant_be_done_exactly(chat, provider, project):
    rewrites = {"Bash": {"command": "echo other"}, "Write": {"file_path": "moved.txt"}}
    declare(PreToolUse=[hook(deciding("allow", updatedInput=v), k) for k, v in rewrites.items()])
    write = call("write_file", path="a.txt", content="one\n")
    provider.script(calls(run("echo mine"), write, call("apply_patch", patch=PATCH)), "Done.")

    command, _, patch = results(await chat.ask())

    assert command.startswith("other")
    assert "I changed your call" in text_of(provider.requests[-1])
    assert "can't be rewritten" in patch
    assert [path.name for path in project.iterdir()] == ["moved.txt"]


async def test_a_hook_can_have_the_user_asked_even_under_full_access(chat, provider, project):
    declare(
        PreToolUse=hook(deciding("ask", permissionDecisionReason="It is Friday.")),
        Notification=hook(RECORD, "permission_prompt"),
    )
    chat.answers = [Answer(Verdict.NO)]
    provider.script(run("touch ran"), "Done.")

    seen = await chat.ask()
    await until(lambda: recorded(project))

    request = seen.last(ApprovalRequest)
    assert (request.subject, request.reason[-13:]) == ("touch ran", "It is Friday.")
    assert not (project / "ran").exists()


async def test_what_hooks_add_is_masked_capped_and_listed(chat, provider, project):
    (project / ".env").write_text("API_TOKEN=zq81Lw0pXv7Tn3Kd9\n")
    declare(
        SessionStart=hook("cat .env", "startup"),
        UserPromptSubmit=hook(answering(systemMessage="For you.")),
        PostToolUse=hook("seq 90000 >&2; exit 2"),
    )
    provider.script(call("ripgrep"), "Done.")

    seen = await chat.ask("/init")

    first, second = provider.requests
    assert "API_TOKEN" in text_of(first)
    assert "zq81Lw0pXv7Tn3Kd9" not in text_of(first)
    assert "The user's /init means this" in text_of(first)
    assert "For you." in notices(seen)[0]
    assert "The middle is cut" in text_of(second)
    items = chat.conversation.context.inspector.largest_items()
    [added] = (item for item in items if "PostToolUse hook" in item.label)
    assert 0 < added.tokens <= MAX_TOKENS


async def test_a_refused_message_is_neither_stored_nor_sent(chat, provider):
    declare(
        SessionStart=hook("echo Opening words"),
        UserPromptSubmit=hook("if grep -q password; then echo No passwords >&2; exit 2; fi"),
    )
    provider.script("Done.")

    with pytest.raises(UllageError, match="No passwords"):
        await chat.ask("My password is this.")
    await chat.ask("Hello.")

    assert [message.text for message in chat.seen.all(UserMessage)] == ["Hello."]
    assert text_of(provider.requests[0]).count("says:\nOpening words") == 1


async def test_a_stop_hook_sends_the_model_back_but_not_for_ever(chat, provider, project):
    declare(Stop=hook(f"{RECORD}; {answering(decision='block', reason='Tests fail.')}"))
    work(provider)

    seen = await chat.ask()

    assert seen.outcome == "completed"
    assert len(provider.requests) == MOST_STOP_REFUSALS + 1
    assert "Tests fail." in str(provider.requests[1].messages[-1])
    assert [each["stop_hook_active"] for each in recorded(project)][:2] == [False, True]
    assert "without its consent" in notices(seen)[-1]


async def test_a_stop_hook_can_read_the_transcript(chat, provider, project):
    declare(Stop=hook("""cat "$(sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/')" > seen.jsonl"""))
    provider.script("All done.")

    await chat.ask()

    assert recorded(project)[-1]["message"]["content"] == [{"type": "text", "text": "All done."}]


async def test_a_hook_ends_the_turn(chat, provider, project):
    declare(PostToolUse=hook(answering(**{"continue": False, "stopReason": "Enough."})))
    provider.script(calls(run("true"), run("touch ran")), "Next.")

    seen = await chat.ask()

    assert (seen.outcome, len(provider.requests)) == ("completed", 1)
    assert notices(seen)[0].endswith("ended the turn. Enough.")
    assert not (project / "ran").exists()
    assert (await chat.ask()).outcome == "completed"
    assert len(provider.requests) == 2


async def test_stop_hooks_wait_for_the_check_and_no_hook_passes_it(chat, provider, project):
    declare(Stop=hook(RECORD), PostToolUse=hook(answering(**{"continue": False}), "Glob"))
    await chat.conversation.set_stop_conditions(check="test -e made")
    provider.script("Too soon.", run("touch made"), "Done.", call("ripgrep"))

    assert (await chat.ask()).outcome == "completed"
    assert (await chat.ask()).outcome == "failed"

    assert [each["last_assistant_message"] for each in recorded(project)] == ["Done."]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (hook("sleep 600", timeout=0.1), "timed out after 0.1 s"),
        (hook("yes"), "printed over"),
        (hook("echo Oops >&2; exit 1"), "exited with 1: Oops"),
        (hook("""echo '{"decision": '"""), "not valid JSON"),
        (hook("python3 missing.py"), "can't open file"),
    ],
)
async def test_a_hook_that_fails_costs_one_notice_and_holds_nothing(chat, provider, broken, cause):
    declare(PreToolUse=broken)
    provider.script(calls(run("echo 1"), run("echo 2")), "Done.")

    seen = await chat.ask()

    assert results(seen) == ["1\n[exit 0]", "2\n[exit 0]"]
    [notice] = notices(seen)
    assert cause in notice
    assert cause in await chat.command("/hooks")


async def test_stop_ends_a_hook_and_keeps_the_result_that_it_came_after(chat, provider, project):
    declare(PostToolUse=hook("touch began; sleep 600"))
    provider.script(run("echo kept"))
    await chat.conversation.submit("Go.")
    await until((project / "began").exists)

    await chat.stop()

    assert (chat.seen.outcome, results(chat.seen)) == ("cancelled", ["kept\n[exit 0]"])


async def test_a_turn_waits_neither_for_an_async_hook_nor_for_what_one_leaves_running(
    chat, provider, project
):
    waiting = "until [ -e go ]; do sleep 0.02; done; touch {}"
    late, left = hook(waiting.format("a"), **{"async": True}), hook(f"({waiting.format('b')}) &")
    declare(Stop=[late, left])
    provider.script("Done.")

    async with asyncio.timeout(30):
        await chat.ask()
    (project / "go").touch()

    await until(lambda: (project / "a").exists() and (project / "b").exists())


async def test_a_sub_agent_has_events_of_its_own(chat, provider, project):
    events = ["UserPromptSubmit", "SubagentStart", "PreToolUse", "SubagentStop", "Stop"]
    declare(**{event: hook(RECORD) for event in events})
    provider.script(
        call("sub_agent", task="Look."), call("ripgrep", glob="*.py"), "Found.", "Done."
    )

    await chat.ask()

    seen = [(e["hook_event_name"], e.get("tool_name"), "agent_id" in e) for e in recorded(project)]
    assert seen == [
        ("UserPromptSubmit", None, False),
        ("PreToolUse", "Agent", False),
        ("SubagentStart", None, True),
        ("PreToolUse", "Glob", True),
        ("SubagentStop", None, True),
        ("Stop", None, False),
    ]


async def test_compaction_fires_its_events_in_a_conversation_that_was_just_reopened(
    chat, start, provider, project
):
    work(provider)
    await talk(chat, turns=3, tokens=400)
    declare(
        PreCompact=hook(RECORD, "manual"),
        PostCompact=hook(RECORD, "auto|manual"),
        SessionStart=hook("echo Remember the rules", "compact"),
    )
    reopened = await start(chat.conversation.id, mode=chat.conversation.mode)

    await reopened.command("/compact the API")
    await reopened.ask()

    before, after = recorded(project)
    assert before["custom_instructions"] == "the API"
    assert after["compact_summary"].startswith("So far")
    assert "says:\nRemember the rules" in text_of(provider.requests[-1])


async def test_what_a_hook_changes_is_undone_with_the_turn(chat, provider, project):
    (project / "a.txt").write_text("one\n")
    declare(PostToolUse=hook("echo formatted >> a.txt", "Edit"))
    provider.script(call("edit_file", path="a.txt", old_text="one", new_text="two"), "Done.")
    await chat.ask()
    assert (project / "a.txt").read_text() == "two\nformatted\n"

    await chat.command("/undo")

    assert (project / "a.txt").read_text() == "one\n"
