"""Usage that is partial, repeated or nonsense never becomes a wrong figure."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.prompts import ask
from tests.fakes.provider import Raw
from ullage.domain.tokens import TokenCounts
from ullage.providers.interface import Reported
from ullage.providers.reply import merge_usage, openai_usage

NONSENSE = st.sampled_from(
    [None, True, -1, -0.5, "many", "", [], {}, float("nan"), float("inf"), 10**400, 1e300]
)
WHOLE = {
    "prompt_tokens": 10_000,
    "completion_tokens": 50,
    "total_tokens": 10_050,
    "prompt_tokens_details": {"cached_tokens": 9000},
    "cost": 0.25,
}
COUNTS = TokenCounts(fresh_input=1000, cache_read=9000, output=50)


def read(usage):
    return list(openai_usage(usage, "prompt", "completion"))


async def reports(provider, backend, *events):
    provider.script(Raw(200, "".join(f"data: {json.dumps(each)}\n\n" for each in events)))
    return [item for item in await ask(provider, backend) if isinstance(item, Reported)]


@given(st.dictionaries(st.sampled_from(list(WHOLE)), NONSENSE | st.just(0)) | NONSENSE)
def test_a_later_report_takes_nothing_back(later):
    assert read(merge_usage(WHOLE, later)) == [Reported(COUNTS, 0.25)]


@given(NONSENSE)
def test_nonsense_is_unknown(value):
    byok = {"is_byok": True, "cost_details": {"upstream_inference_cost": value}}

    assert read(WHOLE | {"prompt_tokens": value}) == []
    assert read(WHOLE | {"completion_tokens": value})[0].counts.output == 50
    assert read(WHOLE | {"cost": value, "cost_in_usd_ticks": value}) == [Reported(COUNTS)]
    assert read(WHOLE | byok) == [Reported(COUNTS)]


def test_a_cached_part_beside_the_prompt_counts_as_one_inside_it():
    assert read(WHOLE | {"prompt_tokens": 1000}) == read(WHOLE)


async def test_usage_on_every_chunk_is_not_added_up(provider):
    end = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 10_000}}

    found = await reports(provider, "chat_completions", {"usage": WHOLE}, {"usage": WHOLE}, end)

    assert found == [Reported(COUNTS, 0.25)] * 3


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(1000, 0, [COUNTS]), (1000, -5, [COUNTS]), (0, 1000, [COUNTS]), (-5, "many", [])],
)
async def test_anthropics_two_reports_are_joined(provider, first, last, expected):
    opening = {"input_tokens": first, "cache_read_input_tokens": 9000, "output_tokens": 1}

    found = await reports(
        provider,
        "messages",
        {"type": "message_start", "message": {"usage": opening}},
        {"type": "message_delta", "usage": {"input_tokens": last, "output_tokens": 50}},
        {"type": "message_stop"},
    )

    assert [report.counts for report in found[-1:]] == expected
