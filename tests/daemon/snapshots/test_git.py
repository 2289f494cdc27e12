"""Undo of a repository's own state, and git's blobs standing in for copies."""

import shutil
import time

import pytest

from tests.daemon.snapshots.project import Project
from tests.daemon.snapshots.test_undo import in_the_background

START = """
git init -q -b main; echo one >a; mkdir src; seq 100 >src/b; git add .; git commit -qm first
git checkout -qb unpushed; echo work >w; git add w; git commit -qm work; git checkout -q main
echo two >a; git commit -qam second; git tag -am tag v1
echo first >a; git stash -q; echo second >a; git stash -q; echo staged >s; git add s
"""
STATE = (
    "git fsck 2>&1 | grep -v dangling || true; git show-ref --head; git stash list; git status -s"
)
COMMIT = "echo user >u; git add u; git commit -qm users u"


@pytest.fixture(params=["loose", "packed", "borrowed", "borrowed and packed"])
def repository(request, tmp_path):
    with Project(tmp_path, borrow_min_files=1 if "borrowed" in request.param else 99) as project:
        project.shell(START + "git gc -q\n" * ("packed" in request.param))
        settle(project)
        yield project


def settle(project):
    """Git vouches for a file only once its index is newer."""
    time.sleep(0.02)
    project.shell("git update-index -q --refresh --force-write-index || true")


def is_borrowed(project, name):
    recorder = project.history.recorder()
    with recorder._database.transaction():
        return recorder._mirror.entry(bytes(project.root / name)).is_borrowed


def without_new_objects(tree, earlier):
    objects, known = tree[".git"][1]["objects"][1], earlier[".git"][1]["objects"][1]
    for folder in list(objects):
        if folder not in known:
            del objects[folder]
        for name in objects[folder][1].keys() - known[folder][1] if folder in known else ():
            del objects[folder][1][name]
    return tree


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf .git",
        "rm -rf .git a src",
        "git branch -qD unpushed",
        "git stash clear",
        "echo more >>.git/index",
        "git update-index --skip-worktree a",
        "git reset -q --hard HEAD~",
        "git commit -qm more",
        "git checkout -qf unpushed",
        "git rm -qr src; git commit -q --amend -m other",
        "git branch -qD unpushed; git stash clear; git reflog expire --expire=all --all;"
        " git gc -q --prune=now; rm -r src",
        "find . -type f -exec shred -f {} +",
        "mv .git git.old; rm src/b",
        "rm -rf .git; git init -q; git add .; git commit -qm fresh",
    ],
)
def test_what_a_command_did_to_a_repository_is_undone_and_redone(repository, command):
    before = repository.tree()
    repository.run(command, guarded=True)
    after = repository.tree()

    assert repository.verdicts()[".git"] == "restore"
    assert set(repository.verdicts().values()) == {"restore"}
    repository.undo()
    assert without_new_objects(repository.tree(), before) == before
    assert repository.shell("git fsck --no-dangling 2>&1") == b""
    repository.redo()
    assert {**repository.tree(), ".git": None} == {**after, ".git": None}


def test_looking_at_a_repository_is_nothing_to_undo_and_stands_in_no_undos_way(repository):
    repository.run("touch a; git status; git log; git diff", "looks")
    assert repository.verdicts("looks") == {}

    state = repository.shell(STATE)
    repository.run("git commit -qm more")
    repository.shell("touch a src/b; git status; touch .git/FETCH_HEAD")
    assert repository.undo() == [".git"]
    assert repository.shell(STATE) == state


@pytest.mark.parametrize("then", ["true", "git gc -q"])
@pytest.mark.parametrize(
    "command",
    [
        "git commit -qm more",
        "git checkout -qb feature",
        "git reset -q --hard HEAD~",
        "git gc -q",
        "git branch -qD unpushed",
        "rm -rf .git; git init -q",
    ],
)
def test_a_commit_that_the_user_made_since_is_never_discarded(repository, command, then):
    repository.run(command)
    repository.shell(f"{COMMIT}; {then}")
    head = repository.shell("git rev-parse HEAD; git symbolic-ref HEAD")
    repository.undo(overwrite=[".git"])

    assert repository.shell("git rev-parse HEAD; git symbolic-ref HEAD") == head
    assert repository.shell("git fsck --no-dangling 2>&1; git status -s u") == b""
    assert repository.shell("git show unpushed:w") == b"work\n"


