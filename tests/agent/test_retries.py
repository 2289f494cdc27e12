from hypothesis import given
from hypothesis import strategies as st

from ullage.agent.retries import delay_s
from ullage.providers.interface import ErrorCode, ProviderError


def failure(**fields):
    return ProviderError(ErrorCode.SERVER_FAILED, "It failed.", **fields)


def test_the_wait_doubles_from_2_s_up_to_30_s():
    waits = [delay_s(failure(retryable=True), n, 7, jitter=0) for n in range(8)]

    assert waits == [2, 4, 8, 16, 30, 30, 30, None]


@given(retries=st.integers(0, 5_000), jitter=st.floats(0, 1))
def test_jitter_stays_within_the_bounds(retries, jitter):
    assert 2 <= delay_s(failure(retryable=True), retries, 10_000, jitter) <= 30


def test_the_servers_own_wait_is_obeyed_unless_it_is_hours():
    assert delay_s(failure(retryable=True, retry_after_s=45), 0, 3, jitter=1) == 45
    assert delay_s(failure(retryable=True, retry_after_s=7200), 0, 3, jitter=1) is None


def test_what_waiting_cannot_mend_is_not_retried():
    assert delay_s(failure(retry_after_s=1), 0, 3, jitter=0) is None
