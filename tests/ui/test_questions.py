import pytest

from tests.fakes.provider import call

ASKING = call("ask_user", question="Which <b>database</b>?", choices=["SQLite & files", "Postgres"])


@pytest.fixture
async def app(launch, provider, home):
    provider.configure(home, context_window=200_000)
    return await launch()


@pytest.mark.parametrize(
    ("way", "answer"), [("click", "SQLite & files"), ("key", "Postgres"), ("message", "Redis")]
)
async def test_a_question_is_answered_by_click_key_or_message(app, provider, way, answer):
    provider.script(ASKING, "Done.")
    app.send("Go")
    await app.ready("Postgres")
    assert "Which <b>database</b>?" in app.text
    assert "Go needs you" in app.text

    if way == "click":
        await app.click(answer)
    elif way == "key":
        app.press("Ctrl+2")
    else:
        app.send(answer)

    await app.sees("Done.")
    assert provider.requests[-1].messages[-1]["content"] == f"The user answered: {answer}"
    assert "Ctrl+1" not in app.text


async def test_a_stuck_turn_pauses_and_resumes_on_request(app, provider):
    provider.respond_with(lambda _: call("read_file", path="missing.py"))
    app.send("Go")
    await app.ready("Resume")
    assert "kept repeating itself" in app.text
    provider.respond_with(lambda _: "It is not there.")

    await app.click("Resume")

    await app.sees("It is not there.")
