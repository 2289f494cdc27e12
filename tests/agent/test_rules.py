"""Rules from Ullage's home, from the repository's top down, and from folders that are worked in."""

import re
from pathlib import Path

import pytest

from tests.agent.scripts import SUMMARY, words, work
from tests.fakes.provider import call, calls
from tests.harness import Chat, text_of
from ullage.context.rules_text import FILE_MAX_BYTES
from ullage.domain.events import Notice
from ullage.domain.options import ConversationSpec
from ullage.domain.rewrites import Compaction


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("files", "rules", "notice"),
    [
        ({"AGENTS.md": b""}, "", None),
        ({"AGENTS.md": b" \n", "claude.md": b"Second."}, "Second.", None),
        ({"Agents.MD": "Caf\xe9".encode("utf-16"), "CLAUDE.md": b"\0"}, "Caf\xe9", None),
        ({"AGENTS.md": b"a\0b", "CLAUDE.md": b"Second."}, "Second.", "AGENTS.md is not text"),
        (
            {"AGENTS.md": b"a" * 2**20},
            "a" * FILE_MAX_BYTES + "\n[The rest is in AGENTS.md]",
            "long",
        ),
    ],
    ids=["empty", "blank", "other case", "binary", "long"],
)
async def test_rules_are_a_files_own_text(chat, provider, project, files, rules, notice):
    for name, content in files.items():
        (project / name).write_bytes(content)
    provider.script("One.", "Two.")

    await chat.ask()
    await chat.ask()

    assert chat.conversation.context.current.rules == rules
    assert [notice in each.message for each in chat.seen.all(Notice)] == [True] * bool(notice)


@pytest.mark.parametrize(("tokens", "known"), [(2**18, True), (7_000, True), (12_000, False)])
async def test_rules_that_cannot_fit_leave_a_small_window_usable(
    in_window, provider, project, tokens, known
):
    write(project / "AGENTS.md", words(tokens))
    work(provider)
    chat = await in_window(8_000, known=known)

    assert [(await chat.ask()).outcome for _ in range(2)] == ["completed"] * 2
    assert [each.message for each in chat.seen.all(Notice) if each.kind == "rules"] == [
        "AGENTS.md is too long: only its first 8,000 bytes are used."
    ]


async def test_short_rules_stay_whole_beside_long_ones(in_window, provider, home, project):
    write(home.config_dir / "AGENTS.md", words(4_000))
    write(project / "AGENTS.md", "@style.md")
    write(project / "style.md", words(4_000))
    work(provider)

    seen = await (await in_window(8_000)).ask()

    assert "## From AGENTS.md\n@style.md\n" in text_of(provider.requests[0])
    assert ["first 3,995 bytes of each" in each.message for each in seen.all(Notice)] == [True]


async def test_imports_are_followed_once_each_and_never_out_of_the_repository(
    chat, provider, home, project
):
    (project / ".git").mkdir()
    write(home.config_dir / "AGENTS.md", "@~/mine.md @~/.env")
    mentions = f"@../../diary @{project.parent}/diary @~/diary @../.env @link/diary @types/node"
    write(project / "app/CLAUDE.md", f"See @../docs/style.md, not `@code.md`.\n{mentions}")
    write(project / "docs/style.md", "Rule of style.\r\n@more\\ 规则.md\r\n@../app/CLAUDE.md")
    write(project / "docs/more 规则.md", "Rule of more. @style.md")
    write(project / "app/api/CLAUDE.md", "@../../docs/style.md @own.md")
    write(project / "app/api/own.md", "Rule of api.")
    write(Path.home() / "mine.md", "Rule of mine.")
    (project / "app/link").symlink_to(project.parent)
    private = [project.parent / "diary", Path.home() / "diary", Path.home() / ".env"]
    for path in (*private, project / ".env", project / "app/code.md"):
        write(path, "Rule of no one.")
    inner = Chat(chat.agent, await chat.agent.open(ConversationSpec(str(project / "app"))))
    provider.script(call("ripgrep", path="api"), "Done.")

    await inner.ask()

    sent = re.findall(r"Rule of (\w+)", text_of(provider.requests[-1]))
    assert (sent, inner.seen.all(Notice)) == (["mine", "style", "more", "api"], [])


