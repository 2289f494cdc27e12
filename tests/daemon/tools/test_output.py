"""From a program's bytes to the text that the model reads: redraws, views and cuts."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.processes.output import LiveOutput, Output, head_and_tail, page

UP, ERASE, CLEAR = "\x1b[A", "\x1b[K", "\x1b[H\x1b[2J\x1b[3J"

PIECES = [
    *("a", "two words\n", "😀", "\n", "\r", "\r\n", "\b", "\0", "\x85", " ", "5%", "\x1b[31m"),
    *(UP, "\x1b[9B", "\x1b[3C", "\x1b[2D", "\x1b[G", "\x1b[3;4H", "\x1b[999999C", "\x1b7", "\x1b8"),
    *(ERASE, "\x1b[1K", "\x1b[2K", "\x1b[J", CLEAR, "\x1b[2P", "\x1b[X", "\x1b[@", "\x1b]0;t\x07"),
]
pieces = st.sampled_from([*(piece.encode() for piece in PIECES), b"\xff", b"\x80"])


def runs(most):
    return st.lists(st.tuples(pieces, st.integers(1, most)), max_size=15).map(
        lambda found: b"".join(piece * count for piece, count in found)
    )


def printed(data, step=65_536):
    output = Output()
    for at in range(0, len(data), step):
        output.write(data[at : at + step])
    output.end()
    return output


def whole(view):
    return view.read(0, view.size)[1].decode()


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("downloading 10%\rdone\n", "done\n"),
        ("10%\r50%\r100%\r\n", "100%\n"),
        ("50%\r", "50%"),
        ("step 1\rstep 2\rstep 3\rerror: disk full\n", "step 3\nerror: disk full\n"),
        ("step 1\rstep 2\rstep 3\rerror", "step 3\nerror"),
        (f"{ERASE}step 1\r{ERASE}step 2\rerror\n", "step 2\nerror\n"),
        (f"Building 1\rBuilding 2\r{ERASE}Compiling a\n", "Compiling a\n"),
        ("Building 1\rBuilding 2\r          \rCompiling a\n", "Compiling a\n"),
        ("work |\b/\b-\b\\\bok\n", "work ok\n"),
        ("got  9%\b\b\b10%\b\b\b11%\n", "got 11%\n"),
        ("abc\b \b", "ab"),
        ("N\bNA\bAM\bME\bE _\bx\n", "NAME x\n"),
        (f"top\na 1\nb 1\n{UP}{UP}a 2{ERASE}\nb 2{ERASE}\nend\n", "top\na 2\nb 2\nend\n"),
        ("top\na 1\nb 1\nc 1\n\x1b[3F\x1b[Jall done\n", "top\nall done\n"),
        (f"top\na 1\nb 1\n\x1b[2K{UP}\x1b[2K{UP}\x1b[2K\x1b[Ga 2\n", "top\na 2\n"),
        ("a: wait\nb: wait\n\x1b[2A\x1b[2K\ra: done\r\x1b[2B", "a: done\nb: wait\n"),
        ("n = \x1b71\x1b82\x1b83\n", "n = 3\n"),
        (f"before\n{CLEAR}frame 1\nmore\n{CLEAR}frame 2\n", "before\nframe 2\n"),
        ("before\n\x1b[Hframe 1\n\x1b[Hframe 2\n", "before\nframe 2\n"),
        ("? Name \x1b7\x1b[999;999H\x1b[6n\x1b8", "? Name "),
        ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x1b[?25l\t£\x9b\n", "link\t£\n"),
        ("trailing  \n\n", "trailing  \n\n"),
    ],
)
@pytest.mark.parametrize("step", [1, 65_536])
def test_only_the_last_frame_is_left(raw, expected, step):
    assert whole(printed(raw.encode(), step).view()) == expected


def test_binary_data_erases_nothing():
    data = b"kept\n" + b"\x1b[A\r\0\xff" * 1000
    assert whole(printed(data).view()).startswith("kept\n")


@given(runs(10), st.integers(1, 9))
def test_the_text_is_the_same_however_it_arrives(data, step):
    assert whole(printed(data, step).view()) == whole(printed(data).view())


@given(
    st.lists(st.tuples(st.sampled_from(["a", "é ", "\n", "x\ty\n"]), st.integers(1, 20_000))),
    st.integers(1000, 65_536),
)
def test_text_without_control_codes_is_kept_as_it_is(found, step):
    text = "".join(piece * count for piece, count in found[:5])
    output = printed(text.encode(), step)
    view, data = output.view(), b""
    while len(data) < view.size:
        data += view.read(len(data), 50_000)[1]
    output.discard()
    assert data.decode() == text


@given(runs(300), st.integers(200, 600))
def test_output_is_clean_text_within_its_cap(data, max_bytes):
    view = printed(data).view()
    text, truncated = head_and_tail(view, 0, max_bytes, 1)
    assert len(text.encode()) <= max_bytes
    assert not re.search(r"[\0\b\x1b\r\x85]", text)
    assert truncated or text == whole(view)

    offset, more = 0, True
    while more:
        text, following, more = page(view, offset, max_bytes, 1)
        assert len(text.encode()) <= max_bytes
        assert following > offset or not more
        offset = following
    assert offset == view.size


@given(runs(120), runs(120))
def test_a_reader_who_goes_on_from_the_first_change_has_all_of_it(first, second):
    output = Output()
    output.write(first)
    earlier = output.view()
    known = whole(earlier).encode()
    output.write(second)
    view = output.view()
    for start in (view.first_change(earlier), view.first_changed_line(earlier)):
        assert known[:start] + view.read(start, view.size)[1] == whole(view).encode()
    assert whole(earlier).encode() == known


def live(data, step):
    output, shown = Output(), []
    stream = LiveOutput(output.nothing, shown.append)
    for at in range(0, len(data), step):
        output.write(data[at : at + step])
        stream.update(output.view())
    return "".join(shown)


@given(st.integers(1, 9))
def test_live_output_is_the_same_however_it_arrives(step):
    data = "\x1b[1;31m😀 red\x1b[0m\r\n\x1b]0;title\x07next\n".encode()
    assert live(data, step) == "😀 red\nnext\n"


def test_live_output_gives_a_redrawn_line_again():
    assert live(b"ok\n10%\r20%", 7) == "ok\n10%\n20%"
