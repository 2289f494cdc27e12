"""Other agents' rules, commands and sub-agents work from the files that were written for them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call
from tests.harness import text_of
from ullage.agent.api import list_commands
from ullage.agent.named_agents import find_model
from ullage.agent.slash.command_files import filled_in
from ullage.domain.events import Notice
from ullage.domain.messages import ToolResult
from ullage.models.specs import ModelSpec
from ullage.settings.config_file import edit_config
from ullage.settings.schema import ModelTable


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def notices(seen):
    return [notice.message for notice in seen.all(Notice)]


def tools_of(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}


async def test_secrets_in_the_users_own_files_are_masked(chat, provider, monkeypatch):
    token, password = "ghp_" + "aB3dE6gH9" * 4, "Tr0ub4dor-and-3-more"
    monkeypatch.setenv("DEPLOY_PASSWORD", password)
    rules = f"Push with {token}, or with ghp_{'x' * 36}. See @deploy.md"
    write(Path.home(), {".claude/CLAUDE.md": rules, ".claude/deploy.md": f"Type {password} there."})
    provider.script("Done.")

    await chat.ask()

    sent = text_of(provider.requests[0])
    assert f"Push with ~masked~, or with ghp_{'x' * 36}." in sent
    assert "Type ~masked~ there." in sent


async def test_claudes_rules_join_the_projects_and_no_text_comes_twice(chat, provider, project):
    write(Path.home(), {".claude/CLAUDE.md": "Rule 1.", ".claude/rules/own.md": "Rule 2."})
    write(
        project,
        {
            "AGENTS.md": "Rule 3.",
            "CLAUDE.md": "@AGENTS.md",
            ".Claude/claude.md": "Rule 4.",
            ".Claude/rules/copy.md": "Rule 3.\n",
            ".Claude/rules/deep/er.md": "\ufeff---\r\ndescription: Unsent\r\n---\r\nRule 5.",
            "CLAUDE.local.md": "Rule 6.",
        },
    )
    (project / ".Claude/rules/loop").symlink_to(".")
    provider.script("Done.")

    seen = await chat.ask()

    sent = text_of(provider.requests[0])
    assert [line for line in sent.splitlines() if line.startswith("Rule ")] == [
        f"Rule {number}." for number in range(1, 7)
    ]
    assert "Unsent" not in sent
    assert notices(seen) == []


@pytest.mark.parametrize(
    ("paths", "applies"),
    [
        ('\n  - "src/**/*.{ts,tsx}"', True),
        ("\n  - **/*.tsx", True),
        (" lib/*.py, src/**/*.{js,tsx}", True),
        (" [src/ui]", True),
        (" ./src/**", True),
        (" src/*.tsx", False),
        ('\n  - src/**\n  - "!**/ui/**"', False),
    ],
)
async def test_filtered_rules_come_once_a_matching_file_is_read(
    chat, provider, project, paths, applies
):
    rules = f"---\npaths:{paths}\n---\nUse signals."
    write(project, {".claude/rules/ui.md": rules, "src/ui/a.tsx": "", "notes.txt": ""})
    reads = [
        call("read_file", path=path) for path in ("notes.txt", "src/ui/a.tsx", "./src/ui/a.tsx")
    ]
    provider.script(*reads, "Done.")

    await chat.ask()

    counts = [text_of(request).count("Use signals.") for request in provider.requests]
    assert counts == [0, 0, applies, applies]


async def test_filtered_rules_are_withdrawn_with_their_file(chat, provider, project):
    write(project, {".claude/rules/py.md": "---\npaths: '*.py'\n---\nUse tabs.", "a.py": ""})
    provider.script(call("read_file", path="a.py"), "Done.", "Done.")
    await chat.ask()

    (project / ".claude/rules/py.md").unlink()
    await chat.ask()

    assert ".claude/rules/py.md had for some files no longer" in text_of(provider.requests[-1])


async def test_a_file_that_is_not_used_gets_one_notice(chat, provider, project):
    files = {
        "CLAUDE.md": "Other rules.",
        ".claude/rules/wide.md": f"---\npaths: '{'{a,b}' * 9}'\n---\nText.",
        ".claude/commands/empty.md": "---\ndescription: Nothing\n---\n",
        ".claude/agents/vague.md": "Help out.",
        ".codex/agents/broken.toml": "name = ",
    }
    write(project, {"AGENTS.md": "Rules.", **files})
    provider.script("Done.", "Done.")

    first, second = notices(await chat.ask()), notices(await chat.ask())

    assert [sum(name in each and "not used" in each for each in first) for name in files] == [1] * 5
    assert (len(first), second) == (5, [])


async def test_a_command_is_listed_and_its_prompt_goes_with_the_message(chat, provider, project):
    fix = "---\ndescription: Fix one\nargument-hint: [id] [how]\n---\nFix $0, $1. All: $ARGUMENTS"
    write(project, {".claude/commands/git/Fix.md": fix})
    write(Path.home(), {".claude/commands/tidy.md": "# Tidy up\nStatus: !`touch ran`"})
    provider.script("Done.", "Done.")

    listed = await list_commands(chat.conversation)
    await chat.ask('/git:fix 12 "with care"')
    await chat.ask("/tidy")

    assert listed["/git:fix"] == ("[id] [how]", "Fix one")
    assert listed["/tidy"] == ("", "Tidy up")
    sent = text_of(provider.requests[-1])
    assert 'Fix 12, with care. All: 12 "with care"' in sent
    assert "Run those first" in sent
    assert not (project / "ran").exists()


async def test_a_command_replaces_review_and_gives_way_to_commit(chat, provider, project):
    write(project, {".claude/commands/review.md": "Ours.", ".claude/commands/commit.md": "Save."})
    write(Path.home(), {".claude/commands/review.md": "Ours."})
    provider.script("Done.", "Done.")

    seen = await chat.ask("/review")
    await chat.ask("/project:commit")

    assert "Ours." in text_of(provider.requests[0])
    assert "means this" not in text_of(provider.requests[0])
    assert "Save." in text_of(provider.requests[1])
    assert notices(seen) == [
        "/commit is taken, so the command .claude/commands/commit.md is /project:commit."
    ]


@given(st.lists(st.sampled_from([*'$01[] "\\a', "$ARGUMENTS"]), max_size=20).map("".join))
def test_arguments_are_never_filled_in_themselves(arguments):
    assert filled_in("<$ARGUMENTS> costs $99", arguments) == f"<{arguments}> costs $99"


async def test_a_named_agent_has_its_own_prompt_model_and_tools(chat, provider, project, home):
    table = {"model": "claude-haiku-9", "base_url": chat.agent.catalog.specs()["fake"].place}
    edit_config(home.config_file, {("model", "small"): table | {"context_window": 200_000}})
    agent = (
        "---\nname: checker\ndescription: Use when: it needs a check\n"
        "tools: Read, Grep, Glob\nmodel: haiku\n---\nYou check things."
    )
    write(project, {".claude/agents/any.md": agent})
    provider.script(
        call("Task", subagent_type="Checker", prompt="Look.", description="A look"),
        call("terminal", command="touch ran"),
        "Report.",
        "Done.",
    )

    seen = await chat.ask()

    parents, childs, after_refusal, _ = provider.requests
    assert "checker: Use when: it needs a check" in str(tools_of(parents)["sub_agent"])
    assert "You check things." not in text_of(parents)
    assert "You check things." in str(childs.messages[0])
    assert childs.body["model"] == "claude-haiku-9"
    assert set(tools_of(childs)) == {"read_file", "ripgrep", "recall"}
    assert "Unknown tool" in text_of(after_refusal)
    assert not (project / "ran").exists()
    assert seen.last(ToolResult).text == "Report."


async def test_codexs_read_only_agent_changes_nothing_and_keeps_our_model(chat, provider, project):
    agent = (
        'name = "auditor"\ndescription = "Audits"\nmodel = "gpt-99"\nsandbox_mode = "read-only"\n'
        'model_reasoning_effort = "absurd"\ndeveloper_instructions = """\nAudit it.\n"""'
    )
    write(Path.home(), {".codex/agents/auditor.toml": agent})
    patch = "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch"
    provider.script(
        call("sub_agent", agent="nobody", task="Look."),
        call("sub_agent", agent="auditor", task="Look."),
        call("apply_patch", patch=patch),
        "Report.",
        "Done.",
    )

    seen = await chat.ask()

    childs = provider.requests[2]
    assert "Audit it." in text_of(childs)
    assert childs.body["model"] == provider.requests[0].body["model"]
    assert {"terminal", "edit_file", "write_file"}.isdisjoint(tools_of(childs))
    assert not (project / "made").exists()
    assert "Use one of auditor" in seen.all(ToolResult)[0].text
    assert "No model here is called gpt-99" in notices(seen)[0]


def test_an_agents_file_cant_choose_a_provider_that_the_user_has_not_set_up():
    models = {
        name: ModelSpec(name, ModelTable(base_url=f"https://{host}.invalid"))
        for name, host in {"local": "a", "claude-opus-9": "b", "mine": "c"}.items()
    }

    found = [find_model(n, models, ["mine"], "local") for n in ("opus", "claude-opus-9", "mine")]

    assert found == [None, None, "mine"]


async def test_a_command_tells_of_its_ignored_fields_when_it_is_sent(chat, provider, project):
    fields = "\ufeff---\r\nmodel: haiku\r\nallowed-tools: Bash(git:*)\r\n---\r\nFix it."
    plain = "---\nmodel: inherit\n---\nTidy up."
    write(project, {".claude/commands/fix.md": fields, ".claude/commands/tidy.md": plain})
    provider.script("Done.", "Done.")

    assert notices(await chat.ask("/tidy")) == []
    [notice] = notices(await chat.ask("/fix"))

    assert notice.startswith("Ullage ignores model and allowed-tools in .claude/commands/fix.md.")
