"""Edits whose old text differs from the file in white space, or by a character that looks alike."""

import ast
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.workspace import Resolve
from ullage_daemon.tools import rewrite

CLASS = "class A:\n    def f(self):\n        if x:\n            a()\n        b()\n\n\nend()\n"
GO = "func f() {\n\tif x {\n\t\ta()\n\t}\n}\n"

# Each has the file, old_text, new_text, and the file afterwards.
MADE = {
    "the file has trailing space": ("a  \nb\t\nc\n", "a\nb\nc", "a\nB\nc", "a  \nB\t\nc\n"),
    "the quote has trailing space": ("a\nb\n", "a \nb \n", "a \nB \n", "a\nB\n"),
    "and a word is added after it": ("a\nb\n", "a ", "a c ", "a c\nb\n"),
    "a new line gets none of it": ("a  \nb\n", "a\nb", "a\nnew\nb", "a  \nnew\nb\n"),
    "a blank line has spaces": ("a\n  \nb\n", "a\n\nb", "a\n\nB", "a\n  \nB\n"),
    "there are more blank lines": ("a\n\n\nb\n", "a\n\nb", "A\n\nb", "A\n\n\nb\n"),
    "a no-break space": ("x 10\u00a0kg y\n", "10 kg", "12 kg", "x 12\u00a0kg y\n"),
    "a narrow one in the quote": ("at 9 PM\n", "9\u202fPM", "8\u202fPM", "at 8 PM\n"),
    "aligned values": ("a    = 1\nlong = 2\n", "a = 1", "a = 3", "a    = 3\nlong = 2\n"),
    "CRLF as well": (
        "if a: \r\n\tb\r\n",
        "if a:\n  b\n",
        "if a:\n  b\n  c\n",
        "if a: \r\n\tb\r\n\tc\r\n",
    ),
    "no final line break": ("a\nb", "b\n", "c\nd\n", "a\nc\nd"),
    "a line break before the top": ("a\nb\n", "\na\nb", "\na\nc", "a\nc\n"),
    "shifted left": (
        CLASS,
        "if x:\n    a()\nb()",
        "if x:\n    for y in x:\n        a()\nb()\nc()",
        CLASS.replace("    a()", "    for y in x:\n                a()").replace(
            "b()", "b()\n        c()"
        ),
    ),
    "shifted right": ("a\nb\n", "    a\n    b", "    a\n    if b:\n        c", "a\nif b:\n    c\n"),
    "two spaces for four": (
        CLASS,
        "    if x:\n      a()",
        "    if x:\n      if y:\n        a()\n  def g(self):",
        CLASS.replace("    a()", "    if y:\n                a()\n    def g(self):"),
    ),
    "spaces for tabs": (
        GO,
        "    if x {\n        a()\n    }",
        "    if x {\n        for {\n            a()\n        }\n    }",
        GO.replace("a()", "for {\n\t\t\ta()\n\t\t}"),
    ),
    "tabs for spaces": (
        CLASS,
        "\t\tb()",
        "\t\twith c:\n\t\t\tb()",
        CLASS.replace("b()", "with c:\n            b()"),
    ),
    "only the first line lacks its indentation": (
        CLASS,
        "if x: \n            a()",
        "if x: \n            a()\n        c()",
        CLASS.replace("a()", "a()\n        c()"),
    ),
    "too little indentation, which matches exactly": (
        CLASS,
        "    b()",
        "    b()\n    c()",
        CLASS.replace("b()", "b()\n        c()"),
    ),
    "and so may the first of several lines": (
        CLASS,
        "    b()\n\n\nend()",
        "    b()\n    c()\n\n\nend()",
        CLASS.replace("b()", "b()\n        c()"),
    ),
    "even if only a deeper line is new": (
        CLASS,
        "    b()\n\n\nend()",
        "    if c:\n      b()\n\n\nend()",
        CLASS.replace("b()", "if c:\n            b()"),
    ),
    "no indentation at all, and a change in place": (
        CLASS,
        "if x:\na()\nb()",
        "if y:\na()\nc()",
        CLASS.replace("x:", "y:").replace("b()", "c()"),
    ),
    "a comment's stars": (
        "\t/*\n\t * a\n\t */\n",
        "    /*\n     * a\n",
        "    /*\n     * a\n     * b\n",
        "\t/*\n\t * a\n\t * b\n\t */\n",
    ),
    "a quote that ends in the next indentation": (
        GO,
        "        a()\n    ",
        "        a()\n        b()\n    ",
        GO.replace("a()", "a()\n\t\tb()"),
    ),
    "a deleted line leaves no indentation": (
        CLASS,
        "a()\n",
        "",
        CLASS.replace(" " * 12 + "a()\n", ""),
    ),
    "nor does one that was quoted with tabs": (GO, "    a() \n", "", GO.replace("\t\ta()\n", "")),
    "an exact match wins": ("a  b\na b\n", "a b", "c", "a  b\nc\n"),
    "an exact edit is literal": (CLASS, "b()", "b()\n\ng()", CLASS.replace("b()", "b()\n\ng()")),
}

