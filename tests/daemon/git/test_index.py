"""The index is read as git reads it, in every format that git writes."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.git.index import GitIndex, read_index

NAMES = ["a", "dir/b", "dir/" + "long" * 50, "dir/z", "dir.txt", "报告"]


def names_in(index):
    return [os.fsdecode(name) for name in index.ending_in(b"")]


def git(top, *arguments):
    options = ["-c", "user.name=User", "-c", "user.email=user@example.com"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", *options, *arguments], cwd=top, env=environment)


def checkout(top, *options):
    (top / "dir").mkdir(parents=True)
    for name in NAMES:
        (top / name).write_text(name)
        os.utime(top / name, (10**9, 10**9))
    git(top, "init", "-q", *options)
    git(top, "add", ".")
    git(top, "commit", "-qm", "first")


@pytest.mark.parametrize("options", [[], ["--object-format=sha256"]])
@pytest.mark.parametrize(
    "change", ["--refresh", "--index-version=4", "--split-index", "--skip-worktree a"]
)
def test_the_names_are_those_that_git_lists(tmp_path, options, change):
    checkout(tmp_path, *options)
    git(tmp_path, "update-index", *change.split())
    index = read_index(tmp_path)

    assert sorted(names_in(index)) == sorted(NAMES)
    assert index.tracks("dir/b")
    assert index.tracks_under("dir")
    assert not index.tracks("dir")
    assert not index.tracks_under("di")


def test_a_worktree_has_its_own_index_and_a_plain_folder_has_none(tmp_path):
    checkout(tmp_path / "main")
    git(tmp_path / "main", "worktree", "add", "-q", "../linked")
    git(tmp_path / "linked", "rm", "-q", "a")

    assert read_index(tmp_path / "main").tracks("a")
    assert sorted(names_in(read_index(tmp_path / "linked"))) == sorted(NAMES[1:])
    assert names_in(read_index(tmp_path)) == []


def test_a_blob_is_named_only_for_a_file_that_is_as_git_last_read_it(tmp_path):
    checkout(tmp_path)
    git(tmp_path, "update-index", "--assume-unchanged", "dir/z")
    (tmp_path / "dir/b").write_text("DIR/B")
    os.utime(tmp_path / "dir/b", (10**9, 10**9))

    def blob(name):
        statuses = {name.encode(): (tmp_path / name).lstat()}
        return read_index(tmp_path).blobs_of(b"", statuses).get(name.encode())

    assert blob("a").hex() == git(tmp_path, "rev-parse", ":a").decode().strip()
    assert blob("dir/b") is blob("dir/z") is None
    os.utime(tmp_path / ".git/index", (10**9, 10**9))
    assert blob("a") is None


@given(st.sampled_from([2, 3, 4]), st.binary(max_size=200))
def test_a_damaged_index_yields_no_more_names_than_it_has_room_for(version, rest):
    index = GitIndex(b"DIRC\0\0\0" + bytes([version]) + b"\xff" * 4 + rest)

    assert len(index) <= len(rest) // 62
