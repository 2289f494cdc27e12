"""Whether a failed request is sent again, and after how long."""

import random
from collections.abc import Callable

from ullage.domain.live import Retrying
from ullage.providers.interface import ProviderError

FIRST_DELAY_S = 2
LONGEST_DELAY_S = 30

# Each overflow must teach a smaller window, so more than this means that the server is wrong.
MOST_OVERFLOWS = 3

# A server that asks for a longer wait is out of quota, which the user should be told at once.
LONGEST_ASKED_DELAY_S = 600


def delay_s(error: ProviderError, retries: int, max_retries: int, jitter: float) -> float | None:
    """Return the wait before a retry, or None. `jitter`, 0 to 1, keeps clients out of step."""
    if not error.retryable or retries >= max_retries:
        return None
    if error.retry_after_s is not None:
        return error.retry_after_s if error.retry_after_s <= LONGEST_ASKED_DELAY_S else None
    doubled_s: int = FIRST_DELAY_S * 2 ** min(retries, 5)
    return min(LONGEST_DELAY_S, doubled_s * (1 + jitter / 4))


class RetryPolicy:
    """Counts the retries of one request, and decides on each."""

    def __init__(self, max_retries: int, announce: Callable[[Retrying], None]) -> None:
        self._max_retries = max_retries
        self._announce = announce
        self._count = 0

    def allow(self, error: ProviderError) -> float:
        """Announce the next try and return the wait before it. With none left, raise `error`."""
        wait_s = delay_s(error, self._count, self._max_retries, random.random())
        if wait_s is None:
            raise error
        self._count += 1
        what_happened = error.message.partition(". ")[0].rstrip(".")  # The rest is advice.
        self._announce(Retrying(f"{what_happened}.", wait_s, self._count, self._max_retries))
        return wait_s
