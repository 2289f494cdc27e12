"""What undo covers, and that whatever it has no copy of is named before a command can harm it."""

import errno
import mmap
import time

import pytest

from tests.daemon.snapshots.project import Project, tree
from ullage_daemon.snapshots.uncopied import MAX_PATHS
from ullage_daemon.snapshots.versions import FILE_MAX_BYTES, NO_COPY, is_settled

LARGE = f"truncate -s {FILE_MAX_BYTES + 1}"
TAG = "echo 'Signature: 8a477f597d28d172789f06886806bc55'"


@pytest.mark.parametrize(
    "command",
    ["cp .env.example .env", "git clean -qfdx", "rm -r data build", "echo new >build/deep/out"],
)
def test_ignored_and_large_files_are_undone_like_any_others(project, command):
    project.shell(
        """git init -q; printf '.env\\n*.db\\ndata/\\nbuild/' >.gitignore; touch .env.example
        git add .; mkdir -p data build/deep; echo only | tee .env dev.db data/a >build/deep/out
        head -c 9000000 /dev/urandom >video"""
    )
    before = project.tree()
    project.run(command, guarded=True)

    assert project.uncopied() == {}
    assert set(project.verdicts().values()) == {"restore"}
    project.undo()
    assert project.tree() == before


@pytest.mark.parametrize(
    ("folder", "signs"),
    [
        ("node_modules", "touch package.json"),
        ("env", "touch env/pyvenv.cfg"),
        ("out", f"{TAG} >out/CACHEDIR.TAG"),
        ("build", "mkdir build/CMakeFiles"),
        ("target", "touch pom.xml; mkdir target/classes"),
        ("build", "touch build.gradle.kts; mkdir build/tmp"),
    ],
)
def test_a_folder_that_a_tool_makes_is_left_out_and_is_no_loss(project, folder, signs):
    project.shell(f"mkdir -p {folder}/lib; echo made >{folder}/lib/a; {signs}")
    project.run(f"echo again >{folder}/lib/a", "builds", guarded=True)
    assert project.uncopied() == project.verdicts("builds") == {}

    project.run(f"rm -r {folder}; touch new")
    assert project.verdicts() == {folder: "unrestorable", "new": "restore"}
    assert not any(item.is_lost for item in project.plan())


@pytest.mark.parametrize(
    ("folder", "signs"),
    [
        *((name, "true") for name in ("build", "target", "dist", "node_modules", ".venv")),
        ("build", "touch package.json build.gradle; echo build >.gitignore"),
        ("node_modules", "touch package.json; git init -q; git add ."),
        ("env", "touch env/pyvenv.cfg env/my_script.py"),
        ("env", f"touch env/pyvenv.cfg env/my_script.py; {TAG} >env/CACHEDIR.TAG"),
        ("out", "echo something else >out/CACHEDIR.TAG"),
        ("src", "mkdir src/CMakeFiles; touch src/CMakeLists.txt"),
        ("__pycache__", "true"),
    ],
)
def test_a_tracked_or_hand_made_folder_is_the_users_whatever_its_name(project, folder, signs):
    project.shell(f"mkdir -p {folder}/lib; echo mine >{folder}/lib/a; {signs}")
    before = project.tree()
    project.run(f"rm -r {folder}")
    project.undo()

    assert project.tree() == before


def test_the_users_folder_stays_covered_when_a_tool_moves_in(project):
    project.shell("mkdir data; echo mine >data/a")
    project.run("mkdir data/CMakeFiles", "earlier")
    project.run("rm data/a")

    assert project.undo() == ["data/a"]


def test_an_empty_folder_is_left_out_once_a_tool_has_made_it_its_own(project):
    project.run("mkdir build")
    project.run("mkdir build/CMakeFiles; touch build/app")

    assert project.verdicts() == {}