def test_deleted_branches_and_stashes_come_back_beside_the_users_later_ones(repository):
    old = repository.shell("git rev-parse --short=10 main").decode().strip()
    repository.run("git branch -qD unpushed; git stash clear; git commit -qm more")
    repository.shell(f"{COMMIT}; echo third >a; git stash -q")

    assert f"main was at {old}" in repository.details()[".git"]
    assert repository.undo() == [".git"]
    shown = repository.shell("git show unpushed:w stash@{0}:a stash@{1}:a stash@{2}:a")
    assert shown.split() == [b"work", b"third", b"second", b"first"]
    assert repository.undo() == []


def test_a_new_branch_that_the_user_has_checked_out_stays(repository):
    repository.run("git branch feature")
    repository.shell("git checkout -q feature")

    assert repository.verdicts() == {".git": "unrestorable"}


def test_a_commit_made_while_a_background_command_runs_is_never_discarded(repository):
    with in_the_background(repository):
        repository.shell(COMMIT)
        head = repository.shell("git rev-parse HEAD")
        repository.undo(overwrite=[".git"])

        assert repository.shell("git rev-parse HEAD") == head


@pytest.mark.parametrize("command", ["git init -q", "git clone -q ../origin clone"])
def test_a_new_repository_goes_unless_the_user_has_committed_in_it(project, command):
    project.shell("git init -q ../origin; git -C ../origin commit -q --allow-empty -m first")
    project.run(command)
    project.undo()
    assert project.tree() == {}

    project.redo()
    project.shell(f"cd clone 2>/dev/null || true; {COMMIT}")
    project.undo("undo undo turn", overwrite=[".git", "clone/.git"])
    assert project.shell("cd clone 2>/dev/null || true; git show HEAD:u") == b"user\n"


def test_nested_repositories_and_submodules_come_back_and_nothing_they_name_is_run(tmp_path):
    with Project(tmp_path, borrow_min_files=1) as project:
        project.shell(
            """git init -q ../library; echo old >../library/a; git -C ../library add a
            git -C ../library commit -qm first; git clone -q ../library nested; git init -q
            git -c protocol.file.allow=always submodule -q add ../library module; echo old >a
            git add a; git commit -qm first; sleep 0.02; git -C nested status; git -C module status
            git config core.fsmonitor 'touch ../ran'; git config filter.x.clean 'touch ../ran'
            git -C nested config core.fsmonitor 'touch ../../ran'
            echo '* filter=x' >.gitattributes"""
        )
        before = project.tree()
        project.run("rm -rf nested module a .git/modules")

        assert project.undo() == sorted(project.verdicts("undo turn"))
        assert project.tree() == before
    assert not (tmp_path / "ran").exists()


def test_a_subfolder_is_covered_with_its_whole_checkout(tmp_path):
    with Project(tmp_path, root="top") as top:
        top.shell(START)
        state = top.shell(STATE)
    with Project(tmp_path, root="top/src") as project:
        project.run("git checkout -qf unpushed; git commit -q --allow-empty -am x; rm ../a")
        project.undo()

    assert top.shell(STATE) == state


def test_a_worktree_is_covered_with_the_git_folder_that_it_shares(tmp_path):
    with Project(tmp_path, root="main") as main:
        main.shell(START + "git worktree add -q ../linked")
    with Project(tmp_path, root="linked") as project:
        state = project.shell(STATE)
        project.run("git rm -q a; git commit -qm less; git branch -qD unpushed; git stash clear")
        project.undo()
        assert project.shell(STATE) == state

        with project.history.running("overlapped"):
            main.shell(COMMIT)
        assert list(project.verdicts("overlapped").values()) == ["conflict"]


