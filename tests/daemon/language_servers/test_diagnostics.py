from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.language_servers.diagnostics import Diagnostic, new_errors, one_line

LINES = st.lists(st.sampled_from(["fine", "", "bad a", "bad b", "  bad a", "bad a # too"]))


def errors_in(lines):
    return [Diagnostic(at, line.split()[1]) for at, line in enumerate(lines, 1) if "bad" in line]


def compare(old, new):
    return new_errors("\n".join(old), errors_in(old), "\r\n".join(new), errors_in(new))


@given(LINES, st.randoms())
def test_errors_that_move_or_go_are_not_new(old, random):
    kept = random.sample(old, random.randint(0, len(old)))
    assert compare(old, [f"    {line} # edited" if "bad" in line else line for line in kept]) == []


@given(LINES, LINES, st.sampled_from(["bad a", "bad c"]))
def test_an_added_error_is_found_at_its_line_among_others_like_it(above, below, added):
    old = [*above, "start", "end", *below]
    new = [*above, "start", "fine", added, "end", *below]
    assert compare(old, new) == [Diagnostic(len(above) + 3, added[-1])]


def test_a_position_in_a_message_may_change_but_a_name_may_not():
    old = [Diagnostic(1, "x1 was defined on line 3, at a.go:3:1")]
    moved = [Diagnostic(2, "x1 was defined on line 14, at a.go:14:2")]
    other = [Diagnostic(2, "x2 was defined on line 3, at a.go:3:1")]

    assert new_errors("", old, "", moved) == []
    assert new_errors("", old, "", other) == other


def test_if_the_old_errors_are_unknown_only_those_on_new_lines_count():
    new = ["bad b", "bad a"]
    assert new_errors("bad a", None, "\n".join(new), errors_in(new)) == [Diagnostic(1, "b")]


def test_a_message_is_cut_between_words():
    assert one_line("a\n  b\n\nbackground") == "a b"
    assert one_line("the key " + "k" * 300) == "the key…"
