"""The spend page, and each turn's usage."""

import csv
import time

import pytest
from PySide6.QtWidgets import QFileDialog

from tests.fakes.provider import reply
from tests.fakes.steps import Usage
from ullage.domain.amounts import parse_dollars
from ullage.domain.live import TextDelta
from ullage.store import records

PRICE = {"input": 100, "cached_input": 10, "output": 1000}


@pytest.fixture
async def spender(launch, provider, home):
    """It has spent $0.08 on fresh input, $0.012 on cached input and $0.10 on output."""
    provider.configure(home, context_window=32_000, price=PRICE)
    provider.configure(home, "unpriced")
    provider.script(reply("One.", usage=Usage(2000, 100, cached=1200)), reply("Two.", usage=None))
    app = await launch()
    await app.ask("=1+1 é")
    return app


async def test_the_page_shows_what_the_server_reported(spender):
    await spender.click("Spend and budgets")

    await spender.sees("Cost: $0.19, 1 request")
    assert "Cache hit rate: 60%" in spender.text
    await spender.sees("Against folding off: Same")
    assert "fake\n$0.19" in spender.text
    assert "project\n$0.19" in spender.text
    assert "Cost $0.19" in spender.find("Spend by day").tip(29)


async def test_a_worktrees_spend_counts_for_its_project(spender, project):
    reports = spender.state.agent.usage_reports
    await records.add_worktree(reports._database, str(project), "/home/user/shop")

    assert list((await reports.report()).by_project) == ["/home/user/shop"]


async def test_an_unknown_cost_never_reads_as_zero(spender):
    await spender.click("Model")
    await spender.choose("Models", "unpriced")
    await spender.sees("Model: unpriced")
    await spender.ask("More")

    await spender.click("Spend and budgets")

    await spender.sees("+ 1 request of unknown cost")
    assert "unpriced\nunknown" in spender.text
    assert "$0.00" not in spender.text


async def test_with_no_price_at_all_the_charts_count_tokens(app, provider):
    provider.script(reply("One.", usage=(2000, 100)))
    await app.ask("Hi")

    await app.click("Spend and budgets")

    await app.sees("Cost: unknown")
    assert "fake\n2.1k tokens" in app.text


async def test_spend_is_exported(spender, tmp_path):
    await spender.click("Spend and budgets")
    await spender.click("Export CSV…")
    dialog, path = spender.window.findChild(QFileDialog), tmp_path / "spend.csv"
    dialog.focusWidget().setText(str(path))
    dialog.accept()

    text = await spender.until(lambda: path.exists() and path.read_text("utf-8-sig"))

    [line] = csv.DictReader(text.splitlines())
    assert (line["title"], line["cost"]) == ("'=1+1 é", "0.192000")


async def test_a_budget_is_set_shown_and_removed(spender, home):
    await spender.click("Spend and budgets")
    await spender.click("Set budgets…")
    spender.send("lots")
    await spender.sees("Dollars each day should be a number")
    spender.press("Ctrl+A")
    spender.send("$0.10")

    await spender.sees("Daily cost budget\n$0.00 left\n$0.19 of $0.10 used · resets")
    assert home.config_file.read_text().endswith("[budget]\ncost_budget_per_user = 0.1\n")

    await spender.click("Set budgets…")
    spender.press("Del")
    await spender.click("Save")
    await spender.sees("No budget is set")


async def test_a_providers_quota_is_listed_with_its_reset(app, provider):
    figures = {"limit": "50", "remaining": "8", "reset": "90s"}
    headers = {f"x-ratelimit-{name}-requests": value for name, value in figures.items()}
    provider.script(reply("One.", headers=headers))
    await app.ask("Hi")

    await app.click("Spend and budgets")

    await app.sees("fake: request rate limit\n8 requests left\n42 of 50 requests used · resets")


async def test_each_turn_has_a_row(spender):
    await spender.ask("Again")

    spender.send("/usage")

    await spender.sees("2 requests")
    model = spender.find("Turns").model()
    latest, first = ([model.index(row, at).data() for at in range(9)] for row in range(2))
    assert first[:8] == ["1", "2,000", "1,200", "100", "2,100", "6%", "$0.19", "completed"]
    assert first[8].endswith(" ms")
    assert latest[4].startswith("est. ")


async def test_the_first_token_is_timed_when_it_is_painted_and_not_when_it_arrives(app, provider):
    provider.script("Ready.", reply("Slow start, slow end.", chunk_chars=11).stalled(after=1))
    await app.ask("Put the transcript on screen.")
    conversation = app.state.conversation

    def hold_up_the_paint(update):
        if update == TextDelta("Slow start,"):
            time.sleep(0.5)

    conversation.subscribe(hold_up_the_paint)
    app.send("Go")
    await app.sees("Slow start,")
    app.window.repaint()
    provider.release()
    await app.idle()

    [_, turn] = await conversation.context.inspector.turns()
    assert turn.first_render_ms >= 500


@pytest.mark.parametrize(
    ("text", "dollars"),
    [("5", 5), (" $ 1,200.50", 1200.5), ("2,50", 2.5), ("0,125", 0.125), (".5", 0.5)]
    + [(bad, None) for bad in ("", "-1", "nan", "1e9", "1.2.3", "9" * 400)],
    ids=lambda value: str(value)[:12],
)
def test_dollars_are_read_as_people_write_them(text, dollars):
    assert parse_dollars(text) == dollars