# Each has the file, old_text, new_text, and words of the refusal.
REFUSED = {
    "two matches": ("a  b\na\tb\n", "a b", "c", "matches 2 places"),
    "part of a word": ("max = 1\n", "x  = 1", "x = 2", "not found"),
    "a line that only ends so": ("# a = 1\n", "    a = 1", "    a = 2", "not found"),
    "a line that goes on": ("a = 1 + 2\n", "a  = 1\n", "", "not found"),
    "words joined": ("a=1\n", "a = 1", "a = 2", "not found"),
    "a misjudged block": (
        CLASS,
        "if x:\n    a()\n    b()",
        "if x:\n    b()\n    c()\n    d()",
        "indent",
    ),
    "a flattened block": (CLASS, "if x:\na()", "if x:\nc()\na()", "indent"),
    "a level that has two readings": (CLASS, "    b()", "    b()\nc()", "indent"),
    "only indentation, misquoted": (GO, "  a()", "    a()", "indent"),
    "a new line at the margin": (CLASS, "b()", "b()\nc()", "indent"),
    "a block's body beside its head": (CLASS, "b()", "if y:\n    b()", "indent"),
    "or a comment beside it": (CLASS, "b()", "if y:\n    # b\n    b()", "indent"),
    "indentation given twice": (CLASS, "b()", "        c()", "indent"),
    "a wrap that was made already": (
        "if x:\n    a\n    b\n",
        "a\nb\n",
        "if x:\n    a\n    b\n",
        "already there",
    ),
    "old Mac line ends": ("a\rb\r", "a\nb", "", "end in CR alone"),
    "curly quotes": (
        "say “hi”\n",
        'say "hi"',
        "",
        "has “ (U+201C LEFT DOUBLE QUOTATION MARK) where",
    ),
    "a dash in the quote": ("1-2\n", "1–2", "", "you wrote – (U+2013 EN DASH)"),
    "another Unicode form": ("cafe\u0301 = 1\n", "caf\u00e9 = 1", "", "U+0301 COMBINING ACUTE"),
    "an invisible space": ("ab\u200bc\n", "abc", "", "an invisible U+200B ZERO WIDTH SPACE"),
    "a Cyrillic letter": (
        "x\n  v\u0430r\n",
        "var",
        "",
        "CYRILLIC SMALL LETTER A) where you wrote a",
    ),
    "a ligature, and a tab": ("a\n\t\ufb01le\n", "a\n  file", "", "U+FB01"),
}


async def test_an_edit_is_made_in_the_files_own_white_space(harness):
    for name, (before, old, new, after) in MADE.items():
        path = harness.put("f", before)
        output = await harness.edit("f", old, new)
        assert (name, output.text, path.read_bytes().decode()) == (name, "Edited f.", after)


async def test_an_edit_with_two_meanings_is_refused_and_a_lookalike_is_named(harness):
    for name, (before, old, new, words) in REFUSED.items():
        path = harness.put("f", before)
        output = await harness.edit("f", old, new)
        assert output.is_error, name
        assert words in output.text, name
        assert path.read_bytes().decode() == before


async def test_replace_all_goes_through_white_space_only_if_every_place_is_alike(harness):
    path = harness.put("f", "1\u00a0kg, 1\u00a0kg, 2\u00a0g, 2  g")
    assert (await harness.edit("f", "2 g", "3 g", replace_all=True)).is_error
    await harness.edit("f", "1 kg", "4 kg", replace_all=True)
    assert path.read_text() == "4\u00a0kg, 4\u00a0kg, 2\u00a0g, 2  g"


