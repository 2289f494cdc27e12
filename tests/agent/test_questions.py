"""The model asks the user, and gets the answer, or is told that no one is there."""

import pytest

from tests.fakes.provider import call
from tests.harness import until
from ullage.domain.live import Answer, Question, Verdict
from ullage.domain.messages import ToolResult

ASKING = call("ask_user", question="Which database?", choices=["SQLite", "Postgres"])


def last_result(provider):
    return provider.requests[-1].messages[-1]["content"]


async def test_the_chosen_answer_reaches_the_model(chat, provider):
    provider.script(ASKING, "Done.")
    await chat.conversation.submit("Go.")

    question = await chat.until_seen(Question)
    chat.conversation.answer(question.call_id, Answer(Verdict.ONCE, question.choices[1]))
    await chat.conversation.wait()

    assert question.text == "Which database?"
    assert last_result(provider) == "The user answered: Postgres"


async def test_a_message_answers_each_of_another_agents_questions(chat, provider):
    options = [{"label": "Tabs", "description": "As now"}, {"label": "Spaces"}]
    questions = [
        {"question": "Indent?", "header": "Style", "options": options},
        {"question": "Why?"},
    ]
    provider.script(call("AskUserQuestion", questions=questions), "Done.")
    await chat.conversation.submit("Go.")

    for number, words in enumerate(["Neither", "Habit"], start=1):
        await until(lambda number=number: len(chat.seen.all(Question)) == number)
        await chat.conversation.submit(words)
    await chat.conversation.wait()

    assert [*chat.seen.all(Question)[0].choices] == ["Tabs: As now", "Spaces"]
    assert last_result(provider) == (
        "Indent?\nThe user answered: Neither\nWhy?\nThe user answered: Habit"
    )


async def test_unattended_the_model_is_told_to_decide(start, provider, home):
    provider.configure(home, context_window=200_000)
    provider.script(ASKING, "I chose SQLite.")

    seen = await (await start(attended=False)).ask()

    assert "Decide yourself, and say" in last_result(provider)
    assert (seen.all(Question), seen.outcome) == ([], "completed")


async def test_stop_ends_a_turn_that_waits_for_an_answer(chat, provider):
    provider.script(ASKING, "Later.")
    await chat.conversation.submit("Go.")
    await chat.until_seen(Question)

    await chat.stop()

    assert chat.seen.outcome == "cancelled"
    assert (await chat.ask()).outcome == "completed"


@pytest.mark.parametrize("choices", [[""], ["a"] * 10])
async def test_choices_that_no_card_could_show_are_refused(chat, provider, choices):
    provider.script(call("ask_user", question="Which?", choices=choices), "Sorry.")

    assert "choices" in (await chat.ask()).last(ToolResult).text
