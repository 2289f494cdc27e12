"""What undo puts back, and what it leaves to the user."""

import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.daemon.snapshots.project import Project, tree
from ullage_daemon.snapshots.blame import PROMPT_NS

LINES = "".join(f"line {number}\n" for number in range(1, 10))
START = "mkdir -p src/deep empty; echo a >a; echo b >src/b; echo c >src/deep/c; ln -s ./src/ link"


@pytest.mark.parametrize(
    "command",
    [
        "echo changed >a; rm src/b; echo new >new",
        "rm -r src empty",
        "mkdir -p x/y/z; echo new >x/y/new",
        "mv src lib",
        "mv a A",
        "chmod 755 a; chmod 700 src",
        "rm link; ln -s nowhere link; ln -s loop loop",
        "rm a; mkdir a; echo inner >a/inner",
        "rm -r src; echo file >src",
        "mv src lib; ln -s lib src",
        "rm link; cp -r src link",
        "rm a; ln -s src/b a",
        "printf '\\0\\377' >a; : >src/b",
        "echo 新 >'报告 1.txt'; echo odd >$'new\\nline'; echo dash >./-rf",
        "cp -p a old; echo z >a; touch -r old a; rm old",
        "seq 200000 >a",
        "ln -f src/b a",
        "ln a twin; echo both >>twin",
        "mv src lib; mkdir src; echo new >src/b; echo new >lib/b",
        "mv src/deep deep; rm -r src; mv deep src",
        "head -c 9000000 /dev/urandom >a",
    ],
)
def test_a_command_is_undone_and_redone_exactly(project, command):
    project.shell(START)
    before = project.tree()
    project.run(command)
    after = project.tree()
    verdicts = project.verdicts()

    assert set(verdicts.values()) == {"restore"}
    assert project.tree() == after
    assert project.undo() == list(verdicts)
    assert project.tree() == before
    assert project.verdicts() == {}
    project.redo()
    assert project.tree() == after


def test_hard_links_stay_linked(project):
    project.shell("echo old >a; ln a twin")
    project.run("echo new >a")

    assert project.undo() == ["a", "twin"]
    assert project.read("twin") == "old\n"
    assert (project.root / "a").samefile(project.root / "twin")


def test_a_write_through_a_hard_link_in_another_folder_is_seen_under_both_names(project):
    project.shell("mkdir x y; echo old >x/a")
    project.run("ln x/a y/twin", "earlier")
    project.run("echo new >y/twin; rm y/twin")

    assert project.undo() == ["x/a", "y/twin"]
    assert project.read("x/a") == "old\n"


def test_the_top_folders_own_permissions_come_back(project):
    project.root.chmod(0o750)
    project.run("chmod -R 777 .")

    assert project.undo() == ["."]
    assert project.root.stat().st_mode & 0o777 == 0o750


def test_a_workspace_that_was_deleted_whole_comes_back(project):
    project.shell(START)
    before = project.tree()
    project.run('rm -r "$PWD"')
    project.undo()

    assert project.tree() == before


def test_a_name_that_is_not_text_is_shown_as_text_and_restored(project):
    project.shell("echo old >$'caf\\351'")
    project.run("rm caf*")

    assert project.undo() == ["caf\\xe9"]
    assert project.read(os.fsdecode(b"caf\xe9")) == "old\n"


def test_a_write_takes_the_folders_that_it_made_with_it(project):
    project.edit("x/y/new", "text")

    assert project.undo() == ["x", "x/y", "x/y/new"]
    assert project.tree() == {}
    project.redo()
    assert project.read("x/y/new") == "text"


@pytest.mark.parametrize("name", [".env", "node_modules/a/index.js", "../outside"])
def test_an_edit_is_undone_even_where_commands_are_not_watched(project, name):
    project.write("package.json", "{}")
    project.write(name, "old")
    project.history.prepare()
    project.edit(name, "new")

    assert project.undo() == [str(project.root.parent / "outside") if ".." in name else name]
    assert project.read(name) == "old"


def test_a_call_that_fails_is_still_recorded(project):
    with pytest.raises(Exception, match="exit status"):
        project.run("touch half; false")

    assert project.undo() == ["half"]


def test_a_turn_that_ends_where_it_began_has_nothing_to_undo(project):
    project.write("a", "old")
    project.edit("a", "new")
    project.run("printf old >a; touch scratch")
    project.run("rm scratch; touch a")

    assert project.verdicts() == project.verdicts("unknown") == {}


def test_the_users_edits_before_between_and_after_calls_are_kept(project):
    project.write("a", LINES)
    project.history.prepare()
    project.shell("sed -i 's/line 1/before/' a; touch before")
    project.run("sed -i 's/line 3/agent/' a")
    project.shell("sed -i 's/line 5/between/' a; touch between")
    project.edit("a", project.read("a").replace("line 7\n", "agent\nagain\n"))
    project.shell("sed -i 's/line 9/after/' a; chmod +x a; touch after")
    mixed = project.tree()

    assert project.undo() == ["a"]
    assert project.read("a") == (
        LINES.replace("line 1", "before").replace("line 5", "between").replace("line 9", "after")
    )
    assert os.access(project.root / "a", os.X_OK)
    assert set(project.tree()) == {"a", "before", "between", "after"}
    assert project.verdicts() == {}
    project.redo()
    assert project.tree() == mixed


def test_an_earlier_turn_is_undone_without_a_later_one(project):
    project.write("a", LINES)
    project.edit("a", LINES.replace("line 2", "first"), "first")
    project.run("sed -i 's/line 8/second/' a", "second")

    project.undo("first")

    assert project.read("a") == LINES.replace("line 8", "second")


