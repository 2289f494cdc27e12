import json
import re

import pytest
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from tests.fakes.provider import call, reply
from tests.harness import text_of
from ullage.context.breakdown import PartKind
from ullage.ui.meter.gauge import color_of


@pytest.fixture
async def inspecting(app, provider, project):
    (project / "big.txt").write_text("a marker and more words\n" * 1200)
    provider.script(call("read_file", path="big.txt"), "Read it.", "Again.")
    await app.ask("Read it")
    app.send("/context")
    await app.sees("read_file big.txt")


def number(text):
    return int(text.replace(",", ""))


async def test_the_parts_add_up_to_the_meter(app, inspecting):
    used = number(re.search(r"([\d,]+) / 32,000", app.text)[1])
    parts = [number(re.search(rf"(?im)^{kind}\n~?([\d,]+)", app.text)[1]) for kind in PartKind]

    assert sum(parts) == used == app.state.conversation.occupancy.used_tokens
    assert max(parts) == parts[-1]
    assert f"{27_200 - used:,} tokens left before compaction" in app.text
    assert "summary prepared at 70%, history shortened at 85%" in app.text


async def test_the_meter_is_drawn_in_the_colours_of_what_fills_it(app, provider, inspecting):
    def colors():
        image = app.find("Context:").grab().toImage()
        return {QColor(image.pixel(x, image.height() // 2)).name() for x in range(image.width())}

    app.press("Esc")
    assert color_of(PartKind.RESULTS) in colors()

    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    assert color_of(PartKind.RESULTS) not in colors()


@pytest.mark.parametrize(("action", "sign"), [("Fold", "1 fold"), ("Leave out", "left out ·")])
async def test_a_large_result_is_kept_from_the_next_request(
    app, provider, inspecting, action, sign
):
    await app.click(f"{action} read_file big.txt")
    await app.sees(sign)
    app.press("Esc")

    await app.ask("Go on")

    assert "a marker" in text_of(provider.requests[-2])
    assert "a marker" not in text_of(provider.requests[-1])


async def test_an_item_is_pinned_and_unpinned(app, inspecting):
    await app.click("Pin read_file")
    await app.sees("pinned ·")
    assert not app.find("Fold read_file").isEnabled()

    await app.click("Pin read_file")

    await app.ready("Fold read_file")
    assert not app.state.conversation.context.current.pinned


async def test_the_request_that_is_shown_is_the_one_that_is_sent(app, provider, inspecting):
    await app.click("View request")
    await app.click("Copy it")
    shown = json.loads(QApplication.clipboard().text())
    app.press("Esc")
    app.press("Esc")

    await app.ask("Go on")

    sent = provider.requests[-1].body
    assert (shown["tools"], shown["messages"][:-1]) == (sent["tools"], sent["messages"][:-1])


async def test_escape_closes_the_page_and_leaves_the_turn_running(app, provider):
    provider.script(reply("Slow start, slow end.", chunk_chars=11).stalled(after=1))
    app.send("Go")
    await app.sees("Slow start,")
    await app.click("Context")
    await app.sees("Largest items")

    app.press("Esc")
    provider.release()

    await app.sees("Slow start, slow end.")


async def test_the_bill_lists_a_read_and_its_fold(app, inspecting):
    await app.sees("Reads and other results")
    assert "read_file big.txt\n1 request\n" in app.text
    await app.click("Fold read_file big.txt")
    await app.sees("Turn 1: folded 1 call")

    await app.click("Whole bill")
    await app.sees("The whole bill")


async def test_turn_usage_compares_the_cost_with_folding_off(app, inspecting):
    await app.click("Fold read_file big.txt")
    await app.sees("1 fold")
    app.press("Esc")
    await app.ask("Go on")
    app.send("/usage")

    await app.sees("tokens at list price less, by an estimate")
