"""Text that runs right to left."""

import pytest

from ullage.ui.transcript.direction import is_right_to_left


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`run_everything()` מריצה", True),
        ("API חדש", True),
        ("راجع https://a.test/one/two/three/four", True),
        ("שלום is how it says hello", False),
        ("`שלום` 12", False),
        ("Привет", False),
    ],
)
def test_the_words_outside_code_decide(text, expected):
    assert is_right_to_left(text) is expected


def x_at(widget, position):
    line = widget.document.begin().layout().lineAt(0)
    return widget.row.padding.left() + line.cursorToX(position)[0]


def inked_columns(widget):
    image = widget.grab().toImage()
    paper, rows = image.pixel(0, 0), range(image.height())
    return [x for x in range(image.width()) if any(image.pixel(x, y) != paper for y in rows)]


async def test_lists_start_at_the_right_and_code_at_the_left(app, provider):
    provider.script("- אחת\n  - שתיים\n\nקרא `run()` עכשיו\n\n```\nשם = 1\n```")
    await app.ask("Go")
    outer, inner, code = [await app.ready(text) for text in ("אחת", "שתיים", "שם = 1")]

    ink = inked_columns(outer)
    assert outer.width() / 2 < ink[0] < x_at(outer, 0) < ink[-1]  # The last of it is the bullet.
    assert x_at(inner, 0) < x_at(outer, 0)
    assert x_at(code, 6) < code.width() / 2
    prose = app.find("קרא")
    start = prose.accessibleName().index("run()")
    assert x_at(prose, start + 1) < x_at(prose, start + 4)
    assert prose.row.copy() == "קרא run() עכשיו"
