"""Calls in the shapes of other agents' tools are done as meant, or refused with the right shape."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call, raw_call
from tests.repositories import git
from ullage.agent.tools.aliases import _ARGUMENTS, _TOOLS
from ullage.agent.tools.builtin.catalog import BUILTIN_TOOLS, describe_call, read_call
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolCall, ToolResult
from ullage.domain.modes import Mode

PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-Two\n+2\n*** End Patch"
EDITED = "one\n2\nthree\n"


@pytest.fixture(autouse=True)
def files(project):
    (project / "sub").mkdir()
    (project / "sub" / "a.txt").write_text("one\nTwo\nthree\n")


async def result_of(chat, provider, step):
    provider.script(step, "Done.")
    return (await chat.ask()).last(ToolResult)


@pytest.mark.parametrize(
    ("step", "has", "lacks"),
    [
        (call("Read", file_path="sub/a.txt", offset=2, limit=1), "Two", "three"),
        (call("read", filePath="sub/a.txt"), "three", "\0"),
        (call("read_file", absolute_path="sub/a.txt", start_line="2", end_line=2), "Two", "three"),
        (call("functions.read_file", path="sub/a.txt", limit=None), "three", "\0"),
        (call("list_directory", dir_path="sub"), "a.txt", "\0"),
        (call("LS"), "sub", "\0"),
        (call("Bash", command="ls", run_in_background=False, timeout=5000), "sub", "background"),
        (call("bash", command="sleep 0.2; ls", timeout=30, workdir="sub"), "a.txt", "Timed"),
        (call("shell", command=["bash", "-lc", "ls | cat"], workdir="sub"), "a.txt", "\0"),
        (call("shell", command=["echo", "a  $b;"], timeout_ms=9000), "a  $b;", "\0"),
        (call("exec_command", cmd="ls", yield_time_ms=500, max_output_tokens=9), "sub", "\0"),
        (call("run_shell_command", command="ls", directory="sub"), "a.txt", "\0"),
        (call("Grep", pattern="two", **{"-i": True, "-n": True, "-C": 1}), "three", "\0"),
        (call("Grep", pattern="Two", output_mode="files_with_matches"), "a.txt", "Two"),
        (call("grep", pattern="Two", include="*.py"), "No matches", "a.txt:"),
        (call("grep_search", pattern="TWO", case_sensitive=False), "Two", "\0"),
        (call("Glob", pattern="**/*.txt"), "sub/a.txt", "one"),
        (call("update_plan", plan=[{"step": "A", "status": "pending"}]), "- [ ] A", "[x]"),
        (call("plan", steps='["A", "B"]', done="1"), "- [x] A\n- [ ] B", "\0"),
        (
            call("TodoWrite", todos=[{"content": "A"}, {"content": "B", "status": "completed"}]),
            "- [x] B\n- [ ] A",
            "\0",
        ),
    ],
)
async def test_a_call_is_done_as_meant(chat, provider, step, has, lacks):
    result = await result_of(chat, provider, step)

    assert not result.is_error, result.text
    assert has in result.text
    assert lacks not in result.text


@pytest.mark.parametrize(
    "step",
    [
        call("Edit", file_path="sub/a.txt", old_string="Two", new_string="2"),
        call("edit", filePath="sub/a.txt", oldString="Two", newString="2", replaceAll=False),
        call("replace", file_path="sub/a.txt", old_string="Two", new_string="2", instruction="So"),
        call("MultiEdit", file_path="sub/a.txt", edits=[{"old_string": "Two", "new_string": "2"}]),
        call("apply_patch", input=PATCH.replace("a.txt", "sub/a.txt")),
        call("patch", patchText=PATCH.replace("a.txt", "sub/a.txt")),
        raw_call("apply_patch", PATCH.replace("a.txt", "sub/a.txt")),
        call("shell", command=["apply_patch", PATCH], workdir="sub"),
        call("terminal", command=f"cd sub && apply_patch <<'EOF'\n{PATCH}\nEOF\n"),
        call("shell", command=["bash", "-lc", f"apply_patch <<EOF\n{PATCH}\nEOF"], workdir="sub"),
    ],
)
async def test_an_edit_is_made_as_meant(chat, provider, project, step):
    result = await result_of(chat, provider, step)

    assert (project / "sub" / "a.txt").read_text() == EDITED, result.text


@pytest.mark.parametrize(
    "step",
    [
        call("Bash", command="sleep 9", timeout=200),
        call("terminal", command="sleep 9", timeout=1000),
    ],
)
async def test_a_timeout_in_milliseconds_is_kept(chat, provider, step):
    assert "Timed out" in (await result_of(chat, provider, step)).text


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (call("terminal", command="touch ran", dry_run=True), "no argument dry_run"),
        (call("terminal", command="touch ran", cmd="ls"), "command is given twice"),
        (call("terminal", command=["cd sub", "touch ran"]), "command can't be"),
        (call("terminal", command=["ls", ">", "ran"]), "command can't be"),
        (call("exec_command", cmd="touch ran", shell="fish"), "shell can't be fish"),
        (call("Write", file_path="ran", content="", append=True), "no argument append"),
        (call("Write", file_path="ran"), "content: Field required"),
        (call("terminal", command=f"apply_patch <<EOF\n{PATCH}\nEOF\ntouch ran"), "whole command"),
    ],
)
async def test_a_call_with_two_meanings_gets_the_right_shape(
    chat, provider, project, step, problem
):
    result = await result_of(chat, provider, step)

    assert not (project / "ran").exists()
    assert result.text.startswith("Nothing ran: ")
    assert problem in result.text
    assert "Call terminal(command, [" in result.text or "write_file(path, content)" in result.text


async def test_permissions_judge_the_call_as_it_will_run(start, provider, home, project):
    git(project, "init")
    provider.configure(home)
    chat = await start(mode=Mode.AUTO)
    chat.answers += [Answer(Verdict.NO)] * 3
    hook = "*** Begin Patch\n*** Add File: .git/hooks/pre-commit\n+x\n*** End Patch"
    provider.script(
        call("Bash", command="touch ran", dangerouslyDisableSandbox=True),
        call("Write", file_path="../outside", content="x"),
        call("terminal", command=f"apply_patch <<'EOF'\n{hook}\nEOF"),
        "Done.",
    )

    seen = await chat.ask()

    assert len(seen.all(ApprovalRequest)) == 3
    assert not [p for p in ("ran", "../outside", ".git/hooks/pre-commit") if (project / p).exists()]


async def test_the_aliases_cost_no_tokens_and_the_call_is_resent_as_written(chat, provider):
    result = await result_of(chat, provider, call("Read", file_path="sub/a.txt"))

    assert "file_path" not in json.dumps(provider.requests[0].body)
    assert provider.requests[1].messages[-2]["tool_calls"][0]["function"]["name"] == "Read"
    assert result.name == "read_file"


NAMES = [*_ARGUMENTS, *(name for names in _TOOLS for name in names)]
KEYS = sorted({key for rules in _ARGUMENTS.values() for key in rules})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("name", _ARGUMENTS)
@given(data=st.data())
def test_any_call_can_be_described(name, data):
    keys = st.sampled_from([*_ARGUMENTS[name], "path", "command"])
    values = data.draw(st.dictionaries(keys, VALUES, max_size=3))

    assert describe_call(ToolCall(id="1", name=name, arguments=json.dumps(values))).verb


def test_every_alias_leads_to_a_tool():
    tools = {read_call(ToolCall(id="1", name=name, arguments="{}"))[0] for name in NAMES}

    assert tools <= BUILTIN_TOOLS.keys()


async def test_a_guessed_name_gets_the_names_beside_it(chat, provider):
    provider.script(call("read_file", path="sub/main.py"), "Sorry.")

    result = (await chat.ask()).last(ToolResult)

    assert result.text.startswith("sub/main.py does not exist. Its folder has: a.txt")