@pytest.mark.parametrize("change", ["git add -f env/lib/a", "touch env/notes"])
def test_a_tools_folder_is_covered_once_the_user_makes_it_theirs(project, change):
    project.shell("git init -q; mkdir -p env/lib; touch env/pyvenv.cfg env/lib/a")
    project.history.prepare()
    project.shell(change)
    project.run("rm env/lib/a")

    assert project.undo() == ["env/lib/a"]


def test_a_file_that_is_too_large_is_named_and_is_lost_if_destroyed_anyway(project):
    project.shell(f"mkdir data; {LARGE} data/big; echo small >data/small")
    assert project.uncopied() == {"data/big": "it is larger than 256 MB"}

    project.run("rm -r data")
    assert [(item.path, item.detail[:11]) for item in project.plan() if item.is_lost] == [
        ("data/big", "It is lost.")
    ]
    assert project.undo() == ["data", "data/small"]
    project.write("data/big", "small now")
    assert project.uncopied() == {}


def test_a_new_file_that_is_too_large_is_deleted_only_if_the_user_agrees(project):
    project.run(f"{LARGE} new")

    assert project.verdicts() == {"new": "conflict"}
    assert project.undo(overwrite=["new"]) == ["new"]


@pytest.mark.parametrize("removing_turn", ["turn", "later"])
def test_undo_keeps_what_may_be_the_last_copy_of_something_lost(project, removing_turn):
    project.shell(f"mkdir data; {LARGE} data/big")
    project.edit("notes", "by a file tool")
    project.run("tar cSf a.tar data")
    project.run("rm -r data", removing_turn)

    assert "last copy" in project.details()["a.tar"]
    assert "notes" in project.undo()
    assert (project.root / "a.tar").exists()


@pytest.mark.parametrize(
    "command", ["mv data moved", "mv data/big big; rm -r data", "mv data/big a", "mv web site"]
)
def test_what_has_no_copy_is_moved_back(project, command):
    project.shell(f"mkdir -p data web/node_modules/x; {LARGE} data/big; echo a | tee a >data/a")
    project.shell("touch web/package.json web/node_modules/x/index.js")

    def listing():
        return sorted(project.shell("find . -type f -printf '%p %s\\n' -o -print").splitlines())

    before = listing()
    project.run(command)
    after = listing()

    assert set(project.verdicts().values()) == {"restore"}
    project.undo()
    assert listing() == before
    project.redo()
    assert listing() == after


def test_many_files_without_a_copy_are_named_by_their_folder(project):
    project.shell(f"mkdir -p videos/raw src; {LARGE} src/one videos/raw/{{0..{MAX_PATHS}}}")

    assert list(project.uncopied()) == ["src/one", "videos/raw"]


def test_a_file_moved_in_from_outside_is_not_deleted_unasked(project):
    project.shell("echo only >../download; echo a >a; touch -t 202001010000 ../download a")
    project.run("mv ../download moved; mv a b")

    assert project.verdicts()["moved"] == "conflict"
    assert project.undo() == ["a", "b"]


def test_files_unpacked_in_the_sandbox_are_not_taken_for_moved_in(project):
    project.shell("echo old >a; touch -t 202001010000 a; tar cf a.tar a; rm a")
    project.run("tar xf a.tar", guarded=True)

    assert project.undo() == ["a"]


def test_fifos_and_link_loops_are_never_opened(project):
    project.shell("mkfifo .gitignore pipe; ln -s loop loop; ln -s /dev/zero zero; ln -s . self")
    project.run("rm pipe zero")

    assert project.verdicts() == {"pipe": "unrestorable", "zero": "restore"}


def test_a_scan_sees_a_write_that_leaves_every_timestamp_alone(tmp_path):
    """A second write to a mapped page is what a write within one tick of the clock looks like."""
    with Project(tmp_path, watch=False) as project:
        project.write("a", "old")
        with (project.root / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:] = b"one"
            with project.history.running("turn"):
                mapped[:] = b"two"

        assert project.undo() == ["a"]
        assert project.read("a") == "one"


