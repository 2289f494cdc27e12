from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.providers.decoder import MAX_EVENT_BYTES, Framer, TooLongError

LINES = [
    "\ufeffdata: one\u2028é",
    "",
    ": comment",
    "event: x",
    "data:[2,",
    "data: 3]",
    "",
    "data: last",
]


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sets(st.integers(1, 70)))
def test_events_are_the_same_wherever_the_network_cuts_them(ending, cuts):
    data, framer = ending.join(LINES).encode(), Framer()
    edges = [0, *sorted(cuts), len(data)]

    events = [e for a, b in pairwise(edges) for e in framer.feed(data[a:b])]

    assert [*events, *framer.flush()] == [
        ("", "one\u2028é".encode()),
        ("x", b"[2,\n3]"),
        ("", b"last"),
    ]
    assert not framer.stray


@pytest.mark.parametrize(
    "chunk",
    [b"x" * 2**20, b"data: [" + b"x" * 2**20 + b"\n", b"x" * 2**20 + b"\n"],
    ids=["line", "event", "page"],
)
def test_what_never_becomes_an_event_is_bounded(chunk):
    framer = Framer()

    with pytest.raises(TooLongError):
        [framer.feed(chunk) for _ in range(MAX_EVENT_BYTES // 2**20 + 1)]
