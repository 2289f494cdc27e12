"""`/commit`, with real git."""

import pytest

from tests.harness import set_config, text_of
from tests.repositories import add_hook, git, make_repository
from ullage.domain.errors import UllageError
from ullage.domain.events import Usage


@pytest.fixture
def repository(project):
    make_repository(project, {"a": "1\n", "i.py": "1\n", "old": "moved\n", ".gitignore": "*.log"})
    return project


async def test_only_the_reviewed_files_are_committed(chat, turn, repository, provider):
    (repository / "i.py").write_text("staged by the user\n")
    git(repository, "add", "i.py")
    await turn("echo 2 | tee a '[id].py' 名.txt x.log; git mv old new; echo KEY=12345-67890 > .env")
    provider.script("```\nCount to two\n```")

    said = await chat.command("/commit auto")

    assert git(repository, "show", "-z", "--format=%s", "--name-only", "--no-renames") == (
        "Count to two\0\n[id].py\0a\0new\0old\0名.txt\0"
    )
    assert git(repository, "status", "--short") == "M  i.py\n?? .env\n"
    assert "Left out, as it may hold secrets: .env" in said
    asked = text_of(provider.requests[-1])
    assert "-1\n+2" in asked
    assert "staged by the user" not in asked
    assert chat.seen.last(Usage).purpose == "summary"


async def test_the_users_edits_are_committed_once_the_conversations_are(chat, turn, repository):
    await turn("echo 2 > a")
    (repository / "i.py").write_text("the user's\n")
    (repository / ".env").write_text("KEY=12345-67890\n")

    await chat.command("/commit The model's")
    assert git(repository, "status", "--short") == " M i.py\n?? .env\n"
    said = await chat.command("/commit Mine")

    assert git(repository, "show", "--format=%s", "--name-only").split() == ["Mine", "i.py"]
    assert "Left out, as it may hold secrets: .env" in said


async def test_reasoning_in_tags_is_no_part_of_a_message(chat, turn, repository, provider):
    await turn("echo 2 > a")
    provider.script("<think>\nWhat changed?\n</think>\n\nCount to two")

    await chat.command("/commit auto")

    assert git(repository, "log", "-1", "--format=%B").strip() == "Count to two"


async def test_a_file_can_become_a_folder_and_back(chat, turn, repository):
    for command, tracked in [("rm a; mkdir a; echo 1 > a/b", "a/b"), ("rm -r a; echo 2 > a", "a")]:
        await turn(command)

        await chat.command("/commit Change its kind")

        assert git(repository, "ls-tree", "-r", "--name-only", "HEAD", "a").split() == [tracked]
        assert git(repository, "status", "--short", "a") == ""


async def test_a_preview_is_not_taken_for_a_message(chat, turn, repository, provider):
    await turn("echo 2 > a")
    provider.script("Count to two")

    assert "This would commit:" in await chat.command("/commit preview")
    assert git(repository, "status", "--short") == " M a\n"


async def test_a_hook_that_refuses_is_quoted_and_the_index_is_as_it_was(chat, turn, repository):
    add_hook(repository, "pre-commit", "echo Lint failed; exit 1")
    await turn("echo 2 | tee a new")

    with pytest.raises(UllageError, match="your pre-commit hook said:\nLint failed"):
        await chat.command("/commit Two")

    assert git(repository, "status", "--short") == " M a\n?? new\n"


async def test_looking_runs_nothing_that_the_repository_names(chat, turn, repository, provider):
    await turn("echo 2 > a")
    ran = repository.parent / "ran"
    for key in ("core.fsmonitor", "filter.x=y.clean", "diff.external"):
        git(repository, "config", key, f"echo {key} >> '{ran}'; cat")
    git(repository, "config", "filter.x=y.required", "true")
    (repository / ".gitattributes").write_text("a filter=x=y")
    for hook in ("post-index-change", "pre-commit"):
        add_hook(repository, hook, f"echo {hook} >> '{ran}'")
    provider.script("Count to two")

    await chat.command("/diff")
    said = await chat.command("/commit")

    assert "  a\nIt runs your pre-commit hook, outside the sandbox." in said
    assert not ran.exists()
    git(repository, "config", "--unset", "core.fsmonitor")
    await chat.command("/commit Two")
    assert {"filter.x=y.clean", "pre-commit"} <= set(ran.read_text().split())


async def test_each_obstacle_is_named(chat, turn, project, home):
    async def refusal(command="/commit Two"):
        with pytest.raises(UllageError) as raised:
            await chat.command(command)
        return raised.value.message

    await turn("echo 1 > a")
    assert "not in a git repository" in await refusal()
    make_repository(project, {})
    assert "nothing to commit" in await refusal()
    await turn("echo 2 > a")
    set_config(home, "budget", token_budget_per_user=1)
    await chat.agent.reload_config()
    assert "token_budget_per_user" in await refusal("/commit auto")
    git(project, "config", "user.name", "")
    assert "Git does not know who you are" in await refusal()
