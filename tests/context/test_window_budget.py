import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.context.window_budget import WindowBudget


@pytest.mark.parametrize(("threshold", "speculation"), [(85, 70), (80, 70), (75, 65), (50, 40)])
def test_the_marks_fall_on_the_exact_token(threshold, speculation):
    room = WindowBudget(100_000, threshold)

    assert [room.at_threshold(threshold * 1000 + n) for n in (-1, 0)] == [False, True]
    assert [room.is_short(speculation * 1000 + n) for n in (-1, 0)] == [False, True]


@given(window=st.integers(1_000, 2_000_000), threshold=st.integers(1, 100), used=st.floats(0, 2))
def test_any_threshold_leaves_room_for_the_reply_and_ends_a_compaction_below_it(
    window, threshold, used
):
    room, used_tokens = WindowBudget(window, threshold), int(window * used)

    assert room.at_threshold(window - room.reply_tokens + 1)
    assert room.target_tokens(mid_turn=True) <= window * 0.50
    assert room.target_tokens(mid_turn=False) <= window * 0.65
    assert not room.at_threshold(room.target_tokens(mid_turn=False))
    assert room.results_tokens(used_tokens, 900) <= max(0, room.prompt_tokens - used_tokens)
