"""Random work, then undo, then redo."""

import os
import shutil
import subprocess
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from tests.daemon.snapshots.project import Project
from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.snapshots.ignore import IgnoredFiles
from ullage_daemon.snapshots.merge import revert

paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
texts = st.lists(st.sampled_from(["x\n", "y\n", "z\r\n", "é"]), max_size=5).map("".join)
operations = st.lists(
    st.one_of(
        st.tuples(st.just("write"), paths, texts),
        st.tuples(st.sampled_from(["move", "link"]), paths, paths),
        st.tuples(st.sampled_from(["remove", "folder"]), paths, st.none()),
        st.tuples(st.just("chmod"), paths, st.sampled_from([0o700, 0o755])),
    ),
    max_size=8,
)
calls = st.lists(operations | st.tuples(paths, texts), min_size=1, max_size=4)


def perform(project, steps):
    for verb, name, argument in steps:
        path = project.root / name
        with suppress(OSError):
            match verb:
                case "write":
                    project.write(name, argument)
                case "move":
                    path.rename(project.root / argument)
                case "link":
                    path.symlink_to(argument)
                case "folder":
                    path.mkdir(parents=True)
                case "chmod":
                    path.chmod(argument)
                case "remove" if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                case "remove":
                    path.unlink()


def take_turn(project, turn, work):
    for call in work:
        if isinstance(call, list):
            with project.history.running(turn):
                perform(project, call)
        else:
            path = Path(os.path.realpath(project.root / call[0]))
            with suppress(OSError), project.history.editing(turn, path):
                project.write(path, call[1])


@example(start=[("link", "a", "a/a")], turns=[[("a", "")]])
@given(start=operations, turns=st.lists(calls, min_size=1, max_size=3))
def test_turns_are_undone_and_redone_exactly(tmp_path_factory, start, turns):
    with Project(tmp_path_factory.mktemp("case")) as project:
        perform(project, start)
        trees = [project.tree()]
        for number, work in enumerate(turns):
            take_turn(project, str(number), work)
            trees.append(project.tree())

        for number in reversed(range(len(turns))):
            assert list(project.verdicts(str(number))) == project.undo(str(number))
            assert project.tree() == trees[number]
        for number in range(len(turns)):
            project.redo(str(number))
            assert project.tree() == trees[number + 1]


@example(start=[], work=[("b/b/a", "x")], later=[("write", "b/b/a", "")], overwrite=False)
@given(start=operations, work=calls, later=operations, overwrite=st.booleans())
def test_whatever_the_user_did_since_the_plan_holds_and_redo_loses_nothing(
    tmp_path_factory, start, work, later, overwrite
):
    with Project(tmp_path_factory.mktemp("case")) as project:
        perform(project, start)
        take_turn(project, "turn", work)
        perform(project, later)
        mixed = project.tree()
        agreed = {"restore", "conflict"} if overwrite else {"restore"}
        items = [
            item for item in project.undoer.plan([ChangeSetState("turn")]) if item.verdict in agreed
        ]
        promised = {
            item.path for item in items if overwrite or "if the conflicts" not in item.detail
        }

        assert set(project.undo(overwrite=promised)) == promised
        project.redo()
        assert project.tree() == mixed


@given(st.lists(st.tuples(st.sampled_from(["agent", "user", "nobody"]), st.integers(0, 2))))
def test_reverting_keeps_exactly_the_users_lines(edits):
    def text(*authors):
        return "".join(
            (f"{author} {at}\n" * count if author in authors else f"old {at}\n") + f"gap {at}\r\n"
            for at, (author, count) in enumerate(edits)
        ).encode()

    assert revert(text(), text("agent"), text("agent", "user")) == text("user")


globs = st.sampled_from(["a", "b", "*", "**", "?", "a*", "[ab]", "[^a]", "*.c", r"\a", "#"])
patterns = st.builds(
    lambda start, parts, end: start + "/".join(parts) + end,
    st.sampled_from(["", "", "/", "!", "!/"]),
    st.lists(globs, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", " "]),
)


@given(
    top=st.lists(patterns, max_size=4),
    nested=st.lists(patterns, max_size=2),
    style=st.sampled_from([("", "\n"), ("\ufeff", "\r\n")]),
)
def test_ignore_patterns_mean_what_they_mean_to_git(tmp_path_factory, top, nested, style):
    root = tmp_path_factory.mktemp("case")
    for folder in ("", "a", "b", "a/a", "a/b", "a/b/a"):
        (root / folder).mkdir(exist_ok=True)
        for name in ("c", "a.c"):
            (root / folder / name).touch()
    for folder, lines in (("", top), ("a", nested)):
        text = style[0] + "".join(line + style[1] for line in lines)
        (root / folder / ".gitignore").write_bytes(text.encode())

    command = "git init -q --template= && git ls-files --others --exclude-per-directory=.gitignore"
    listed = subprocess.check_output(command, shell=True, cwd=root, text=True).splitlines()
    files = [path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts]

    assert set(filterfalse(IgnoredFiles(root).ignores, files)) == {root / name for name in listed}
