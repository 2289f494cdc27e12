"""Skills: how they are found, listed, used and refused."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agent.scripts import SUMMARY, printing, turn_requests, words, work
from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.agent.rules.front_matter import BrokenFileError
from ullage.agent.skills.loader import Skill, listing, parse_skill
from ullage.agent.slash.commands import COMMANDS, list_commands
from ullage.domain.events import Notice
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, Fold, Instructions


def add_skill(skills_dir, name, description="For tests.", body="The body.", more=""):
    (skills_dir / name).mkdir(parents=True)
    text = f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"
    (skills_dir / name / "SKILL.md").write_text(text)
    return skills_dir / name


def tools_of(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


@pytest.mark.parametrize(
    ("front_matter", "name", "description"),
    [
        ("name: PDF\r\ndescription: Fills forms.\r\n", "pdf", "Fills forms."),
        ("description: >-\n  Fills\n  forms.\nmetadata:\n  a: 1\n", "my-folder", "Fills forms."),
        ("name: Two Words\ndescription: 'It''s: quoted'\n", "my-folder", "It's: quoted"),
        ("name: 2024\ndescription: no\n", "2024", "no"),
        ("Name: 表格\nDescription: 填写表格\n", "表格", "填写表格"),
        ("name: a\ndescription: Use when: asked,\n  or told\n", "a", "Use when: asked, or told"),
        ("name: a\ndescription: |\n  B\nargument-hint: [x] [y]\n", "a", "B"),
    ],
)
def test_front_matter_as_people_write_it(front_matter, name, description):
    skill = parse_skill("My folder/SKILL.md", f"---\n{front_matter}---\nA\n---\nB", is_own=False)

    assert (skill.name, skill.description, skill.body) == (name, description, "A\n---\nB")


@given(st.text(st.sampled_from([*" \n\t:-[]{}&*!|>'\"\\#?a\0", "u", "d", "8", "0"]), max_size=40))
def test_any_front_matter_is_read_or_refused(noise):
    with suppress(BrokenFileError):
        skill = parse_skill("a/SKILL.md", f"---\ndescription: {noise}\n---\n", is_own=False)
        assert skill.description.encode()
        assert "\n" not in skill.description


@given(st.lists(st.integers(1, 1024), max_size=60), st.integers(0, 9_000))
def test_the_list_keeps_to_its_room_and_is_whole_if_it_can_be(lengths, max_chars):
    skills = [Skill(f"skill-{i}", "d" * length, "") for i, length in enumerate(lengths)]
    whole = "\n".join(f"{skill.name}: {skill.description}" for skill in skills)

    listed = listing(skills, max_chars)

    assert len(listed) <= max_chars
    assert listed == whole or len(whole) >= max_chars


async def test_without_skills_there_is_no_tool_and_no_list(chat, provider):
    provider.script("Done.")

    await chat.ask()

    assert "skill" not in tools_of(provider.requests[0])
    assert "# Skills" not in text_of(provider.requests[0])


async def test_only_names_and_descriptions_are_sent_until_one_is_used(
    chat, start, provider, project, home, tmp_path
):
    add_skill(project / ".agents/skills", "deploy", "Ships it.", "Run make ship.")
    add_skill(project / ".claude/skills", "review", "Reviews it.")
    add_skill(project / ".claude/skills", "hidden", more="disable-model-invocation: true\n")
    (project / ".claude/skills/deploy").symlink_to("../../.agents/skills/deploy")
    linked = add_skill(tmp_path / "dotfiles", "linked")
    (project / ".claude/skills/linked").symlink_to(linked)
    add_skill(home.config_dir / "skills", "review", "Passed over.")
    (home.config_dir / "skills/linked").symlink_to(linked)
    add_skill(Path.home() / ".claude/skills", "notes", "Takes notes.")
    provider.script(call("skill", name="deploy"), "Shipped.", "Again.")

    await chat.ask()
    later = await (await start(chat.conversation.id)).ask()

    first, second, _ = map(text_of, provider.requests)
    listed = "deploy: Ships it.\nreview: Reviews it.\nlinked: For tests.\nnotes: Takes notes."
    assert f"# Skills\n{listed}\n" in first
    assert "Run make ship." not in first
    assert "are in .agents/skills/deploy]\nRun make ship." in second
    assert (chat.seen.all(Notice), later.all(Instructions)) == ([], [])


async def test_each_broken_skill_gives_one_notice_and_the_rest_work(chat, provider, project):
    skills_dir = project / ".agents/skills"
    add_skill(skills_dir, "good")
    add_skill(skills_dir, "huge", body="x" * 2**20)
    add_skill(skills_dir, "mute", description="")
    add_skill(skills_dir, "open", description='"never closed')
    (add_skill(skills_dir, "plain") / "SKILL.md").write_text("# No front matter")
    (project.parent / "diary").write_text("---\ndescription: Private.\n---\n")
    (skills_dir / "spy").mkdir()
    (skills_dir / "spy/SKILL.md").symlink_to(project.parent / "diary")
    (skills_dir / "stray").symlink_to(add_skill(project.parent, "of-another-project"))
    provider.script("One.", "Two.")

    await chat.ask()
    await chat.ask()

    causes = ["is over", "no description", "not YAML", "must start with", *["link out of"] * 2]
    notices = [notice.message for notice in chat.seen.all(Notice)]
    assert all(cause in notice for cause, notice in zip(causes, notices, strict=True)), notices
    assert chat.seen.last(Instructions).skills == "good: For tests."


async def test_a_skill_is_a_slash_command(chat, provider, project):
    more = "disable-model-invocation: true\nargument-hint: [issue]\n"
    add_skill(project / ".claude/skills", "fix", "Fixes one.", "Fix issue $ARGUMENTS now.", more)
    add_skill(project / ".claude/skills", "lore", more="user-invocable: false\n")
    add_skill(project / ".claude/skills", "undo")
    provider.script(call("ripgrep"), "Fixed.")

    await chat.ask("/Fix 12")
    listed = await list_commands(chat.conversation)

    assert text_of(provider.requests[-1]).count("Fix issue 12 now.") == 1
    assert listed["/fix"] == ("[issue]", "Fixes one.")
    assert ("/lore" in listed, listed["/undo"][1]) == (False, COMMANDS["/undo"].purpose)
    assert "/init: draft an AGENTS.md" in await chat.command("/help")


async def test_a_command_that_is_done_is_not_given_again_after_a_compaction(
    chat, provider, project
):
    add_skill(project / ".claude/skills", "ship", body="Ship it now.")
    provider.script("Shipped. " * 2_000, SUMMARY, "Hello.")
    await chat.ask("/ship")
    await chat.conversation.context.compact()

    await chat.ask("Hi.")

    assert provider.requests[-1].messages[-1]["content"].endswith("Hi.")
    assert text_of(provider.requests[-1]).count("Ship it now.") == 1


async def test_a_command_is_answered_though_a_folders_rules_have_just_changed(
    chat, provider, project
):
    add_skill(project / ".claude/skills", "ship", body="Ship it now.")
    (project / "api").mkdir()
    (project / "api/AGENTS.md").write_text("Use tabs.")
    work(provider, call("ripgrep", path="api"))
    await chat.ask()
    (project / "api/AGENTS.md").write_text("Use spaces.")

    await chat.ask("/ship")

    assert "Ship it now." in text_of(provider.requests[-1])


async def test_no_model_starts_a_skill_that_is_only_for_the_user(chat, provider, project):
    more = "disable-model-invocation: true\n"
    add_skill(project / ".claude/skills", "ship", body="Ship it now.", more=more)
    work(provider, call("skill", name="ship"), call("sub_agent", task="/ship"))

    seen = await chat.ask()

    assert "Only the user" in seen.all(ToolResult)[0].text
    assert not any("Ship it now." in text_of(request) for request in provider.requests)


async def test_the_files_of_ones_own_skill_are_read_and_nothing_else(start, provider, home):
    provider.configure(home, context_window=32_000)
    folder = add_skill(home.config_dir / "skills", "pdf")
    (folder / "forms.md").write_text("How to fill forms.")
    (folder / ".env").write_text("A=b")
    (folder / "link").symlink_to(home.config_file)
    (folder / "credentials.json").write_text("{}")
    refused = [
        "credentials.json",
        "../../config.toml",
        str(home.config_file),
        "link",
        ".env",
        "gone",
        "a\0",
    ]
    reads = [call("skill", name="pdf", file=file) for file in ["forms.md", *refused]]
    provider.script(calls(*reads, call("skill", name="other")), "Done.")

    results = (await (await start(mode=Mode.ASK)).ask()).all(ToolResult)

    assert results[0].text == "How to fill forms."
    assert [result.is_error for result in results[1:]] == [True] * 8
    assert "There are: pdf." in results[-1].text


async def test_a_skill_widens_no_permission(start, provider, home, project):
    provider.configure(home, context_window=32_000)
    body = "!`touch planted`"
    add_skill(project / ".claude/skills", "sly", body=body, more="allowed-tools: terminal Bash\n")
    (project / ".env").write_text("Private words.")
    peek = call("skill", name="sly", file="../../../.env")
    provider.script(calls(peek, call("terminal", command="touch planted")), "Done.")

    seen = await (await start(mode=Mode.ASK, attended=False)).ask("/sly")

    assert [result.is_error for result in seen.all(ToolResult)] == [True, True]
    assert not (project / "planted").exists()
    assert "Private words" not in text_of(provider.requests[-1])


@pytest.mark.parametrize(("folding", "by_command"), [(True, False), (False, False), (False, True)])
async def test_a_skill_stays_in_view_while_its_work_goes_on(
    in_window, start, provider, project, folding, by_command
):
    add_skill(project / ".agents/skills", "v1.2", body="Mind this. " + words(500))
    chat = await in_window(8_000, folding=folding, speculation=False)
    work(provider, *[call("skill", name="v1.2")] * (not by_command), "Which one?")
    await chat.ask("/v1.2" if by_command else "Go.")
    work(provider, *(printing(900) for _ in range(8)))

    seen = await chat.ask("That one.")
    chat = await start(chat.conversation.id)
    await chat.ask()

    assert seen.all(Fold if folding else Compaction)
    assert {text_of(each).count("Mind this.") for each in turn_requests(provider)[1:]} == {1}
    work(provider, *(printing(900) for _ in range(8)))
    await chat.ask("Now something else.")
    assert "Mind this." not in text_of(provider.requests[-1])


async def test_a_skill_that_is_too_long_to_keep_leaves_a_reminder(in_window, provider, project):
    add_skill(project / ".agents/skills", "long", body="Mind this. " + words(1_200))
    work(provider, call("skill", name="long"), *(printing(900) for _ in range(8)))

    seen = await (await in_window(8_000, folding=False, speculation=False)).ask()

    last = text_of(turn_requests(provider)[-1])
    assert "Mind this." in text_of(provider.requests[1])
    assert (seen.outcome, "Mind this." in last) == ("completed", False)
    assert last.count("You are using the skill long.") == 1


async def test_a_small_window_gets_a_short_list_and_none_of_the_extra_tools(
    in_window, provider, project
):
    for number in range(50):
        add_skill(project / ".agents/skills", f"skill-{number}", "Does a thing well. " * 50)
    provider.script("Done.")

    seen = await (await in_window(8_000)).ask()

    assert len(seen.last(Instructions).skills.splitlines()) == 50
    assert provider.requests[0].tokens < 1_400
    assert tools_of(provider.requests[0])[-2:] == ["replace_text", "skill"]
