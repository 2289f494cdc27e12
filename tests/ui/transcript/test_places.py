"""Going to any place in a long conversation, and coming back to it."""

from PySide6.QtGui import QGuiApplication

from ullage.domain.rewrites import Rewound
from ullage.ui.conversations import open_conversation, start_conversation


def question_seq(turn):
    return 6 * turn + 2


async def test_an_old_entry_is_shown_without_reading_all_between(long, provider):
    long.state.reveal_wanted.emit(question_seq(40))
    await long.sees("Question 40.")
    view = long.transcript
    assert long.find("Question 40.").y() < 40
    assert len(view.rows) < 250

    bar = view.verticalScrollBar()
    while "Answer 199." not in long.text:
        loaded = len(view.rows)
        bar.setValue(bar.maximum())
        await long.until(lambda at=loaded: len(view.rows) > at or "Answer 199." in long.text)
    questions = [row.text for row in view.rows if row.findable().startswith("Question")]
    assert questions[-160:] == [f"Question {turn}." for turn in range(40, 200)]

    view.setFocus()
    long.press("Home")
    await long.sees("Question 0.")
    provider.script("The newest.")
    await long.state.conversation.submit("More")
    await long.sees("The newest.")


async def test_the_place_survives_switching_and_a_restart(long, launch):
    conversation = long.state.conversation
    long.state.reveal_wanted.emit(question_seq(70))
    await long.sees("Question 70.")
    bar = long.transcript.verticalScrollBar()
    bar.setValue(bar.value() + 45)
    top = long.find("Question 71.").y()

    await start_conversation(long.state, conversation.workspace)
    await open_conversation(long.state, conversation.id)
    assert (await long.ready("Question 71.")).y() == top
    await long.close()
    app = await launch(resume=conversation.id)
    assert (await app.ready("Question 71.")).y() == top

    await start_conversation(app.state, conversation.workspace)
    await open_conversation(app.state, conversation.id)
    app.state.reveal_wanted.emit(question_seq(5))  # As a search does, while the place is restored.
    await app.sees("Question 5.")
    await app.click("Latest")
    await app.sees("Answer 199.")


async def test_select_all_copies_what_stands_of_the_whole_conversation(long):
    await long.state.conversation._state.append(Rewound(to_seq=6 * 150))
    await long.sees("Went back to here")
    assert "Answer 149." in long.text
    QGuiApplication.clipboard().clear()

    long.transcript.setFocus()
    long.press("Ctrl+A")
    long.press("Ctrl+C")

    copied = await long.until(QGuiApplication.clipboard().text)
    assert copied == "\n\n".join(f"Question {n}.\n\nAnswer {n}." for n in range(150))
