"""Codex's patch format, from the model's call to the files."""

import difflib
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call
from ullage.agent.tools.builtin.apply_patch import parse_patch
from ullage.domain.errors import ToolError
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.modes import Mode
from ullage.ui.transcript.calls import output_of
from ullage_daemon.errors import RefusedError
from ullage_daemon.tools.patch import patched_text

METHOD = "    def f(self):\n        return 1\n"
TWINS = f"class A:\n{METHOD}\n\nclass B(A):\n{METHOD}"
SECOND_CHANGED = TWINS[:-2] + "2\n"
RETURN = "-        return 1\n+        return 2"
EVERYTHING = (
    "*** Add File: new/hello.txt\n+Hello\n+\n+there\n"
    "*** Update File: run.sh\n*** Move to: bin/run.sh\n@@\n-echo a\n+echo b\n"
    "*** Update File: keep.txt\n one\n+two\n"
    "*** Delete File: old.bin"
)


def patch(body, **more):
    return call("apply_patch", patch=f"*** Begin Patch\n{body}\n*** End Patch\n", **more)


def tree(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def before(project):
    (project / "run.sh").write_text("echo a\n")
    (project / "run.sh").chmod(0o755)
    (project / "keep.txt").write_bytes(b"one\r\n")
    (project / "old.bin").write_bytes(b"\0\1")
    return tree(project)


async def test_a_patch_adds_moves_updates_and_deletes_and_is_undone(chat, results, project, before):
    (result,) = await results(chat, patch(EVERYTHING))

    assert result.text.splitlines() == [
        "Added new/hello.txt.",
        "Moved run.sh to bin/run.sh.",
        "Edited keep.txt.",
        "Deleted old.bin.",
    ]
    assert tree(project) == {
        "new/hello.txt": b"Hello\n\nthere\n",
        "bin/run.sh": b"echo b\n",
        "keep.txt": b"one\r\ntwo\r\n",
    }
    assert (project / "bin/run.sh").stat().st_mode & 0o777 == 0o755
    card = output_of(result)
    assert card.startswith("Add new/hello.txt\n@@")
    assert "\nMove run.sh to bin/run.sh\n@@ -1,1 +1,1 @@\n-echo a\n+echo b\n" in card
    assert "\nDelete old.bin\n" in card

    await chat.command("/undo")
    await chat.conversation.wait()
    assert tree(project) == before
    assert not (project / "new").exists()


async def test_hunks_go_where_they_are_meant(chat, results, project):
    for text, hunks, expected in [
        (TWINS, f"@@ class B(A):\n{RETURN}", SECOND_CHANGED),
        (TWINS, f"@@ class B\n@@ \t def f(self):\n{RETURN}", SECOND_CHANGED),
        (TWINS, f"@@ -7,2 +7,2 @@ class B(A):\n{RETURN}", SECOND_CHANGED),
        (TWINS, f"@@ class A:\n{RETURN}", TWINS.replace("1", "2", 1)),
        (TWINS, f"@@\n{RETURN}\n*** End of File", SECOND_CHANGED),
        (TWINS, f"@@\n class B(A):\n@@\n{RETURN}", SECOND_CHANGED),
        (TWINS, f"@@\n{RETURN}\n\n@@\n{RETURN}\n", TWINS.replace("1", "2")),
        (TWINS, f"@@ class B(A):\n class B(A):\n     def f(self):\n{RETURN}", SECOND_CHANGED),
        (TWINS, "@@ class B\n def f(self):\n-\treturn 1\n+\treturn 2", SECOND_CHANGED),
        ("a\n\nb\n", "@@\n a\n\n-b\n+c", "a\n\nc\n"),
        ("a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", "A\nb\nC\n"),
        ("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n"),
        ("a\nb", "@@\n+c", "a\nb\nc"),
        ("a\nb", "@@\n-b\n\\ No newline at end of file\n+c", "a\nc"),
        ("a\nb\n", "@@\n-a\n-b", ""),
        ("", "@@\n+a", "a\n"),
        ("xa\na\n", "@@\n-a\n+b", "xa\nb\n"),
        ("*** End Patch\n*** Add File: x\n", " *** End Patch\n *** Add File: x\n+y", None),
    ]:
        (project / "f").write_text(text)
        (result,) = await results(chat, patch(f"*** Update File: f\n{hunks}"))
        expected = text + "y\n" if expected is None else expected
        assert (result.text, (project / "f").read_text()) == ("Edited f.", expected), hunks


async def test_a_patch_that_fails_anywhere_changes_nothing(chat, results, project, before):
    (project / "f").write_text(TWINS + "# a – b\n")
    (project / "link").symlink_to("f")
    before = tree(project)
    for last, words in [
        (f"*** Update File: f\n@@\n{RETURN}", "In f, hunk 1 matches 2 places"),
        (f"*** Update File: f\n@@ def f(self):\n{RETURN}", "matches 2 places"),
        (f"*** Update File: f\n@@ class C:\n{RETURN}", "@@ line that was not found"),
        ("*** Update File: f\n@@ class B\n-class A:", "is not after its @@ line"),
        ("*** Update File: f\n-class A:\n*** End of File", "is not at the end"),
        ("*** Update File: f\n@@ class A:\n+    x = 1", "Add a line of context"),
        ("*** Update File: f\n-# a - b", "U+2013 EN DASH"),
        ("*** Update File: f\n-class A:\n+a\n@@\n-class A:\n+b", "overlap"),
        ("*** Update File: f\n class A:\n+~masked~", "stands for a secret"),
        ("*** Update File: f\nclass A:", "must start with a space, + or -"),
        ("*** Update File: f", "is empty"),
        ("*** Update File: f\n class A:\n+a\n@@\n class A:\n+a", "repeats an earlier one"),
        ("*** Add File: g\n+cut o\n*** Begin Patch\n*** Add File: h\n+a", "must start with +"),
        ("*** Update File: gone\n+a", "gone does not exist"),
        ("*** Update File: old.bin\n+a", "old.bin does not exist"),
        ("*** Delete File: F", "differs in letter case"),
        ("*** Delete File: .", "is a folder"),
        ("*** Delete File: link", "is a symbolic link"),
        ("*** Add File: g\nno sign", "must start with +"),
        ("*** Add File: f/g\n+a", "is a file and not a folder"),
        ("*** Add File: new\n+where a folder is to be", "new"),
        ("*** Add File: f\n+a", "you have not read it"),
        ("*** Delete File: f\n*** Add File: f\n+a", "you have not read it"),
        ("*** Update File: keep.txt\n*** Move to: f", "you have not read it"),
        ("*** Delete File: f\n*** Update File: keep.txt\n*** Move to: f", "you have not read it"),
    ]:
        (result,) = await results(chat, patch(f"{EVERYTHING}\n{last}"))
        assert result.is_error, last
        assert words in result.text, last
        assert tree(project) == before, last
        assert not (project / "bin").exists()


def test_a_patch_that_is_cut_off_anywhere_is_refused():
    whole = f"*** Begin Patch\n{EVERYTHING}\n*** Update File: f\n *** End Patch\n+a\n*** End Patch"
    assert len(parse_patch(whole)) == 5
    for end in range(len(whole)):
        with pytest.raises(ToolError, match="No file was changed"):
            parse_patch(whole[:end])


def test_the_wrappings_that_models_use_are_taken_off():
    plain = f"*** Begin Patch\n{EVERYTHING}\n*** End Patch"
    for wrapped in (f"<<'EOF'\n{plain}\nEOF\n", f"\n  {plain}  \n", plain.replace("\n", "\r\n")):
        assert parse_patch(wrapped) == parse_patch(plain)


async def test_a_file_that_was_read_or_moved_away_can_be_replaced(chat, results, project):
    (project / "sub").mkdir()
    for name in "ab":
        (project / "sub" / name).write_text(f"old {name}\n")
    steps = "*** Add File: a\n+new a\n*** Update File: b\n*** Move to: c\n*** Add File: b\n+new b"

    *_, own, unread = await results(
        chat,
        call("read_file", path="sub/a"),
        patch(steps, cwd="sub"),
        call("write_file", path="sub/b", content="newer b\n"),
        call("write_file", path="sub/c", content="new c\n"),
    )

    assert (own.is_error, unread.is_error) == (False, True)
    assert tree(project) == {"sub/a": b"new a\n", "sub/b": b"newer b\n", "sub/c": b"old b\n"}


async def test_each_path_is_judged_as_an_edit(chat, start, results, project, before, tmp_path):
    (project / "out").symlink_to(tmp_path)
    for mode, last in [
        (Mode.PLAN, ""),
        (Mode.ASK, ""),
        (Mode.AUTO, "*** Add File: ../escaped\n+a"),
        (Mode.AUTO, "*** Add File: out/escaped\n+a"),
        (Mode.AUTO, "*** Add File: .git/hooks/pre-commit\n+a"),
        (Mode.AUTO, "*** Update File: keep.txt\n*** Move to: ../escaped"),
    ]:
        unattended = await start(attended=False, mode=mode)
        (result,) = await results(unattended, patch(f"{EVERYTHING}\n{last}"))
        assert result.text.startswith("Refused"), last
        assert tree(project) == before
        assert not (tmp_path / "escaped").exists()


async def test_the_user_is_asked_once_and_sees_every_file(chat, start, results, project, before):
    chat = await start(mode=Mode.ASK)
    chat.answers.append(Answer(Verdict.ONCE))

    (result,) = await results(chat, patch(EVERYTHING))

    (request,) = chat.seen.all(ApprovalRequest)
    assert request.title == "Change new/hello.txt, run.sh, bin/run.sh and 2 more?"
    assert request.subject == result.diff
    assert "bin/run.sh" in tree(project)


ON_A_FULL_DISK = """
import asyncio, os, pathlib, sys
from tests.daemon.harness import DaemonHarness
from ullage.settings.home import Home
from ullage_daemon.protocol.tools import ApplyPatch, FilePatch

async def main(disk, home):
    harness = DaemonHarness(disk, home, Home.at(home))
    harness.put("a", "precious")
    contents = {"a": "changed", "new/b": "made", "other/c": "x" * 2_000_000}
    files = [FilePatch(action="add", path=path, content=c) for path, c in contents.items()]
    permitted = [str(disk / path) for path in contents]
    request = ApplyPatch(files=files, permitted=permitted, change_set="t")
    print((await harness.executor.call(request)).text, os.listdir(disk), (disk / "a").read_text())
    await harness.executor.close()

asyncio.run(main(*map(pathlib.Path, sys.argv[1:])))
"""


async def test_files_are_put_back_when_a_later_one_cant_be_written(chat, project, tmp_path):
    if reason := (await chat.conversation.files.connect()).no_sandbox_reason:
        pytest.skip(reason)
    small_disk = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--size", "1000000", "--tmpfs"]
    program = [sys.executable, "-c", ON_A_FULL_DISK, project, tmp_path / "own"]

    printed = subprocess.check_output([*small_disk, project, *program], text=True)

    assert printed.startswith("No file was changed. other/c was not changed, because the disk is")
    assert printed.endswith("['a'] precious\n")


lines = st.lists(st.sampled_from(["a", "b", "c", "  a", "", "d e"]), max_size=25)


@given(lines, lines, st.integers(1, 3))
def test_a_diff_gives_its_new_text_or_is_refused_as_ambiguous(old, new, context):
    hunks = list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]
    if not hunks:
        return
    (file,) = parse_patch(
        "\n".join(["*** Begin Patch", "*** Update File: f", *hunks, "*** End Patch"])
    )
    try:
        patched = patched_text("".join(f"{line}\n" for line in old), file.hunks)
    except RefusedError as error:
        patched = str(error)
    assert patched == "".join(f"{line}\n" for line in new) or "places" in patched
