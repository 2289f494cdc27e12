import asyncio
import codecs
import os
import shutil
import subprocess
import sys

import pytest

from ullage_daemon.protocol.tools import Edit
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo, Undo


async def test_an_lf_edit_to_a_crlf_file_changes_no_other_byte(harness):
    path = harness.put("f", b"one\r\ntwo\r\nthree")
    output = await harness.edit("f", "one\ntwo", "one\nnew\ntwo")
    assert path.read_bytes() == b"one\r\nnew\r\ntwo\r\nthree"
    assert output.text == "Edited f."
    assert "@@ -1,3 +1,4 @@\n one\r\n+new\r\n two\r\n three\n\\ No newline" in output.diff


async def test_a_write_keeps_the_files_conventions(harness):
    for old, content, expected in [
        (b"a\r\nb\r\n", "a\nx\nb\n", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\nc\r\nd\r\n", "a\nb\nc\nD\n", b"a\r\nb\nc\r\nD\r\n"),
        (b"a\nb", "A\nb\n", b"A\nb"),
        (b"a\nb\n", "A\nb", b"A\nb\n"),
        (b"a\nb", "a\nb\nc\n", b"a\nb\nc\n"),
        (b"a\nb", "a\nb\n", b"a\nb\n"),
        (codecs.BOM_UTF8 + b"a\n", "b\n", codecs.BOM_UTF8 + b"b\n"),
        (codecs.BOM_UTF8 + b"a\n", "\ufeffb\n", codecs.BOM_UTF8 + b"b\n"),
    ]:
        path = harness.put("f", old)
        await harness.write("f", content)
        assert path.read_bytes() == expected


async def test_encodings_and_marks_survive_an_edit(harness):
    for mark, encoding in [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ]:
        path = harness.put("f", mark + "café = 1\n".encode(encoding))
        output = await harness.edit("f", "= 1", "= 2")
        assert path.read_bytes() == mark + "café = 2\n".encode(encoding)
        assert output.diff.encode()


async def test_a_change_that_would_damage_the_encoding_is_refused(harness):
    files = {"cp1252": "café = 1\n".encode("cp1252"), "torn": "= 1".encode("utf-16") + b"x"}
    for name, content in files.items():
        path = harness.put(name, content)
        for output in (await harness.edit(name, "1", "é"), await harness.write(name, "caf\ufffd")):
            assert output.is_error
            assert "iconv" in output.text
        assert path.read_bytes() == content


async def test_links_and_modes_survive(harness):
    script = harness.put("run.sh", "echo a\n")
    script.chmod(0o751)
    (harness.root / "link").symlink_to("run.sh")
    await harness.edit("link", "a", "b")
    assert (harness.root / "link").is_symlink()
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("echo b\n", 0o751)

    os.link(script, harness.root / "twin")
    for content in ("a longer line\n", "short\n"):
        await harness.write("run.sh", content)
        assert (harness.root / "twin").read_text() == content
    assert sorted(path.name for path in harness.root.iterdir()) == ["link", "run.sh", "twin"]


async def test_a_write_over_the_users_change_is_refused(harness):
    path = harness.put("f", "first\n")
    digest = (await harness.read("f")).digest
    path.write_text("users\n")
    assert "has changed" in (await harness.write("f", "x", expected_digest=digest)).text
    assert (await harness.edit("f", "users", "x", expected_digest=digest)).is_error
    assert path.read_text() == "users\n"

    written = await harness.write("f", "x\n", expected_digest=(await harness.read("f")).digest)
    assert not (await harness.edit("f", "x", "y", expected_digest=written.digest)).is_error


async def test_a_preview_changes_nothing_and_notices_a_file_made_since(harness):
    preview = await harness.write("new/f", "x\n", preview=True)
    assert preview.diff == "--- /dev/null\n+++ b/new/f\n@@ -0,0 +1,1 @@\n+x\n"
    assert not (harness.root / "new").exists()
    path = harness.put("new/f", "users")
    assert (await harness.write("new/f", "x\n", expected_digest=preview.digest)).is_error
    assert path.read_text() == "users"


@pytest.mark.parametrize(
    "attempt", ["def total(items):\n  return sum( items )", "def totl(item):\n    return sum(item)"]
)
async def test_the_nearest_match_works_as_the_next_try(harness, attempt):
    harness.put("f.py", "import os\n\ndef total(items):\n\treturn sum(items)\n\nprint(1)\n")
    failed = await harness.edit("f.py", attempt, "x")
    message, _, nearest = failed.text.partition("\n")
    assert failed.is_error
    assert message.endswith("at line 3:")
    assert not (await harness.edit("f.py", nearest, "x")).is_error


async def test_an_ambiguous_edit_shows_each_place(harness):
    path = harness.put("f", "a\nx = 1\nb\nc\nx = 1\n")
    failed = await harness.edit("f", "x = 1", r"\1{}")
    assert "matches 2 places" in failed.text
    assert "At line 5:\nc\nx = 1" in failed.text
    assert (await harness.edit("f", "x = 1", r"\1{}", replace_all=True)).text.endswith("2 places.")
    assert path.read_text() == "a\n\\1{}\nb\nc\n\\1{}\n"


async def test_parallel_edits_to_one_file_all_land(harness):
    path = harness.put("f", "".join(f"<{n}>" for n in range(20)))
    await asyncio.gather(*(harness.edit("f", f"<{n}>", f"[{n}]") for n in range(20)))
    assert path.read_text() == "".join(f"[{n}]" for n in range(20))


async def test_edits_and_commands_can_be_undone(harness):
    path = harness.put("f", "old\n")
    await harness.edit("f", "old", "new")
    await harness.run("echo made > g")
    turn = [ChangeSetState("t")]
    assert [item.path for item in await harness.executor.call(PlanUndo(turn))] == ["f", "g"]
    outcome = await harness.executor.call(Undo(turn, ["u"], overwrite=[]))
    assert outcome.restored == [["f", "g"]]
    assert (list(harness.root.iterdir()), path.read_text()) == ([path], "old\n")


async def test_line_ends_change_only_on_request_and_the_result_names_the_way(harness):
    path = harness.put("f", b"a\r\nb\r\n")
    same = await harness.write("f", "a\nb\n")
    assert same.text == (
        'f already has this content. It keeps its CRLF line ends, unless you add line_ends="lf".'
    )
    assert 'line_ends="lf"' in (await harness.write("f", "a\nc\n")).text
    assert 'line_ends="lf"' in (await harness.edit("f", "\r\n", "\n", replace_all=True)).text
    assert path.read_bytes() == b"a\r\nc\r\n"

    # Nothing of the text is lost by this, so it needs no earlier read.
    converted = await harness.write("f", "a\nc\n", line_ends="lf", seen=())
    assert (converted.text, path.read_bytes()) == ("Wrote f with LF line ends.", b"a\nc\n")
    await harness.write("f", "a\nc\n", line_ends="crlf")
    assert path.read_bytes() == b"a\r\nc\r\n"


async def test_an_edit_keeps_each_unchanged_lines_own_end(harness):
    path = harness.put("f", b"a\r\nb\nc\r\nd\r\n")
    await harness.edit("f", "a\nb\nc\nd", "a\nb\nC\nd")
    assert path.read_bytes() == b"a\r\nb\nC\r\nd\r\n"


async def test_a_tools_notice_is_never_written(harness):
    harness.put("long", "line\n" * 100)
    harness.put("latin", "café\n".encode("cp1252"))
    harness.put("empty", "")
    pages = [
        await harness.read("long", max_bytes=200),
        await harness.read("long", limit=3),
        await harness.read("latin"),
        await harness.read("empty"),
        await harness.search("line", max_bytes=200),
        await harness.run("cat long"),
    ]
    path = harness.put("f", "old\n")
    for page in pages:
        for output in (
            await harness.write("new", page.text),
            await harness.edit("f", "old", page.text),
        ):
            assert "is a note from a tool" in output.text
    assert path.read_text() == "old\n"
    assert not (harness.root / "new").exists()

    path = harness.put("manual.md", "A page ends like this:\n[Lines 1-3 of 100]\n")
    assert not (await harness.write("manual.md", "Pages end:\n[Lines 1-3 of 100]\n")).is_error


async def test_several_edits_are_made_in_order_and_all_or_none(harness):
    path = harness.put("f", "a b b\n")
    each_b = Edit(old_text="b", new_text="c", replace_all=True)
    failed = await harness.edit("f", "a", "b", further=(each_b, Edit(old_text="z", new_text="")))
    assert failed.text.startswith("Edit 3 of 3 failed, so none was made. old_text was not found.")
    assert path.read_text() == "a b b\n"
    assert (await harness.edit("f", "a", "b", further=(each_b,))).text == "Edited f in 4 places."
    assert path.read_text() == "c c c\n"


async def test_an_expected_count_must_be_met(harness):
    path = harness.put("f", "a a a\n")
    assert (
        "matches 3 places, and not 2" in (await harness.edit("f", "a", "b", expected_count=2)).text
    )
    assert (await harness.edit("f", "a", "b", expected_count=1)).is_error
    assert path.read_text() == "a a a\n"
    await harness.edit("f", "a", "b", expected_count=3)
    assert path.read_text() == "b b b\n"


async def test_an_edit_of_nothing_creates_a_file_but_replaces_none(harness):
    await harness.edit("new/f", "", "made\n")
    assert "old_text is empty" in (await harness.edit("new/f", "", "again\n")).text
    assert (harness.root / "new/f").read_text() == "made\n"


ON_A_FULL_DISK = """
import asyncio, os, pathlib, sys
from tests.daemon.harness import DaemonHarness
from ullage.settings.home import Home

async def main(disk):
    harness = DaemonHarness(disk, disk, Home.at(disk / "home"))
    path = harness.put("f", "precious")
    os.link(harness.put("linked", "precious"), disk / "twin")
    for name in ("f", "linked"):
        print((await harness.write(name, "x" * 2_000_000)).text, (await harness.read(name)).text)
    print((await harness.run("seq 1000000")).text.splitlines()[-2:])
    print((await harness.follow(1, offset=1_000_000)).text.splitlines()[0][-20:])
    print([name for name in os.listdir(disk) if name.endswith(".tmp")])
    await harness.executor.close()

asyncio.run(main(pathlib.Path(sys.argv[1])))
"""


async def test_a_full_disk_loses_nothing_and_the_daemon_goes_on(harness):
    await harness.use_sandbox()
    disk = str(harness.root)
    small_disk = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--size", "1000000", "--tmpfs"]
    program = [sys.executable, "-c", ON_A_FULL_DISK, disk]
    env = os.environ | {"TMPDIR": disk}
    printed = subprocess.check_output([*small_disk, disk, *program], env=env, text=True)
    assert printed.splitlines() == [
        "f was not changed, because the disk is full. Free some space and try again. precious",
        "linked was not changed, because the disk is full. Free some space and try again. precious",
        "['1000000', '[exit 0]']",
        "bytes were not kept]",
        "[]",
    ]
