import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.agent.tools.output_budget import OutputBudget
from ullage.context.calibration import Calibration
from ullage.context.token_features import measure_text
from ullage.context.truncation import head
from ullage_daemon.protocol.tools import ToolOutput

TOKENIZERS = {
    "bytes": lambda text: len(text.encode()) // 4,
    "words": lambda text: len(re.findall(r"[A-Za-z]{1,7}|\d|[^\sA-Za-z]", text)),
}


def page(chance):
    kinds = [
        lambda: " ".join(chance.choices(["the", "window", "is", "nearly", "overflowing,"], k=9)),
        lambda: f"    total_{chance.randrange(999)} = items[{chance.randrange(99)}].price * 2",
        lambda: "".join(chance.choices("上下文窗口已经满了", k=20)),
    ]
    line = chance.choice(kinds)
    return "\n".join(line() for _ in range(chance.randrange(10, 60)))


@pytest.mark.parametrize("tokenizer", TOKENIZERS.values(), ids=TOKENIZERS)
def test_reports_teach_the_price_of_each_kind_of_text(tokenizer):
    chance, calibration = random.Random(1), Calibration()
    for text in (page(chance) for _ in range(15)):
        calibration = calibration.learn(measure_text(text), tokenizer(text))
    calibration = Calibration.loads(calibration.dumps())

    for text in (page(chance) for _ in range(20)):
        assert calibration.text_tokens(text) == pytest.approx(tokenizer(text), rel=0.06)


def test_a_line_of_dashes_is_not_priced_as_so_many_symbols():
    assert Calibration().text_tokens("=" * 80) * 3 < Calibration().text_tokens("= " * 80)


@pytest.mark.parametrize("reported", [-5_000, 0, 20, 10**9])
def test_an_absurd_report_teaches_nothing(reported):
    assert Calibration().learn(measure_text("some words " * 500), reported) == Calibration()


@given(text=st.text(min_size=1), max_tokens=st.integers(3, 40), max_bytes=st.integers(4, 90))
def test_a_head_is_a_start_that_fits_and_advances(text, max_tokens, max_bytes):
    part = head(text, Calibration(), max_tokens, max_bytes)

    assert part
    assert text.startswith(part)
    assert len(part.encode()) <= max_bytes
    assert Calibration().text_tokens(part) <= max_tokens


def test_both_ends_of_a_long_text_are_kept():
    output = ToolOutput(f"first\n{'汉 9f3a ' * 5_000}\nlast")

    cut = OutputBudget(200, Calibration()).shortened(output).text

    assert (cut[:5], cut[-4:], "truncated: true" in cut) == ("first", "last", True)
    assert Calibration().text_tokens(cut) <= 202
