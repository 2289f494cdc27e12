"""A diff's rows and marks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.review.rows import Diff, Rows

TEXTS = st.lists(st.sampled_from(["a\n", "b\r\n", "\n", "c d\n", "e", *["x\n"] * 6]), max_size=40)


def rows_of(diff, is_split, opened=()):
    rows = Rows(diff, list(opened))
    return rows.read(range(rows.count(is_split=is_split)), is_split, lambda _: True)


@given(TEXTS.map("".join), TEXTS.map("".join), st.booleans(), st.lists(st.integers(0, 3)))
def test_every_row_is_its_numbered_line_and_the_counts_add_up(old, new, is_split, opened):
    diff = Diff(old, new)
    rows = rows_of(diff, is_split, opened)

    for lines, cells in [(diff.old, [r.old for r in rows]), (diff.new, [r.new for r in rows])]:
        numbers = [cell.number for cell in cells if cell]
        assert numbers == sorted(set(numbers))
        assert not rows or len(numbers) + sum(row.hidden_lines for row in rows) == len(lines)
        assert all(c.text == lines[c.number - 1].rstrip("\r\n") for c in cells if c)
    changed = [row for row in rows if row.kind == "changed"]
    added, removed = diff.line_counts()
    assert (added, removed) == (
        sum(bool(r.new) for r in changed),
        sum(bool(r.old) for r in changed),
    )
    assert added - removed == len(diff.new) - len(diff.old)


@given(TEXTS.map("".join), TEXTS.map("".join))
def test_reverting_hunk_after_hunk_gives_the_old_text(old, new):
    for _ in range(40):
        if (diff := Diff(old, new)).hunks:
            new = diff.without(0)
    assert new == old


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("total = price * 2\n", "total = cost * 2\n", [["price"], ["cost"]]),
        ("a = one two; b = 1\n", "a = three four; b = 1\n", [["one two"], ["three four"]]),
        ("今天天气很好\n", "今天天气不好\n", [["很"], ["不"]]),
        ("import os\n", "while waiting:\n", [[], []]),
        ("import os\n", "\n", [[], []]),
    ],
)
def test_the_words_that_differ_are_marked(old, new, marked):
    _, row = rows_of(Diff(old, new), is_split=True)
    assert [
        [cell.text[a:b] for a, b in zip(cell.marks[::2], cell.marks[1::2], strict=True)]
        for cell in (row.old, row.new)
    ] == marked


@pytest.mark.parametrize(
    ("opened", "hidden"),
    [([], [46, 93, 47]), ([0, 2], [26, 93, 27]), ([1], [46, 53, 47]), ([1, 2] * 3, [46, 0])],
)
def test_hidden_lines_open_from_the_hunks_on_either_side(opened, hidden):
    old = "".join(f"{number}\n" for number in range(1, 201))
    rows = rows_of(Diff(old, old.replace("50\n", "x\n")), False, opened)
    assert [row.hidden_lines for row in rows if row.kind == "hunk"] == hidden


@pytest.mark.parametrize("grows", [True, False])
def test_a_line_stands_beside_the_one_that_it_is_most_like(grows):
    short, long = "def f(a):\n  return a\n", "import b\n\ndef f(a, b):\n  log()\n  return a + b\n"
    _, *rows = rows_of(Diff(short, long) if grows else Diff(long, short), is_split=True)

    beside = [row.old if grows else row.new for row in rows]
    assert [cell and cell.number for cell in beside] == [None, None, 1, None, 2]


def test_a_change_of_line_ending_is_named():
    _, row = rows_of(Diff("a\r\n", "a"), is_split=True)
    assert (row.old.ending, row.new.ending) == ("CRLF", "no line end")


def test_of_a_huge_line_the_part_that_differs_is_shown():
    half = "f(1);" * 200_000
    _, row = rows_of(Diff(f"{half} old {half}", f"{half} new {half}"), is_split=True)
    assert row.new.is_cut
    assert len(row.new.text) < 1100
    assert row.new.text[slice(*row.new.marks[:2])] == "new"


@given(st.text("ab\n", max_size=30), st.text("ab\n", max_size=30))
def test_the_listed_counts_of_rows_are_those_that_can_be_read(old, new):
    rows = Rows(diff := Diff(old, new), [])

    assert diff.row_counts() == (rows.count(is_split=False), rows.count(is_split=True))
