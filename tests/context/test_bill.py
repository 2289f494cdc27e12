"""Bills worked out from short logs, with no provider."""

import random

import pytest

from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.cache_watch import ModelTerms
from ullage.context.calibration import Calibration
from ullage.context.itemised_bill import Itemiser
from ullage.context.unfolded_cost import UnfoldedCost
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, Usage
from ullage.domain.messages import ToolSchema
from ullage.domain.rewrites import Fold, Instructions
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Source, Window
from ullage.usage.bill import BillSection, fold_label
from ullage.usage.charges import total_charge


def terms_of(_model):
    return ModelTerms(lambda _: None, 300, WindowBudget(0, 85))


def request(fresh, cached=0, folded=0, window=32_000):
    return Usage(
        model="m",
        reported=TokenCounts(fresh_input=fresh, cache_read=cached),
        estimated_input=fresh + cached,
        estimated_output=0,
        window=Window(window, Source.CONFIG),
        cost=None,
        folded_tokens=folded,
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_imagined_conversation_never_holds_more_than_its_window(seed):
    chance, folded = random.Random(seed), 0
    window = chance.choice([4_000, 32_000, 200_000])
    unfolded = UnfoldedCost(terms_of, summarises_early=chance.random() < 0.5)
    for step in range(200):
        size = chance.randrange(window // 4, window * 8 // 10)
        saved = chance.randrange(window)
        folded += saved
        unfolded.apply(Entry(2 * step + 1, 1, 0, Fold(results=(), saved_tokens=saved)))
        unfolded.apply(Entry(2 * step + 2, 1, 0, request(size, folded=folded, window=window)))
        assert 0 < unfolded.size_tokens <= window * 0.85


@pytest.mark.parametrize(("gap_s", "saved_tokens"), [(10, 1_100 - 4_000), (400, 11_000 - 4_000)])
def test_a_fold_is_charged_for_the_cache_only_while_there_is_one(gap_s, saved_tokens):
    unfolded = UnfoldedCost(terms_of, summarises_early=True)
    events = [request(2_000), request(9_000, 2_000), Fold(results=(), saved_tokens=7_000)]
    for seq, event in enumerate(events, 1):
        unfolded.apply(Entry(seq, 1, 0, event))
    unfolded.apply(Entry(4, 1, gap_s, request(4_000, folded=7_000)))

    assert total_charge(unfolded.saved_by_day.values()).tokens == pytest.approx(saved_tokens)


def test_each_mcp_schema_and_rule_file_has_a_line():
    tools = (
        ToolSchema("mcp__tracker__search", "Searches. " * 300, {}),
        ToolSchema("mcp__tracker__open", "Opens. " * 30, {}),
    )
    rules = f"## From AGENTS.md\nShort.\n\n## From docs/STYLE.md\n{'Long. ' * 100}"
    itemiser = Itemiser(terms_of, Calibration(), describe_call)
    events = [Instructions(system="Work.", rules=rules, tools=tools), request(3_000)]
    for seq, event in enumerate([*events, request(0, 3_000)], 1):
        itemiser.apply(Entry(seq, 1, 0, event))

    sections = itemiser.sections()
    search, _ = sections[BillSection.MCP]
    assert (search.label, search.sends) == ("tracker: search", 2)
    assert search.charge.tokens == pytest.approx(1_000 * 1.1, rel=0.05)
    assert [line.label for line in sections[BillSection.RULES]] == ["docs/STYLE.md", "AGENTS.md"]


def test_a_fold_says_why_it_happened():
    fold = Fold(results=(3, 5), saved_tokens=1_200, reason="room", thinned_through_seq=2)

    assert fold_label(fold) == (
        "folded 2 calls and thinned older history, ~1,200 tokens: the window was filling up"
    )
