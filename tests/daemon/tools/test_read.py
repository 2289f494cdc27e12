import base64
import codecs
import os
import re

import pytest

from ullage_daemon import limits

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def test_a_whole_file_comes_back_as_it_is(harness):
    harness.put("说明 one.txt", "a\n中文\n")
    output = await harness.read("说明 one.txt")
    assert (output.text, output.truncated, output.is_error) == ("a\n中文\n", False, False)


async def test_a_page_says_which_lines_it_holds_and_is_truncated_only_if_cut(harness):
    harness.put("f", "\n".join(f"{n}" for n in range(1, 100)))
    for asked, text in [
        ({"limit": 2}, "1\n2\n\n[Lines 1-2 of 99]"),
        ({"offset": 3, "limit": 2}, "3\n4\n\n[Lines 3-4 of 99]"),
        ({"offset": 98, "limit": 40}, "98\n99\n[Lines 98-99 of 99]"),
    ]:
        output = await harness.read("f", **asked)
        assert (output.text, output.truncated) == (text, False)
    assert (await harness.read("f", limit=99)).text.endswith("98\n99")
    cut = await harness.read("f", offset=2, limit=90, max_bytes=200)
    assert cut.truncated
    assert cut.text.endswith("37\n\n[truncated: true. Lines 2-37 of 99. Next: offset=38]")
    assert "line 100 of 99" in (await harness.read("f", offset=100)).text


async def test_a_folder_gives_its_listing(harness):
    for name in ("src/deep/a.py", "b.txt", "A.txt", ".gitignore"):
        harness.put(name, "")
    (harness.root / "empty").mkdir()
    assert (await harness.read(".")).text == ".gitignore\nA.txt\nb.txt\nempty/\nsrc/\n"
    assert (await harness.read(".", offset=4, limit=1)).text == "empty/\n\n[Lines 4-4 of 5]"
    assert (await harness.read("empty")).text == "[Empty folder]"
    assert "is a folder" in (await harness.write("src", "")).text


async def test_reads_of_one_huge_line_are_capped_and_advance(harness):
    harness.put("big.json", '{"k":"' + "é😀" * 850_000 + '"}')
    byte = 0
    for _ in range(3):
        output = await harness.read("big.json", byte=byte, max_bytes=10**9)
        assert output.truncated
        assert 100_000 < len(output.text.encode()) <= limits.READ_MAX_BYTES
        assert "\ufffd" not in output.text
        following = int(re.search(r"truncated: true.*offset=1, byte=(\d+)\]$", output.text)[1])
        assert following > byte
        byte = following


async def test_a_file_too_large_to_hold_is_read_near_its_end(harness):
    harness.put("log", b"0123456789abcde\n" * 1_000_000 + b"last\n")
    assert (await harness.read("log", offset=1_000_001)).text.startswith("last\n\n[Lines 1000001-")
    assert "the most for a change" in (await harness.edit("log", "last", "x")).text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
async def test_a_marked_file_reads_like_a_plain_one(harness, encoding):
    harness.put("f", "café\n".encode(encoding))
    assert (await harness.read("f")).text == "café\n"


async def test_an_unmarked_file_that_is_not_utf8_says_so(harness):
    harness.put("f", "café\n".encode("cp1252"))
    assert (await harness.read("f")).text.startswith("caf\ufffd\n\n[Not valid UTF-8")


async def test_an_image_is_known_by_its_content(harness):
    harness.put("shot.dat", PNG)
    output = await harness.read("shot.dat")
    assert (output.image_type, base64.b64decode(output.image_base64)) == ("image/png", PNG)
    os.truncate(harness.put("huge.png", PNG), limits.DOCUMENT_MAX_BYTES + 1)
    assert "smaller copy" in (await harness.read("huge.png")).text


async def test_another_binary_gives_only_its_type_and_size(harness):
    harness.put("a.zip", b"PK\x03\x04\0\0hidden words")
    assert (await harness.read("a.zip")).text == "Binary file: application/zip, 18 bytes."


async def test_what_is_no_file_gets_a_clear_error_from_every_tool(harness):
    os.mkfifo(harness.root / "pipe")
    (harness.root / "loop").symlink_to("loop")
    harness.put("folder/file", codecs.BOM_UTF8)
    causes = {
        "pipe": "FIFO",
        "/dev/zero": "device",
        "loop": "loop of symbolic links",
        "folder/file/x": "is a file and not a folder",
        "a\0b": "NUL",
        "x" * 5000: "x" * 100,
    }
    for path, cause in causes.items():
        calls = harness.read(path), harness.write(path, ""), harness.edit(path, "a", "b")
        for output in [await call for call in (*calls, harness.search("a", path=path))]:
            assert output.is_error
            assert cause in output.text
    assert "does not exist" in (await harness.read("~missing")).text
    assert (await harness.read("folder/file")).text == "[Empty file]"
