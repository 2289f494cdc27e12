"""Finding a commented line again."""

from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.review.anchors import find_line, fingerprint

LINES = [line for number in range(10) for line in (f"f{number}() {{\n", f"  g{number}\n", "}\n")]


@given(st.integers(1, len(LINES)), st.integers(0, len(LINES)), st.integers(1, 5))
def test_a_line_is_found_wherever_others_are_put_in(number, at, added):
    changed = [*LINES[:at], *["new\n"] * added, *LINES[at:]]

    assert find_line(changed, number, fingerprint(LINES, number)) == number + added * (at < number)


def test_a_line_that_is_gone_is_not_taken_for_its_twin():
    assert find_line(LINES[:6] + LINES[12:], 9, fingerprint(LINES, 9)) is None
