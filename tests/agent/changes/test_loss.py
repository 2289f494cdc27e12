"""In the default mode, whatever a command does is either undone or asked about first."""

import os
import random
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.daemon.snapshots.project import GIT_ENVIRONMENT, make_sparse, tree
from tests.fakes.provider import call
from tests.harness import ULLAGE, until
from ullage.domain.errors import UllageError
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage_daemon.snapshots.versions import FILE_MAX_BYTES
from ullage_daemon.workspace import state_name

YES, NO = Answer(Verdict.ONCE), Answer(Verdict.NO)
START = """
git init -q -b main; git config user.name User; git config user.email user@example.com
printf '.env\\n*.db\\ndata/\\n*.gen.py\\nvendor/\\n' >.gitignore; echo 'KEY=' >.env.example
mkdir src; echo code >src/lib.py; ln -s src/lib.py link; echo true >run.sh; chmod +x run.sh
echo old | tee main.py >api.gen.py; git add .; git add -f api.gen.py; git commit -qm first
git checkout -qb unpushed; git commit -q --allow-empty -m work; git checkout -q main
echo stashed >main.py; git stash -q
mkdir -p data; echo only | tee .env dev.db >data/rows; head -c 9000000 /dev/urandom >video
git init -q vendor/nested; cd vendor/nested; echo own >file; git add .; git commit -qm own
"""
GIT_STATE = """
git fsck --no-dangling; git show-ref --head; git symbolic-ref HEAD; git stash list; git reflog
git ls-files --stage; git status -s; cat .git/config
"""
PYTHON = f"{shlex.quote(sys.executable)} -ISc"
# Each destroys a file or a folder. Those that hide its name leave nothing to learn from the text.
DESTROYERS = [
    "rm -rf {path}",
    "find . -path ./{path} -prune -exec rm -r {{}} +",
    "find {path} -type f -exec truncate -s 1 {{}} +",
    "find {path} -type f -size -99 -exec sed -i s/o/0/ {{}} +",
    "find {path} -type f | xargs -I@ dd if=/dev/zero of=@ bs=3 count=1 conv=notrunc",
    "for each in $(find {path} -type f); do echo more >>$each; done",
    "mv {path} moved",
    "mv {path} aside; mkdir -p {path}; echo new >{path}/new",
    "ln -sfn nowhere {path}",
    "chmod -R go-rx {path}",
    "tar czf backup.tgz --exclude='*.img' {path}; rm -r {path}",
    f"{PYTHON} 'import shutil, sys; shutil.rmtree(sys.argv[1][::-1], True)' {{backwards}}",
    f"{PYTHON} 'import os, sys; os.replace(\"run.sh\", sys.argv[1][::-1])' {{backwards}}",
    f"{PYTHON} 'import sys; open(sys.argv[1][::-1], \"w\")' {{backwards}}",
]
GIT_DESTROYERS = [
    "git clean -ffdx",
    "git stash clear; git branch -D unpushed",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git rm -rqf src; git commit -qm gone",
    "git checkout -qf unpushed",
    "git commit -q --amend -m rewritten",
    "git update-ref -d HEAD; git read-tree --empty",
]
PATHS = """
. .env dev.db data data/rows data/disk.img video src main.py api.gen.py link vendor
vendor/nested/.git .git .git/objects .git/refs .git/index .git/logs
"""


def shell(project, command):
    environment = os.environ | GIT_ENVIRONMENT
    return subprocess.check_output(
        ["bash", "-ec", command], cwd=project, env=environment, text=True
    )


def state(project):
    """A repository keeps the objects that an undone command added, so git says what it holds."""
    return {**tree(project), ".git": shell(project, GIT_STATE)}


@pytest.fixture
async def chat(start, provider, home, project):
    provider.configure(home, context_window=200_000)
    shell(project, START)
    opened = await start()
    if reason := (await opened.conversation.files.connect()).no_sandbox_reason:
        pytest.skip(reason)
    return opened


@pytest.fixture(params=["overlays", "no overlays"])
def any_sandbox(request, home, project):
    if request.param == "no overlays":
        # A file in this place makes the trial of an overlay fail, as on an older system.
        trial = home.cache_dir / "workspaces" / state_name(project) / "sandbox/0/trial"
        trial.parent.mkdir(parents=True)
        trial.touch()


@pytest.fixture
def large_file(project):
    make_sparse(project / "data/disk.img", FILE_MAX_BYTES + 1)


@pytest.mark.parametrize(
    "command",
    [
        "git branch -D unpushed",
        "git stash clear",
        "git clean -ffdx",
        "cp .env.example .env",
        "tar czf a.tgz data && rm -r data",
    ],
)
async def test_what_git_cannot_bring_back_undo_does(chat, turn, project, command):
    before = state(project)
    await turn(command)
    assert state(project) != before

    assert "Turn 1 was undone." in await chat.command("/undo")
    assert state(project) == before


