"""A small model is shown few tools, the project's files, and those that a message names."""

import pytest

from tests.agent.hooks.support import declare, hook
from tests.fakes.provider import call
from tests.harness import text_of
from ullage.agent.tools.basic_tools import BASIC_SCHEMAS
from ullage.domain.messages import ToolResult

SMALL = 8_000


@pytest.fixture
def sent(in_window, provider):
    """What the first request of a turn holds."""

    async def first_request(message, window=SMALL):
        provider.script("Done.")
        await (await in_window(window)).ask(message)
        return text_of(provider.requests[0])

    return first_request


async def test_every_basic_tool_runs_with_the_arguments_that_it_shows(in_window, provider, project):
    steps = {
        "create_file": {"filename": "a.txt", "content": "f(x) = 1\n"},
        "replace_text": {"filename": "a.txt", "old_text": "1", "new_text": "2"},
        "run_shell_command": {"command": "cp a.txt b.txt"},
        "read_file": {"filename": "b.txt"},
        "search_files": {"text": "f(x"},
    }
    provider.script(*(call(name, **arguments) for name, arguments in steps.items()), "Done.")

    results = (await (await in_window(SMALL)).ask()).all(ToolResult)

    assert {each.name: each.parameters["required"] for each in BASIC_SCHEMAS} == {
        name: list(arguments) for name, arguments in steps.items()
    }
    assert {tool["function"]["name"] for tool in provider.requests[0].body["tools"]} == set(steps)
    assert results[-2].text == "f(x) = 2\n"
    assert "b.txt\n1:f(x) = 2" in results[-1].text


@pytest.mark.parametrize(
    "message", ["Fix src/größe.py.", "In `./src/größe.py:2`, fix it", r"Is 'src\größe.py' right?"]
)
async def test_a_named_file_is_shown_before_the_message(sent, project, message):
    (project / "src").mkdir()
    (project / "src" / "größe.py").write_text("a = 1\n```\n")
    (project / "other.py").write_text("unnamed\n")

    text = await sent(message)

    assert text.index("src/größe.py has 2 lines:\n````\na = 1\n```\n````") < text.index(message)
    assert "The project has: src/, other.py" in text
    assert "unnamed" not in text


async def test_a_larger_model_reads_for_itself(sent, project):
    (project / "a.py").write_text("content\n")

    text = await sent("Fix it, in a.py", window=32_000)

    assert "a.py has" not in text
    assert "The project has" not in text


async def test_only_whole_files_are_shown_and_only_as_many_as_fit(sent, project):
    for name, lines in [("long.txt", 900), ("one.txt", 300), ("two.txt", 300), ("end.txt", 2)]:
        (project / name).write_text("line\n" * lines)

    text = await sent("See long.txt, missing.txt, one.txt, two.txt, end.txt and one.txt")

    assert text.count("line\n") == 302
    assert "one.txt has 300 lines" in text
    assert "end.txt has 2 lines" in text


async def test_nothing_is_shown_that_would_need_approval_or_a_mask(sent, project):
    token = "ghp_" + "aB3dE6gH9" * 4
    (project.parent / "private.txt").write_text("outside words\n")
    (project / "link.txt").symlink_to(project.parent / "private.txt")
    (project / ".env").write_text("SHOP_API_KEY=k3y-0f-the-proj3ct-77\n")
    (project / "a.py").write_text(f"A = '{token}'\nB = 'k3y-0f-the-proj3ct-77'\n")

    text = await sent("Compare .env, ../private.txt, link.txt and a.py")

    assert "a.py has 2 lines" in text
    assert not [each for each in (token, "outside words", "SHOP_API_KEY", "k3y-0f") if each in text]


async def test_no_file_is_read_behind_the_back_of_a_hook(sent, project):
    declare(PreToolUse=hook("exit 2", "Read"))
    (project / "a.py").write_text("guarded\n")

    assert "guarded" not in await sent("Fix a.py")


async def test_a_large_folder_is_listed_only_in_part(sent, project):
    for number in range(100):
        (project / f"f{number:02}").touch()

    assert "f18, f19 and more" in await sent("Hello.")