def program(lines, unit, shift=0):
    return "".join(f"{unit * (depth - shift)}{text}\n" for depth, text in lines)


@st.composite
def blocks(draw, prefix, depth, most):
    """Lines of Python, each with its depth. No two are the same."""
    lines = []
    for n in range(draw(st.integers(1, most))):
        if depth < 4 and draw(st.booleans()):
            lines += [(depth, f"if {prefix}_{n}:"), *draw(blocks(f"{prefix}_{n}", depth + 1, 2))]
        else:
            lines.append((depth, f"{prefix}_{n}()"))
    return lines


units = st.sampled_from(["\t", "  ", "    "])


@given(st.data(), blocks("a", 0, 3), units, units)
def test_a_misindented_edit_gives_the_program_that_was_meant_or_is_refused(data, lines, own, used):
    start = data.draw(st.integers(0, len(lines) - 1))
    end = data.draw(st.integers(start + 1, len(lines)))
    at = data.draw(st.integers(start, end - 1))
    old = lines[start:end]
    new = [*lines[start:at], *data.draw(blocks("b", lines[at][0], 2)), *lines[at:end]]
    shift = data.draw(st.integers(-1, min(depth for depth, _ in old)))
    try:
        edited, _ = rewrite.edit(
            program(lines, own), program(old, used, shift), program(new, used, shift), False
        )
    except RefusedError:
        # Only a quote that leaves out the indentation of its first line may be refused.
        assert old[0][0] == shift
        return
    meant = program([*lines[:start], *new, *lines[end:]], own)
    assert ast.dump(ast.parse(edited)) == ast.dump(ast.parse(meant))


spaces = st.sampled_from([" ", "  ", "\t", "\u00a0", "\n", " \n", "\n\n", "\n  ", "\n\t", "\r\n"])


@given(st.data(), st.integers(1, 5), st.lists(st.sampled_from(["w0", "w1", "new"]), max_size=4))
def test_whatever_the_white_space_only_the_quoted_words_change(data, count, new_words):
    def spaced(words):
        edges = st.just("") | spaces
        gaps = [data.draw(spaces) if n else data.draw(edges) for n in range(len(words))]
        return "".join(map(str.__add__, gaps, words)) + data.draw(edges)

    words = [f"w{n}" for n in range(count)]
    text, old, new = f"<\n{spaced(words)}\n>", spaced(words), spaced(new_words)
    try:
        edited, _ = rewrite.edit(text, old, new, False)
    except RefusedError:
        return
    assert edited[1:-1].split() == new_words
    assert rewrite.edit(text, old, old, False)[0] == text


async def test_a_name_is_found_through_its_spaces_and_its_unicode_form(harness):
    names = [
        "Screenshot 2025-01-02 at 9.41.00\u202fPM.png",
        unicodedata.normalize("NFD", "été/한.md"),
    ]
    for name in names:
        path = harness.put(name, "")
        typed = unicodedata.normalize("NFC", name).replace("\u202f", " ")
        assert (await harness.executor.call(Resolve(typed))).path == str(path)
    assert (await harness.executor.call(Resolve("été/new"))).path == str(path.with_name("new"))

    harness.put("a\u00a0b", ""), harness.put("a\u202fb", "")
    assert (await harness.executor.call(Resolve("a b"))).relative == "a b"
    assert "U+00A0 NO-BREAK SPACE" in (await harness.read("a b")).text


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that differ by letter case")
async def test_any_other_lookalike_name_is_named_by_every_tool(harness):
    harness.put("Docs/README.md", "text")
    harness.put("Ann’s.txt", "text")
    for path, words in [
        ("Docs/readme.md", "but Docs/README.md does: it differs in letter case"),
        ("docs/README.md", "docs does not exist, but Docs does"),
        ("Ann's.txt", "U+2019"),
    ]:
        calls = harness.read(path), harness.write(path, "x"), harness.edit(path, "text", "x")
        for output in [await call for call in (*calls, harness.search("text", path=path))]:
            assert output.is_error
            assert words in output.text
    assert not (await harness.write("DOCS", "a file beside the folder")).is_error
