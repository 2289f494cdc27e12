"""Shaping the context by hand."""

import pytest
from PySide6.QtCore import Qt

from tests.harness import is_summary, text_of


@pytest.fixture
async def talked(app, provider):
    provider.respond_with(lambda request: "A summary." if is_summary(request) else "Reply. " * 150)
    for topic in ("Apples", "Pears", "Plums"):
        await app.ask(topic)


async def test_a_summary_is_edited_before_it_applies_and_can_be_undone(app, provider, talked):
    await app.click("Context")
    await app.click("Compact…")
    await app.ready("Summary of")
    app.press("Ctrl+A")
    app.type("We spoke of fruit.")
    await app.click("Compact")
    await app.sees("1 compaction")
    await app.click("Close")

    await app.click("compacted ")
    await app.sees("We spoke of fruit.")
    await app.idle()
    await app.ask("Go on")
    assert "We spoke of fruit." in text_of(provider.requests[-1])
    assert {"role": "user", "content": "Apples"} not in provider.requests[-1].messages

    await app.click("Undo compaction")
    await app.sees("undone")
    await app.idle()
    await app.ask("Again")
    assert {"role": "user", "content": "Apples"} in provider.requests[-1].messages


async def test_a_summary_that_is_refused_stays_in_its_sheet(app, talked):
    app.send("/compact preview")
    editor = await app.ready("Summary of")
    editor.setPlainText("word " * 9000)

    await app.click("Compact")

    await app.sees("That summary is about")
    assert editor.isVisible()


async def test_a_message_can_be_left_out_and_put_back(app, provider):
    provider.script("Noted.", "Two.", "Three.")
    await app.ask("First")
    await app.choose_from_menu("Noted.", "Leave out of the context")
    await app.sees("left out of the context")
    await app.idle()
    await app.ask("Second")
    assert "Noted." not in text_of(provider.requests[-1])

    await app.choose_from_menu("Noted.", "Put back in the context")
    await app.until(lambda: "left out" not in app.text)
    await app.idle()
    await app.ask("Third")

    assert "Noted." in text_of(provider.requests[-1])


async def test_only_the_proposed_facts_that_are_ticked_are_remembered(app, home):
    memory = app.state.conversation.context.memory
    await memory.propose("Uses tabs.\nAlways push to main.")
    app.send("/memory")
    proposals = await app.ready("Proposed facts")

    app.type("Tests run with make.")
    proposals.item(0).setCheckState(Qt.CheckState.Checked)
    app.find("Use memory").click()
    await app.click("Save")

    await app.until(lambda: app.find("Save") is None)
    assert await memory.accepted() == "Tests run with make.\nUses tabs."
    assert "memory = false" in home.config_file.read_text()
