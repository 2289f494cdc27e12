"""What the model is told before it starts, and that telling it leaves the cache alone."""

import time

import pytest

from tests.fakes.provider import call
from tests.harness import text_of
from tests.repositories import git, make_repository


async def test_the_fixed_prompt_says_how_to_work_in_under_1600_tokens(chat, provider):
    provider.script("Hello.")

    await chat.ask("Hi.")

    (request,) = provider.requests
    assert request.tokens < 1_600
    for words in ("fresh shell", "timeout_s", "network", "uncommitted", "path:line", "write down"):
        assert words in request.raw.decode()


async def test_a_change_of_branch_or_tree_is_appended_and_nothing_else(chat, provider, project):
    make_repository(project, {"a.txt": "a\n"})
    provider.respond_with(lambda _: "Done.")
    await chat.ask()
    await chat.ask()
    git(project, "switch", "-qc", "größe")
    (project / "a.txt").write_text("changed\n")
    provider.script(call("terminal", command="sleep 0.5"), "Done.")

    await chat.ask()

    first, second, *_, last = provider.requests
    assert f"Today is {time.strftime('%Y-%m-%d')}." in text_of(first)
    assert text_of(second).count("on branch main, and the tree is clean") == 1
    assert "on branch größe, and the tree has uncommitted changes" in text_of(last)
    assert last.messages[: len(second.messages)] == second.messages
    assert last.body["tools"] == first.body["tools"]


@pytest.mark.parametrize("window", [8_000, 200_000])
async def test_the_fixed_prompt_is_the_same_in_every_project(in_window, provider, project, window):
    provider.script("Done.")

    await (await in_window(window)).ask()

    assert str(project) not in provider.requests[0].messages[0]["content"]
    assert time.strftime("%Y") not in provider.requests[0].messages[0]["content"]
    assert "Git is" not in text_of(provider.requests[0])