@pytest.mark.parametrize(
    ("agent", "user"),
    [
        ("echo agent >a", "echo user >a"),
        ("echo agent >a", "rm a"),
        ("rm a", "echo user >a"),
        ("echo agent >new", "echo user >>new"),
        ("printf '\\0' >>a", "sed -i 1d a"),
        ("echo agent >a", "rm a; ln -s elsewhere a"),
    ],
)
def test_a_conflict_waits_for_the_user_and_overwriting_is_reversible(project, agent, user):
    project.write("a", LINES)
    before = project.tree()
    project.run(agent)
    project.shell(user)
    mixed = project.tree()
    [(path, verdict)] = project.verdicts().items()

    assert verdict == "conflict"
    assert project.undo() == []
    assert project.tree() == mixed
    assert project.undo(overwrite=[path]) == [path]
    assert project.tree() == before
    project.redo()
    assert project.tree() == mixed


def test_a_new_folder_stays_if_the_user_has_put_a_file_in_it(project):
    project.run("mkdir docs; touch docs/agent")
    project.shell("touch docs/user")

    assert list(project.verdicts()) == project.undo() == ["docs/agent"]
    assert (project.root / "docs/user").exists()


def test_undo_never_reaches_through_a_link_that_replaced_a_folder(project, tmp_path):
    project.shell("mkdir src ../other; echo old >src/gone; echo new >../other/new")
    project.run("rm src/gone; echo new >src/new")
    project.shell("rm -r src; ln -s ../other src")
    other = tree(tmp_path / "other")

    assert project.verdicts() == {"src/gone": "unrestorable"}
    assert project.undo(overwrite=["src/gone", "src/new"]) == []
    assert tree(tmp_path / "other") == other


@pytest.fixture(params=["one daemon", "two daemons"])
def other(request, project, tmp_path):
    """The same workspace, as another conversation reaches it."""
    if request.param == "one daemon":
        yield project
    else:
        with Project(tmp_path) as second:
            second.history.prepare()
            yield second


def test_another_conversations_edit_during_a_command_is_its_own(project, other):
    with project.history.running("turn"):
        project.shell("touch mine")
        other.edit("new/theirs", "text", "other")

    assert project.verdicts() == {"mine": "restore"}
    assert project.verdicts("other") == {"new": "restore", "new/theirs": "restore"}


def test_only_what_changed_while_two_commands_ran_is_in_doubt(project, other):
    with project.history.running("turn"):
        project.shell("touch early")
        other.run("touch either", "other")
        project.shell("touch late")

    assert project.verdicts() == {"early": "restore", "either": "conflict", "late": "restore"}
    assert project.verdicts("other") == {"either": "conflict"}


def test_overlapping_commands_of_one_turn_raise_no_doubt(project):
    with project.history.running("turn"):
        project.run("touch new")

    assert project.verdicts() == {"new": "restore"}


def test_only_a_change_in_the_middle_of_a_long_command_may_be_the_users(project):
    project.shell("touch deleted; mkdir src; touch src/a")
    with project.history.running("turn"):
        project.shell("touch first")
        time.sleep(PROMPT_NS / 1e9 + 0.1)
        project.shell("touch middle; rm deleted")
        time.sleep(0.6)
        (project.root / "last").touch()
    verdicts = project.verdicts()

    assert verdicts["middle"] == "conflict"
    assert verdicts["first"] == verdicts["deleted"] == "restore"


def test_what_the_user_saved_during_a_command_that_then_wiped_it_is_put_aside(project):
    project.write("a", "old")
    with project.history.running("turn"):
        time.sleep(PROMPT_NS / 1e9 + 0.1)
        project.write("a", "the user's")
        project.history.recorder().snapshot(is_mid_command=True)
        project.write("a", "old")

    assert Path(project.details()["a"].partition(" see ")[2]).read_text() == "the user's"


def test_snapshots_are_taken_while_a_command_runs(project):
    reported = threading.Event()
    project.history.subscribe(lambda _, names: "saved" in names and reported.set())
    with project.history.running("turn"):
        project.write("saved", "")

        assert reported.wait(60)


@contextmanager
def in_the_background(project, turn="turn"):
    finished = threading.Event()
    with project.history.running(turn) as recording:
        recording.finished = finished
    yield
    finished.set()


def test_what_a_background_command_destroys_is_undone(project):
    project.shell(START)
    before = project.tree()
    with in_the_background(project):
        project.shell("rm -r src; echo changed >a")

        assert project.verdicts()["src/b"] == "restore"
        assert "background" in project.details()["a"]
        project.undo(overwrite=["a"])
        assert project.tree() == before


def test_a_background_command_casts_no_doubt_on_later_commands_or_on_its_turns_edits(project):
    project.write("a", LINES)
    project.edit("a", LINES.replace("line 2", "agent"))
    with in_the_background(project):
        project.shell("sed -i 's/line 8/user/' a")
        project.run("touch later", "next")

        assert project.verdicts("next") == {"later": "restore"}
        assert project.undo() == ["a"]
        assert project.read("a") == LINES.replace("line 8", "user")


@pytest.mark.parametrize("name", ["a", "empty/inner/a", "empty/new/a"])
def test_a_first_snapshot_during_an_edit_blames_it_for_no_folder_that_was_there(tmp_path, name):
    with Project(tmp_path) as project:
        (project.root / name).parent.with_name("inner").mkdir(parents=True, exist_ok=True)
        before = tree(project.root)

        with project.history.editing("turn", project.root / name):
            project.write(name, "new")
            project.history.prepare()
        project.undo()

        assert project.root.is_dir()
        assert tree(project.root) == before