def stored_bytes(project):
    project.history.close()
    return sum(file.stat().st_size for file in project.state_dir.iterdir())


def test_a_clean_tracked_file_is_not_copied_beside_gits_own_copy(tmp_path):
    with Project(tmp_path, borrow_min_files=1) as project:
        project.shell("git init -q; head -c 2000000 /dev/urandom >a; git add a")
        settle(project)
        project.history.prepare()

        assert stored_bytes(project) < 2_500_000


@pytest.mark.parametrize(
    "setting",
    [
        "git config core.autocrlf input; git add a",
        "echo '* text=auto' >.gitattributes; git add a",
        "git -c core.autocrlf=input add a",
        "echo '* ident' >.gitattributes; git add a",
        "git config filter.x.clean 'tr a-z A-Z'; echo 'a filter=x' >.gitattributes; git add a",
        "git add a; git update-index --assume-unchanged a; sed -i s/one/two/ a",
        "git add a; git update-index --skip-worktree a; sed -i s/one/two/ a",
        "git add -N a",
        "git add a; chmod 600 a",
        "git add a; rm -rf .git/objects/??",
    ],
)
def test_a_file_that_differs_from_its_blob_comes_back_as_it_was(tmp_path, setting):
    with Project(tmp_path, borrow_min_files=1) as project:
        project.write("a", "one\r\n$Id: 1 $\n")
        project.shell(f"sleep 0.02; git init -q; {setting}")
        before = project.tree()
        project.run("rm a")
        project.undo()

        assert project.tree() == before


@pytest.mark.parametrize("by_a_command", [True, False])
@pytest.mark.parametrize("loss", ["rm -rf .git", "git rm -qr --cached .; git prune"])
def test_files_are_copied_once_git_no_longer_has_them(tmp_path, loss, by_a_command):
    with Project(tmp_path, borrow_min_files=1) as project:
        project.shell("git init -q; echo only >a; git add a")
        settle(project)
        project.history.prepare()
        assert is_borrowed(project, "a")

        project.run(loss, "earlier") if by_a_command else project.shell(loss)
        project.history.forget(["earlier"])
        project.run("rm a", guarded=True)
        assert project.undo() == ["a"]


@pytest.mark.parametrize(
    "command", ["ln src/a twin; echo new >twin", "rm -r src", "chmod 600 src/a", "touch src/new"]
)
def test_files_left_to_git_are_undone_by_a_later_daemon(tmp_path, command):
    with Project(tmp_path, borrow_min_files=1) as project:
        project.shell("git init -q; mkdir src; echo a >src/a; echo b >src/b; git add .")
        settle(project)
        project.history.prepare()
        before = project.tree()

    with Project(tmp_path, borrow_min_files=1) as project:
        project.run(command, guarded=True)
        project.undo()
        assert project.tree() == before
        assert is_borrowed(project, "src/b") == (command != "rm -r src")


def test_without_room_for_copies_gits_objects_are_named_and_its_files_still_undo(tmp_path):
    with Project(tmp_path, borrow_min_files=1, disk_reserve_bytes=2**60) as project:
        project.shell("git init -q --template=; echo one >a; echo two >b; git add .")
        settle(project)
        uncopied = project.uncopied()
        assert all(name.startswith(".git/") for name in uncopied)
        assert sum(name.startswith(".git/objects/") for name in uncopied) == 2

        project.run("rm a", guarded=True)
        assert project.undo() == ["a"]
        project.run("rm -rf .git b", "approved")
        assert [item.path for item in project.plan("approved") if item.is_lost] == [".git", "b"]


def test_very_many_loose_objects_are_copied_after_the_rest(tmp_path):
    with Project(tmp_path) as project:
        project.shell("git init -q; mkdir .git/objects/17; touch .git/objects/17/{1..50}")
        project.history.prepare()
        before = project.tree()
        assert project.uncopied() == {}

        with project.history.running("turn", guarded=True):
            shutil.rmtree(project.root / ".git")
        project.undo()
        assert project.tree() == before