def test_changes_are_seen_among_files_that_are_trusted_by_their_stamps(project):
    project.shell("mkdir a b c d e; echo old | tee a/f b/f c/f d/f e/f >stamp; touch -r a/f stamp")
    while not is_settled((project.root / "stamp").stat(), time.time_ns() - 10**8):
        time.sleep(0.1)
    project.history.prepare()
    before = project.tree()
    project.run("echo new >a/f; touch -r stamp a/f; chmod +x b/f; chmod 700 c; touch d/g; rm e/f")

    assert project.undo() == ["a/f", "b/f", "c", "d/g", "e/f"]
    assert project.tree() == before


def test_a_step_looks_only_at_what_changed(tmp_path):
    reported = []
    with Project(tmp_path) as project:
        project.shell("for n in {1..20}; do mkdir $n; touch $n/{1..20}; done")
        project.history.subscribe(lambda _, names: reported.extend(names))
        project.history.prepare()
        assert len(reported) > 400

        reported.clear()
        project.run("touch 7/new")
    assert reported == ["new"]


def test_changes_are_found_after_the_kernels_queue_has_overflowed(tmp_path):
    with Project(tmp_path) as project:
        project.shell("touch a b; mkdir src; echo old >src/a")
        # Holding the watcher's lock keeps it from reading the queue, as a stalled daemon would.
        with project.history.running("turn"), project.history.recorder()._watcher._lock:
            for _ in range(10_000):
                (project.root / "a").touch()
                (project.root / "b").touch()
            (project.root / "src/a").unlink()

        assert project.undo() == ["src/a"]


def test_changes_are_found_when_the_system_allows_no_more_watches(tmp_path, monkeypatch):
    def refuse(*_):
        import ctypes

        ctypes.set_errno(errno.ENOSPC)
        return -1

    with Project(tmp_path) as project:
        project.history.prepare()
        monkeypatch.setattr(project.history.recorder()._watcher, "_add_watch", refuse)
        project.run("mkdir new; touch new/a", "earlier")
        project.run("rm new/a")

        assert project.undo() == ["new/a"]


def test_a_home_folder_is_covered_without_its_programs_state_or_our_own(tmp_path, monkeypatch):
    root = tmp_path / "work space"
    monkeypatch.setenv("HOME", str(root))
    root.mkdir()
    (tmp_path / "state").symlink_to(root / "undo")
    (root / "undo").mkdir()
    with Project(tmp_path, private=[root / "ullage"]) as project:
        project.shell("mkdir .config ullage; touch .config/a .bashrc ullage/log")
        project.run("echo new | tee .config/a .bashrc >ullage/log")

        assert project.verdicts() == {".bashrc": "restore"}
        assert list(project.uncopied()) == [".config"]


def test_folders_past_the_limit_on_files_are_named_and_edits_there_still_undo(tmp_path):
    with Project(tmp_path, max_files=20) as project:
        project.shell("mkdir deep; touch {1..20}; head -c 900000 /dev/urandom >deep/a")
        project.run("rm 1", guarded=True)
        project.edit("deep/new", "text")
        project.run("true", "unguarded")

        assert list(project.uncopied()) == ["deep"]
        assert project.verdicts() == {"1": "restore", "deep/new": "restore"}
        assert "not been listed" in project.details("unguarded")["."]
    assert sum(len(content) for _, content in tree(tmp_path / "state").values()) < 200_000


def test_each_file_is_either_copied_or_named_while_the_first_snapshot_goes_on(tmp_path):
    with Project(tmp_path, first_wait_s=0) as project:
        for number in range(6_000):
            project.write(f"{number % 30}/{number}", str(number))
        before = project.tree()
        with project.history.running("turn", guarded=True) as recording:
            kept = {path for path, _ in recording.uncopied}
            assert {reason for _, reason in recording.uncopied} <= {NO_COPY["pending"]}
            for path in project.root.glob("*/*00*"):
                if kept.isdisjoint([path, *path.parents]):
                    path.write_text("destroyed")
        project.undo()

        assert project.tree() == before
        project.history.prepare()
        assert project.uncopied() == {}