async def test_rules_come_from_home_and_from_the_repositorys_top_down(
    chat, provider, home, project
):
    (project / ".git").mkdir()
    write(project.parent / "AGENTS.md", "Above the repository.")
    write(home.config_dir / "CLAUDE.md", "\ufeffOf the user.")
    write(project / "AGENTS.md", "Of the top.")
    write(project / "CLAUDE.md", "Passed over.")
    write(project / "apps/CLAUDE.md", "Of apps.")
    write(project / "apps/web/AGENTS.md", "Of the workspace.")
    write(project / "apps/web/src/AGENTS.md", "Not yet.")
    inner = Chat(chat.agent, await chat.agent.open(ConversationSpec(str(project / "apps/web"))))
    provider.script("Done.")

    await inner.ask()

    assert inner.conversation.context.current.rules in text_of(provider.requests[0])
    assert inner.conversation.context.current.rules == (
        f"## From {home.config_dir}/CLAUDE.md\nOf the user.\n\n"
        "## From ../../AGENTS.md\nOf the top.\n\n"
        "## From ../CLAUDE.md\nOf apps.\n\n"
        "## From AGENTS.md\nOf the workspace."
    )


async def test_a_folders_rules_join_once_and_outlast_compaction_and_restart(
    chat, start, provider, project
):
    write(project / "api/agents.md", "Rule of api.")
    write(project / "api/v1/CLAUDE.md", "Rule of v1.")
    write(project / "web/AGENTS.md", "Rule of web.")
    write(project / "api/v1/a.py", "a")
    read = call("read_file", path="api/v1/a.py")
    provider.script(calls(read, read), read, "Read.", "Fine.", SUMMARY, read, "Again.")

    await chat.ask()
    await chat.ask()
    await chat.conversation.context.compact()
    await (await start(chat.conversation.id)).ask()

    assert chat.seen.last(Compaction).kept
    assert "Rule of" not in text_of(provider.requests[0])
    for request in (provider.requests[1], provider.requests[3], *provider.requests[-2:]):
        lines = [line for line in text_of(request).splitlines() if line.startswith("Rule of")]
        assert lines == ["Rule of api.", "Rule of v1."]


async def test_a_folders_rules_follow_their_file(chat, provider, project):
    write(project / "api/AGENTS.md", "Use tabs.")
    provider.script(call("write_file", path="api/new/a.py", content=""), "One.", "Two.", "Three.")
    await chat.ask()

    write(project / "api/AGENTS.md", "Use spaces.")
    await chat.ask()
    (project / "api/AGENTS.md").unlink()
    await chat.ask()

    ends = [request.messages[-1]["content"] for request in provider.requests[1:]]
    assert ["tabs" in ends[0], "spaces" in ends[1], "no longer" in ends[2]] == [True] * 3


async def test_folders_rules_never_fill_the_window(in_window, provider, project):
    write(project / "api/AGENTS.md", "A long rule.\n" * 2**16)
    provider.script(call("ripgrep", path="api"), "One.", "Two.")
    chat = await in_window(8_000)

    await chat.ask()
    await chat.ask()

    assert text_of(provider.requests[-1]).count("are in api/AGENTS.md") == 1
    assert "A long rule" not in text_of(provider.requests[-1])
    assert ["no room" in each.message for each in chat.seen.all(Notice)] == [True]


async def test_a_folders_rules_cannot_link_to_a_secret(chat, provider, project):
    write(project / ".env", "Private words.")
    (project / "api").mkdir()
    (project / "api/AGENTS.md").symlink_to("../.env")
    provider.script(call("read_file", path="api/missing"), "Done.")

    seen = await chat.ask()

    assert "Private words" not in text_of(provider.requests[-1])
    assert "api/AGENTS.md is a link" in seen.last(Notice).message


def test_init_has_the_model_draft_the_rules(ullage, provider, home, project):
    provider.configure(home, context_window=32_000)
    provider.script(call("write_file", path="AGENTS.md", content="Run make."), "Drafted.")

    run = ullage("--print", "/init in French", "--permissions", "full")

    assert (run.status, (project / "AGENTS.md").read_text()) == (0, "Run make.")
    assert "Draft an AGENTS.md" in text_of(provider.requests[0])
    assert "$ARGUMENTS" not in text_of(provider.requests[0])
