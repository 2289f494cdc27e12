"""The store under restarts, kills, a full disk and old age."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon.snapshots.project import Project
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.snapshots.database import FILE_NAME
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.versions import NO_COPY


def in_another_process(base, script, *, prelude="", launcher=()):
    """Run a script that has the `project` in `base`."""
    source = (
        f"import os, pathlib, resource, signal, sys, threading\n{prelude}\n"
        "from tests.daemon.snapshots.project import Project\n"
        f"project = Project(pathlib.Path({str(base)!r}))\n"
        "def die(): os.kill(os.getpid(), signal.SIGKILL)\n"
    ) + textwrap.dedent(script)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run([*launcher, sys.executable, "-c", source], env=environment).returncode


def stored_bytes(base):
    return sum(file.stat().st_size for file in (base / "state").iterdir())


def test_the_store_is_private_and_outlives_its_daemon(tmp_path):
    (tmp_path / "state").mkdir(0o755)
    with Project(tmp_path) as project:
        project.write("a", "old")
        project.run("rm a")

    with Project(tmp_path) as project:
        project.history.prepare()
        assert project.undo() == ["a"]
    assert project.state_dir.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("call", ["running('turn')", "editing('turn', project.root / 'a')"])
def test_a_call_whose_daemon_was_killed_can_be_undone_if_the_user_agrees(project, tmp_path, call):
    project.write("a", "old")
    script = f"with project.history.{call}: project.write('a', 'new'); die()"

    assert in_another_process(tmp_path, script) == -signal.SIGKILL
    assert project.verdicts() == {"a": "conflict"}
    project.run("touch later", "next")
    assert project.verdicts("next") == {"later": "restore"}
    assert project.undo(overwrite=["a"]) == ["a"]
    assert project.read("a") == "old"


def test_a_first_snapshot_that_was_killed_is_finished_by_the_next_daemon(project, tmp_path):
    project.shell("for n in {1..30}; do mkdir $n; touch $n/{1..100}; done")
    script = """
        opened = iter(range(2000))
        sys.addaudithook(lambda event, _: event == "open" and next(opened, None) is None and die())
        project.history.prepare()
    """

    assert in_another_process(tmp_path, script) == -signal.SIGKILL
    project.run("rm 1/1 30/100")
    assert project.undo() == ["1/1", "30/100"]


def test_an_undo_that_was_killed_can_be_finished_or_taken_back(project, tmp_path):
    project.shell("touch {1..6}")
    before = project.tree()
    project.run("for n in {1..6}; do echo new >$n; done")
    after = project.tree()
    script = """
        third = project.root / "3"
        sys.addaudithook(lambda event, _: event == "open" and not third.stat().st_size and die())
        project.undo()
    """

    assert in_another_process(tmp_path, script) == -signal.SIGKILL
    assert list(project.verdicts()) == ["4", "5", "6"]
    project.undo("undo turn", overwrite=["3"])
    assert project.tree() == after
    project.undoer.undo([ChangeSetState("turn")], ["again"], [])
    assert project.tree() == before


def test_a_full_disk_fails_no_call_and_is_reported_even_after_a_restart(project, tmp_path):
    project.write("a", "old")
    script = """
        project.history.prepare()
        project.shell("head -c 2000000 /dev/urandom >big")
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, unlimited[1]))
        project.run("rm big")
        project.edit("a", "new")
        assert project.verdicts() == {".": "unrestorable", "a": "unrestorable"}
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        project.run("touch later", "next")
        die()
    """

    assert in_another_process(tmp_path, script) == -signal.SIGKILL
    assert project.read("a") == "new"
    assert project.verdicts() == {".": "unrestorable", "a": "unrestorable"}
    assert "free space" in project.details()["."]
    assert project.undo("next") == ["later"]


def test_the_users_work_is_not_overwritten_unless_it_could_be_copied(tmp_path):
    with Project(tmp_path, store_max_bytes=500_000) as project:
        project.edit("a", "agent")
        project.shell("head -c 9000000 /dev/urandom >a")
        users = project.tree()

        with pytest.raises(RefusedError, match="no copy of your version"):
            project.undo(overwrite=["a"])
        assert project.tree() == users


def images(folder, count, size_bytes=20_000):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(os.urandom(size_bytes))


def test_a_project_of_images_that_outweigh_the_store_leaves_room_for_its_source(tmp_path):
    with Project(tmp_path, store_max_bytes=2_000_000) as project:
        images(project.root / "assets", 115)
        project.shell("mkdir src; seq 20000 >src/main.py; echo old >src/other.py")
        before = project.tree()
        project.edit("src/main.py", "new")
        project.run("rm src/other.py", guarded=True)

        assert project.uncopied() == {"assets": NO_COPY["no room"]}
        assert project.undo() == ["src/main.py", "src/other.py"]
        assert project.tree() == before
    assert stored_bytes(tmp_path) < 500_000


def test_an_edit_has_room_in_a_store_that_commands_have_filled(tmp_path):
    with Project(tmp_path, store_max_bytes=1_000_000) as project:
        with project.history.running("turn"):
            images(project.root / "made", 80)
        project.write("a", text := os.urandom(200_000).hex())
        project.edit("a", "new")

        assert "a" in project.undo()
        assert project.read("a") == text


def test_the_store_leaves_the_disks_reserve_alone_and_edits_still_undo(tmp_path):
    with Project(tmp_path, disk_reserve_bytes=2**60) as project:
        images(project.root / "data", 100)
        project.write("a", "old")
        project.history.prepare()
        project.edit("a", "new")

        assert project.uncopied() == {"data": NO_COPY["no room"]}
        assert project.undo() == ["a"]
    assert stored_bytes(tmp_path) < 200_000


def test_a_project_that_is_larger_than_the_disks_free_space_does_not_fill_it(tmp_path):
    mount = f"mount -t tmpfs -o size=90m none {shlex.quote(str(tmp_path))}"
    if subprocess.run(["sh", "-c", f'unshare -rm sh -c "{mount}"'], check=False).returncode:
        pytest.skip("no file system can be mounted here")
    script = """
        import shutil
        project = Project(project.root.parent, disk_reserve_bytes=2**30)
        project.shell("mkdir data; head -c 60000000 /dev/urandom | split -b 200000 - data/")
        project.write("a", "old")
        project.history.prepare()
        project.edit("a", "new")
        assert list(project.uncopied()) == ["data"]
        assert project.undo() == ["a"]
        assert shutil.disk_usage(project.root).free > 30_000_000
    """
    launcher = ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "-"]

    assert in_another_process(tmp_path, script, launcher=launcher) == 0


def test_files_are_copied_once_there_is_room_again(tmp_path):
    with Project(tmp_path, disk_reserve_bytes=2**60) as project:
        project.write("a", "old")
        assert list(project.uncopied()) == ["a"]

    with Project(tmp_path) as project:
        project.history.prepare()
        assert project.uncopied() == {}


def test_versions_of_a_growing_file_share_their_pieces(tmp_path):
    with Project(tmp_path) as project:
        project.shell("head -c 3000000 /dev/urandom >log")
        before = project.tree()
        for _ in range(5):
            project.run("echo line >>log")
        project.undo()

        assert project.tree() == before
    assert stored_bytes(tmp_path) < 4_500_000


def test_nothing_is_stored_before_a_call_that_may_change_files(project):
    project.write("a", "old")
    project.history.remove_idle_stores()
    project.history.forget(["turn"])

    assert not project.state_dir.exists()


def test_the_store_goes_with_the_last_conversation_unless_it_has_others_calls(project, tmp_path):
    project.run("touch a", "one:1")
    project.run("touch b", "two:1")
    project.history.forget(["one:"], is_last=True)
    assert project.verdicts("two:1") == {"b": "restore"}

    with Project(tmp_path) as other:
        other.history.forget(["two:"], is_last=True)
    assert not project.state_dir.exists()
    project.run("rm a", "three:1")
    assert project.undo("three:1") == ["a"]


def test_any_daemon_removes_the_stores_that_have_been_idle_for_a_month(tmp_path):
    stores = tmp_path / "stores"
    for name, days in (("idle", 31), ("used", 29)):
        (stores / name).mkdir(parents=True)
        (stores / name / "undo-1.sqlite").touch()
        os.utime(stores / name / "undo-1.sqlite", (0, time.time() - days * 86_400))
        os.utime(stores / name, (0, 0))
    History(tmp_path, stores / "own").remove_idle_stores()

    assert [store.name for store in stores.iterdir()] == ["used"]


def test_a_damaged_store_fails_no_call_and_says_what_to_do(project):
    project.state_dir.mkdir()
    (project.state_dir / FILE_NAME).write_text("not a database" * 100)
    project.history.prepare()
    project.run("touch new")

    assert list(project.uncopied()) == ["."]
    assert f"delete {project.state_dir}" in project.details()["."]
    with pytest.raises(RefusedError, match="undo store failed"):
        project.undo()


def test_a_python_without_sqlite_is_named(tmp_path):
    script = """
        project.run("touch new")
        assert "lacks _sqlite3" in project.details()["."]
    """

    assert in_another_process(tmp_path, script, prelude="sys.modules['_sqlite3'] = None") == 0


def test_permissions_that_bind_an_ordinary_user_do_not_stop_undo(tmp_path):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")
    launcher = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    script = """
        project.shell("mkdir locked shut; echo old | tee locked/a shut/a secret >read-only")
        project.shell("chmod 555 locked; chmod 444 read-only")
        before = project.tree()
        project.run("chmod +w locked read-only; rm locked/a; touch locked/b; chmod -w locked")
        project.run("echo new >read-only; chmod 400 read-only; chmod 0 shut")
        project.run("mkdir -p cache/x; touch cache/x/a; chmod -R a-w cache")
        project.undo()
        assert project.tree() == before, project.details()

        project.shell("chmod 200 secret")
        project.shell("mkdir closed; touch closed/a; chmod 0 closed")
        assert list(project.uncopied()) == ["closed", "secret"]
        project.run("echo new >secret", "next")
        assert "could not be read" in project.details("next")["secret"]
    """

    assert in_another_process(tmp_path, script, launcher=launcher) == 0


def test_old_turns_are_pruned_and_say_so(tmp_path):
    with Project(tmp_path) as project:
        project.shell("head -c 1000000 /dev/urandom >big; echo old >kept")
        project.run("rm big")
    with Project(tmp_path) as project:
        project.history.prepare()
        assert project.verdicts() == {"big": "restore"}

    with Project(tmp_path, keep_days=0) as project:
        project.history.prepare()
        assert "removed" in project.details()["."]
        project.run("rm kept", "next")
        assert project.undo("next") == ["kept"]
    assert stored_bytes(tmp_path) < 200_000


def test_the_oldest_turns_make_room_when_the_store_is_nearly_full(tmp_path):
    with Project(tmp_path, store_max_bytes=1_200_000) as project:
        for turn in "1234567":
            project.run("head -c 200000 /dev/urandom >big", turn)

        assert project.verdicts("1") == {".": "unrestorable"}
        assert project.undo("7") == ["big"]


def test_many_threads_in_two_daemons_each_keep_their_own_changes(project, tmp_path):
    with Project(tmp_path) as second, ThreadPoolExecutor(6) as threads:

        def work(number):
            daemon = (project, second)[number % 2]
            for step in range(10):
                daemon.edit(f"file {number}", str(step), f"edits {number}")
                daemon.run("true", f"commands {number}")

        list(threads.map(work, range(6)))

    for number in range(6):
        assert project.verdicts(f"edits {number}") == {f"file {number}": "restore"}
        assert project.verdicts(f"commands {number}") == {}
