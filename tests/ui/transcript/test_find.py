"""Find, in the real window."""

from PySide6.QtGui import QColor

from ullage.ui.theme.tokens import colors


async def find(app, text):
    app.press("Ctrl+F")
    await app.ready("Text to find")
    app.type(text)


def is_highlighted(widget):
    image = widget.grab().toImage()
    points = ((x, y) for x in range(image.width()) for y in range(0, image.height(), 4))
    return any(image.pixelColor(x, y) == QColor(colors().accent) for x, y in points)


async def test_it_reaches_unread_pages_closed_cards_and_reasoning(long):
    for typed, shown in [("OUTPUT 3.", "Output 3."), ("thought 90.", "Thought 90.")]:
        await find(long, typed)
        await long.sees(shown)
        await long.until(lambda: "1 of 1\n" in long.text)
        assert is_highlighted(long.find(shown))
        assert len(long.transcript.rows) < 400

    await find(long, "file50.py")
    await long.until(lambda: (card := long.find("Read file50.py")) and is_highlighted(card))


async def test_it_counts_text_as_shown_and_goes_round(long, provider):
    await find(long, "answer 19")  # 19, and 190 to 199.
    await long.sees("11 of 11\n")

    long.press("Return")
    await long.sees("\n1 of 11\n")
    assert is_highlighted(await long.ready("Answer 19."))
    assert "Answer 199." not in long.text
    await long.click("Previous match")
    await long.sees("11 of 11\n")
    long.press("Shift+F3")
    await long.sees("10 of 11\n")
    assert is_highlighted(long.find("Answer 198."))
    assert not is_highlighted(long.find("Answer 199."))

    provider.script("Answer 19, once more.")
    await long.state.conversation.submit("Again")
    await long.sees("10 of 12\n")

    long.press("Escape")
    assert long.find("Text to find") is None


async def test_any_script_and_any_sign_is_found_as_typed(app, provider):
    provider.script("ПРИВЕТ, 解析器 and `a[0]*%`. [Link](https://a.test/hidden)")
    await app.ask("Go")

    for typed, count in [
        ("привет", "1 of 1"),
        ("hidden", "No matches"),
        ("析器", "1 of 1"),
        ("a?0", "No matches"),
        ("a[0]*%", "1 of 1"),
    ]:
        await find(app, typed)
        await app.sees(f"{count}\n")