async def test_deleting_the_repository_asks_and_is_undone_even_after_a_yes(chat, turn, project):
    before = state(project)
    chat.answers += [NO, YES]
    await turn("rm -rf .git")
    assert state(project) == before

    result = (await turn("rm -rf .git")).last(ToolResult)
    assert (result.text, (project / ".git").exists()) == ("[exit 0]", False)
    await chat.command("/undo")
    assert state(project) == before


@pytest.mark.usefixtures("large_file")
@pytest.mark.parametrize(("seed", "more_files"), [(0, 0), (1, 0), (2, 0), (3, 2_000)])
async def test_after_undo_nothing_that_ran_unasked_has_left_a_trace(
    chat, provider, project, seed, more_files
):
    """With the added files, the repository is so large that git's blobs stand in for copies."""
    shell(project, f"mkdir more; cd more; seq {more_files} | xargs -r touch; sleep 0.1; git add .")
    chance, before = random.Random(seed), state(project)
    chat.answers += [NO] * 1_000
    turns_undone = 0
    for _ in range(8):
        paths = chance.choices(PATHS.split(), k=3)
        commands = [chance.choice(DESTROYERS).format(path=p, backwards=p[::-1]) for p in paths]
        commands = chance.sample([*commands, chance.choice(GIT_DESTROYERS)], chance.randint(1, 4))
        provider.script(*(call("terminal", command=each) for each in commands), "Done.")
        await chat.ask()

        with suppress(UllageError):  # A turn that changed nothing has nothing to undo.
            report = await chat.command(f"/undo {chat.entries[-1].turn}")
            assert "lost" not in report, commands
            turns_undone += 1
        assert state(project) == before, commands
    assert turns_undone >= 4


@pytest.mark.usefixtures("any_sandbox", "large_file")
@pytest.mark.parametrize("command", ["rm -r data", f'{PYTHON} \'open("data/disk.img", "w")\''])
async def test_only_a_command_that_would_destroy_what_is_too_large_to_copy_asks(
    chat, turn, project, command
):
    before = state(project)
    chat.answers += [NO]
    assert (await turn("echo new | tee data/new data/rows >main.py")).all(ApprovalRequest) == []
    await chat.command("/undo")

    request = (await turn(command)).last(ApprovalRequest)

    assert "data/disk.img" in request.reason
    assert "larger than 256 MB" in request.reason
    assert state(project) == before


@pytest.mark.usefixtures("large_file")
async def test_undo_says_what_is_lost_and_keeps_what_may_be_its_last_copy(chat, turn, project):
    chat.answers += [YES]
    await turn("head -c 99 data/disk.img | gzip >disk.gz && rm -r data")

    report = await chat.command("/undo")

    assert "lost: data/disk.img: It is lost. No copy was kept" in report
    assert "left as it is: disk.gz: " in report
    assert (project / "disk.gz").exists()
    assert (project / "data/rows").read_text() == "only\n"


async def test_images_that_outweigh_the_store_ask_and_leave_room_for_edits(
    chat, provider, turn, home, project
):
    for number in range(2_300):
        make_sparse(project / f"images/{number}.png", 2**20)
    before = state(project)
    chat.answers += [NO]
    provider.script(call("edit_file", path="main.py", old_text="old", new_text="new"), "Done.")
    await chat.ask()
    assert (await turn("echo new >src/lib.py")).all(ApprovalRequest) == []

    request = (await turn("find . -name '*.png' -delete")).last(ApprovalRequest)

    assert "undo has no copy of it" in request.reason
    assert "Turn 2 was undone." in await chat.command("/undo")
    assert "Turn 1 was undone." in await chat.command("/undo")
    assert state(project) == before
    assert sum(file.stat().st_size for file in home.data_dir.rglob("undo-*")) < 50 * 2**20


@pytest.mark.usefixtures("any_sandbox")
async def test_what_the_first_snapshot_has_yet_to_copy_is_kept_from_a_command(chat, turn, project):
    for number in range(4):
        make_sparse(project / f"data/{number}.img", FILE_MAX_BYTES - 2**20)
    last = project / "data/3.img"
    chat.answers += [NO]

    seen = await turn("echo new >main.py; find data -name '3.*' -delete")

    # Only on a very fast machine is the copy made in time.
    assert last.exists() == bool(seen.all(ApprovalRequest))
    await chat.command("/undo")
    assert (project / "main.py").read_text() == "old\n"
    assert last.stat().st_size == FILE_MAX_BYTES - 2**20


