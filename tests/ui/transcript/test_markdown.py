import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QTextDocument

from ullage.ui.transcript.highlight import highlight
from ullage.ui.transcript.inline import inline_html
from ullage.ui.transcript.markdown import MAX_FORMATTED_CHARS, MarkdownStream
from ullage.ui.transcript.markdown_rows import MarkdownRows, _boxes_around
from ullage.ui.transcript.pieces import MAX_CHARS, MAX_LINES, pieces

SCRAPS = [
    *("\n", "\n\n", "\r\n", " ", "    ", "word", "# ", "- ", "1. ", "2", "> ", "```", "---", "**"),
    *("| a | b |\n", "|-|-|\n", "<img src=x>", "![a](file:///x)", "[a](", "https://a.test", ")"),
    *('"', "`", "&amp;", "日本"),
]
markdown = st.lists(st.sampled_from(SCRAPS), max_size=40).map("".join)


def shown(text):
    rows = MarkdownRows(lambda: None)
    rows.finish(text)
    return [row.copy() for row in rows.rows() if hasattr(row, "copy")]


@given(markdown, st.integers(1, 9))
@example("1. a\n" * 6 + "\n2. b\n\ntext", 1)
def test_a_streamed_text_ends_up_as_if_it_had_come_whole(text, step):
    whole, streamed = MarkdownStream(), MarkdownStream()

    whole.extend(text)
    for start in range(0, len(text), step):
        streamed.extend(text[start : start + step])

    assert streamed.blocks == whole.blocks


LONG_RUNS = [
    ("", "Some **words** - 1. # here. "),
    ("  ", "a line\r\n"),
    ("", "解析器保留状态。"),
    ("```py\n", "x = 1\n\n"),
    ("~~~\n", "y" * 90),
    ("| a | b |\n|-|-|\n", "| 1 | `2` |\n"),
    ("", "7. an item\n"),
]


@settings(max_examples=25)
@given(st.sampled_from(LONG_RUNS), markdown, st.integers(200, 3000))
def test_so_does_one_long_block_and_its_start_is_left_alone(run, after, step):
    (start, line), whole, streamed = run, MarkdownStream(), MarkdownStream()
    text = start + line * (14_000 // len(line) if "\n" not in line else 200) + "\n" + after
    whole.extend(text)

    changed = [streamed.extend(text[at : at + step]) for at in range(0, len(text), step)]
    changed.append(streamed.extend(""))

    assert streamed.blocks == whole.blocks
    assert changed[-1] >= 2


@pytest.mark.parametrize("start", ["> ", "- a\n  - ", "1. a\n   ```\n   ", "# ", "    "])
def test_a_nested_block_past_the_limit_loses_no_text(start):
    stream, line = MarkdownStream(), start.rpartition("\n")[2] + "word " * 9 + "\n"
    text = start + "\n" + line * 1000

    for at in range(0, len(text), 8000):
        changed = stream.extend(text[at : at + 8000])

    assert sum(block.text.count("word") for block in stream.blocks) == 9000
    assert changed > 0


@given(st.lists(st.tuples(st.sampled_from(["a", "b ", "\n", "c\n\n"]), st.integers(1, 5000))))
def test_pieces_are_small_and_join_up(runs):
    text = "".join(scrap * times for scrap, times in runs)

    parts = pieces(text)

    assert "".join(parts) == text
    assert all(0 < len(part) <= MAX_CHARS and part.count("\n") <= MAX_LINES for part in parts)


@given(markdown)
def test_qt_is_given_only_our_own_tags(text):
    for tag in re.findall(r"<[^>]*>", inline_html(text)):
        assert re.fullmatch(r'</?(code|br|strong|em|s|a)>|<a href="[^"<>]*">', tag)


@given(markdown, st.sampled_from(["python", "bash", "console", "json", "diff", "nonesuch"]))
def test_colouring_never_changes_code(code, language):
    assert "".join(text for text, _ in highlight(code, language)) in (code, "")


def test_code_is_coloured_by_its_language():
    assert ("def", "keyword") in highlight("def f(): pass", "Python")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("A List<String> &amp; more", ["A List<String> &amp; more"]),
        ('<img src="http://a.test/x.png">', ['<img src="http://a.test/x.png">']),
        ("![cat](http://a.test/x.png)", ["[image: cat] (http://a.test/x.png)"]),
        ("[run](smb://a.test/x)", ["run (smb://a.test/x)"]),
        ("[run](file:///bin/sh)", ["run"]),
        ("__init__.py and __bold words__", ["__init__.py and bold words"]),
        ("[[[[[[a]]]]]] [b[1]](c.py) **d**", ["[[[[[[a]]]]]] b[1] d"]),
        ("- [x] done", ["☑ done"]),
        ("3. one\n   - deep\n4. two", ["3. one", "  • deep", "4. two"]),
        ("| a | b |\n|-|-|\n| 1 | `2` |", ["a\tb\n1\t2"]),
        ("one\ntwo  😀 three", ["one\ntwo  😀 three"]),
    ],
)
def test_what_is_shown(source, expected):
    assert shown(source) == expected


def test_deep_nesting_loses_no_text():
    assert "deep" in "".join(shown("> " * 500 + "deep"))


def test_what_is_too_long_to_format_is_shown_as_written():
    stream, line = MarkdownStream(), "**word** " * 200 + "\n\n"
    text = line * (MAX_FORMATTED_CHARS // len(line) + 20)

    for at in range(0, len(text), 7000):
        stream.extend(text[at : at + 7000])

    header = [block.kind for block in stream.blocks].index("code_header")
    assert line * header + stream.code_under(header) == text


def test_inline_code_that_wraps_is_shaded_line_by_line(qapp):
    document = QTextDocument("words before\N{LINE SEPARATOR}and words after")
    document.size()  # This lays it out.
    text = document.begin().layout()

    upper, lower = _boxes_around(text, len("words "), len("before and"))

    assert upper.left() > lower.left()
    assert upper.center().y() < lower.top()
