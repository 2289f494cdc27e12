import re
import subprocess

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from ullage_daemon import truncation
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.output import Spool
from ullage_daemon.protocol.session import Initialize
from ullage_daemon.protocol.tools import ReadFile
from ullage_daemon.tools import diff, rewrite
from ullage_daemon.tools.read import read_file
from ullage_daemon.workspace import Workspace


def runs_of(*pieces, most=120):
    runs = st.tuples(st.sampled_from(pieces), st.integers(1, most))
    return st.lists(runs, max_size=15).map(lambda runs: pieces[0][:0].join(p * n for p, n in runs))


texts = runs_of("a", "word ", "é", "😀", "中", "\n", "\r\n", "\r", "\x0c", "\u2028")
raw = runs_of(b"a", b"two words\n", "😀".encode(), b"\xff", b"\x80", b"\x1b[31m", b"\r", b"\0")
lines = st.lists(
    st.sampled_from([*"abcdefgh", "c\r"]).map("{}\n".format) | st.sampled_from(["\n", "d"]),
    max_size=30,
).map("".join)
caps = st.integers(200, 600)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root, own = tmp_path_factory.mktemp("root"), str(tmp_path_factory.mktemp("own"))
    hello = Initialize(
        version=1,
        root=str(root),
        config_dir=own,
        data_dir=own,
        cache_dir=own,
        fetched_ripgrep=None,
        allow_env=[],
        withhold_env=[],
        read_profile=False,
    )
    return Workspace(hello, root)


@given(
    texts.filter(bool), caps, st.none() | st.integers(3, 50), st.sampled_from(["utf-8", "utf-16"])
)
def test_pages_join_up_to_the_whole_file(workspace, text, max_bytes, limit, encoding):
    (workspace.root / "f").write_bytes(text.encode(encoding))
    joined, place, seen = "", {}, None
    while joined != text:
        assert seen is None or seen.unread
        page = read_file(workspace, ReadFile(path="f", limit=limit, max_bytes=max_bytes, **place))
        assert len(page.text.encode()) <= max_bytes
        body, _, note = page.text.partition("\n[")
        assert body
        assert page.truncated == ("Next" in note)
        joined, seen = joined + body, page.seen[0].after(seen)
        assert text.startswith(joined)
        place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)}
        if asked_for := re.match(r"Lines \d+-(\d+)", note):
            place = {"offset": int(asked_for[1]) + 1}
    assert not seen.unread


@given(texts, texts, st.text(st.sampled_from("xy\\1\n"), max_size=8))
def test_an_edit_changes_nothing_else(before, after, new):
    edited, places = rewrite.edit(f"{before}<1\r\n2>{after}", "<1\n2>", new, replace_all=False)
    assert (edited, places) == (before + new.replace("\n", "\r\n") + after, 1)


@pytest.mark.parametrize("text", ["aaa", "a\na\na", "a\r\na\r\na"])
def test_overlapping_matches_are_ambiguous(text):
    with pytest.raises(RefusedError, match="matches 2 places"):
        rewrite.edit(text, text.replace("\r", "")[:-1].strip(), "x", replace_all=False)


@given(lines, lines)
def test_a_write_gives_the_lines_asked_for(old, new):
    assert rewrite.overwrite(old, new).splitlines() == new.splitlines()


@given(lines, lines)
@example("".join(f"{n}\n" for n in range(3000)), "".join(f"{n}\n" for n in range(3000) if n % 90))
@example("a\n" * 700 + "z\n", "".join(f"{n}\n" for n in range(1200)) + "z\n")
def test_git_can_apply_the_diff(workspace, old, new):
    assume(old != new)
    path = workspace.root / "f"
    path.write_bytes(old.encode())
    patch = diff.unified("f", old, new).encode()
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"], input=patch, cwd=path.parent, check=True
    )
    assert path.read_bytes() == new.encode()


def test_a_large_insertion_shows_as_no_more_than_that():
    old = [f"line {n}\n\n" for n in range(3000)]
    new = [*old[:10], "new\n\n" * 2000, *old[10:], "last\n"]
    shown = diff.unified("f", "".join(old), "".join(new))
    assert (shown.count("\n-"), shown.count("\n+") - 1) == (0, 4001)


@given(raw, st.integers(0, 300))
def test_a_cut_is_within_its_cap(data, max_bytes):
    for cut in (truncation.head, truncation.tail):
        assert len(cut(data, max_bytes)[0].encode()) <= max_bytes


@given(st.lists(st.integers(1, 65_536), max_size=30), st.floats(0, 1))
def test_the_spool_gives_back_its_start_and_its_latest_part(sizes, share):
    whole = b"".join(b"%07d\n" % n for n in range(sum(sizes) // 8 + 1))[: sum(sizes)]
    spool = Spool(max_bytes=300_000)
    for size in sizes:
        spool.write(whole[spool.size : spool.size + size])
    asked = int(share * len(whole))
    start, data = spool.read(asked, 50_000)
    spool.close()
    assert data == whole[start : start + len(data)]
    assert data or asked == len(whole)
    assert start in (asked, len(whole) - 300_000)