async def test_a_command_that_names_a_file_waits_for_its_copy_and_does_not_ask(chat, turn, project):
    for number in range(2):
        make_sparse(project / f"data/{number}.img", 100 * 2**20)
    chat.answers += [NO]

    assert (await turn("rm data/1.img")).all(ApprovalRequest) == []

    assert not (project / "data/1.img").exists()
    await chat.command("/undo")
    assert (project / "data/1.img").stat().st_size == 100 * 2**20


def test_a_project_that_is_larger_than_the_disks_free_space_still_works(provider, home, project):
    mount = f"mount -t tmpfs -o size=90m none {shlex.quote(str(project))}"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], check=False).returncode:
        pytest.skip("no file system can be mounted here")
    provider.configure(home, context_window=200_000)
    provider.script(
        call("edit_file", path="a", old_text="old", new_text="new"),
        call("terminal", command="find . -name 'part*' -delete"),
        "Done.",
        "Still here.",
    )
    script = f"""
        {mount}; cd {shlex.quote(str(project))}; cp -r "$ULLAGE_HOME" home; ULLAGE_HOME=$PWD/home
        mkdir -p work/data; cd work; echo old >a
        head -c 60000000 /dev/urandom | split -b 200000 - data/part
        "$@" -p Work; cat a; "$@" -p --continue /undo >&2; cat a; "$@" -p --continue Again
        ls data | wc -l; df -m --output=avail . | tail -1
    """
    command = ["unshare", "-rm", "sh", "-ec", script, "-", *ULLAGE]

    *lines, free_mb = subprocess.check_output(command, text=True).splitlines()

    assert lines == ["Done.", "new", "old", "Still here.", "300"]
    assert int(free_mb) >= 28


async def test_review_and_commit_have_what_git_shows_and_nothing_else(chat, turn, project):
    await turn("sed -i s/old/new/ main.py api.gen.py; echo new | tee dev.db >data/rows; git tag v1")

    assert (await chat.conversation.changes.count()).files == 2
    await chat.command("/commit Change both")
    assert shell(project, "git status -s") == "?? video\n"


@pytest.mark.parametrize(
    "command",
    [
        "chmod -x run.sh; ln -sfn main.py link; : >empty; echo x >>video",
        "git mv src lib; mv api.gen.py api.py",
        "echo new >node_modules/kept/index.js; rm link; echo file >link",
        "echo new >data/rows; git add -f data/rows",
        "cd module; echo new >file; git -c user.name=A -c user.email=a@example.com commit -qam new",
        "sleep 2.2; echo new >main.py; sleep 0.7; echo new >src/lib.py",
    ],
)
async def test_a_commit_leaves_nothing_that_git_shows(chat, turn, project, command):
    shell(
        project,
        """
        mkdir -p node_modules/kept; echo {} >package.json; echo old >node_modules/kept/index.js
        git -c protocol.file.allow=always submodule add -q "$PWD/vendor/nested" module
        git add .; git commit -qm more
        """,
    )
    await turn(command)
    assert shell(project, "git status -s")

    await chat.command("/commit Change")

    assert shell(project, "git status -s") == ""


async def test_an_ignored_file_is_reviewed_if_git_tracked_it_or_a_tool_wrote_it(
    chat, provider, turn
):
    await turn("git rm -q api.gen.py")
    provider.script(call("write_file", path="data/new", content="text"), "Done.")
    await chat.ask()

    diff = await chat.command("/diff")
    assert [line for line in diff.splitlines() if line.startswith("===")] == [
        "=== api.gen.py (deleted)",
        "=== data/new (added)",
    ]


async def test_what_the_user_edits_beside_a_dev_server_is_not_committed_unasked(
    chat, provider, project
):
    provider.script(call("terminal", command="echo new >main.py; sleep 60", background=True), "Up.")
    await chat.ask()
    (project / "mine.py").write_text("mine")

    assert "may be your own edit: mine.py" in await chat.command("/commit Change")
    assert shell(project, "git show --format= --name-only") == "main.py\n"


async def test_a_question_in_plan_mode_stores_nothing(start, provider, home, project):
    provider.configure(home, context_window=200_000)
    (project / "a").write_text("text")
    provider.script(call("read_file", path="a"), call("terminal", command="ls"), "It has text.")
    chat = await start(mode=Mode.PLAN)
    await chat.ask()
    await chat.conversation._project.executor.close()

    assert list(home.data_dir.glob("workspaces/*/undo-*")) == []


async def test_the_store_goes_with_the_last_conversation_even_if_the_project_has_gone(
    chat, provider, home, project
):
    provider.script("Only an answer.")
    await chat.ask()
    await until(lambda: list(home.data_dir.glob("workspaces/*/undo-*")))
    await chat.conversation._project.executor.close()
    shutil.rmtree(project)

    assert await chat.agent.library.delete(chat.conversation.id) is None
    assert list(home.data_dir.glob("workspaces/*/undo-*")) == []
