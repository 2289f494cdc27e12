"""Files of hooks and their answers are read, or refused with the cause, whatever they hold."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agent.hooks.support import hook
from ullage.agent.hooks.answers import read_answer
from ullage.agent.hooks.definition import HookSource, read_hooks
from ullage_daemon.protocol.hooks import HookOutput

SOURCE = HookSource(".claude/settings.json", "claude", "/project")
KEYS = (
    "hooks Stop PreToolUse matcher command type timeout args env if hookSpecificOutput decision "
    "permissionDecision behavior updatedInput reason continue"
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["allow", "approve", "a'(", ""]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)


def read(**events):
    return read_hooks(SOURCE, json.dumps({"hooks": events}))


@pytest.mark.parametrize(
    ("matcher", "matched"),
    [
        ("*", "Edit NotebookEdit mcp__a__b"),
        ("", "Edit NotebookEdit mcp__a__b"),
        ("Edit", "Edit"),
        ("Write, Edit", "Edit"),
        ("Edit$", "Edit NotebookEdit"),
        ("mcp__.*__b|^(Write|Edit)$", "Edit mcp__a__b"),
    ],
)
def test_plain_names_match_whole_and_patterns_anywhere(matcher, matched):
    [parsed] = read(PreToolUse=[hook("true", matcher)]).hooks

    names = ("Edit", "NotebookEdit", "mcp__a__b")
    assert [name for name in names if parsed.matches((name,))] == matched.split()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (hook("true", "("), "matcher is not a regular expression"),
        (hook("true", "(.*)*x"), "repeats too much"),
        (hook("true", ".*" * 9 + "x"), "repeats too much"),
        (hook("true", timeout=-1), "timeout should be greater than 0"),
        (hook("true", type="prompt"), "its type is prompt"),
        (hook(" "), "it has no command"),
        ({"command": "true"}, "hooks is missing"),
    ],
)
def test_a_bad_hook_is_named_and_the_rest_are_kept(entry, cause):
    file = read(Stop=[entry, hook("good")], FileChanged=[hook("true")])

    assert [each.command for each in file.hooks] == ["good"]
    assert cause in file.problems[0]
    assert file.problems[1].endswith("not supported: FileChanged.")


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ('python3 "${CLAUDE_PROJECT_DIR}/a b/c.py" >> logs/out', ["a b/c.py", "b/c.py"]),
        ('"$(git rev-parse --show-toplevel)/bin/check"|tee x.log', ["bin/check"]),
        ("bash -c 'node x.js' && ~/own.sh", ["node x.js", "x.js"]),
    ],
)
def test_trust_covers_the_scripts_that_a_command_names(command, paths):
    assert read(Stop=[hook(command)]).hooks[0].script_paths == paths


@given(VALUES)
def test_any_json_is_read_or_refused_and_a_project_never_approves(value):
    for events in (value, {"Stop": value}, {"Stop": [{"hooks": [value]}]}):
        file = read_hooks(SOURCE, json.dumps({"hooks": events}))
        assert all(each.digest and each.script_paths is not None for each in file.hooks)
    [parsed] = read(PreToolUse=[hook("true")]).hooks
    for answer in (value, {"decision": value}, {"hookSpecificOutput": value}):
        assert read_answer(parsed, HookOutput(0, json.dumps(answer))).decision != "allow"


def test_a_turn_with_no_such_files_imports_nothing_for_them(provider, home, project):
    provider.configure(home, context_window=200_000)
    provider.script("Done.")
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"permissions": {}}')
    command = [sys.executable, "-X", "importtime", "-P", "-m", "ullage", "--print", "Hi."]

    done = subprocess.run(command, cwd=project, input="", capture_output=True, text=True)

    assert "ullage.agent.turn" in done.stderr
    assert done.stdout.strip() == "Done."
    for name in (".hooks", "named_agents", "command_files", "path_filters", "yaml"):
        assert name not in done.stderr
