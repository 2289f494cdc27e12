"""What holds of the window after any run of events."""

from hypothesis import given
from hypothesis import strategies as st

from ullage.models import output_limit, window_sources

sizes = st.sampled_from([4000, 8000, 100_000, 256_000, 500_000])
maybe = st.none() | sizes
starts = st.builds(
    window_sources.WindowSources, built_in=maybe, listed=maybe, config=maybe, locked=maybe
)
events = st.tuples(st.sampled_from(["list", "header", "refresh", "overflow", "guess"]), sizes)


def after(sources, kind, tokens):
    match kind:
        case "list":
            return window_sources.after_listing(sources, tokens)
        case "header":
            return window_sources.after_header(sources, tokens)
        case "refresh":
            return window_sources.after_refresh(sources, tokens, gateway=False)
    return window_sources.after_overflow(
        sources, tokens if kind == "overflow" else None, tokens, None, 0
    )


@given(starts, st.lists(events, max_size=12))
def test_each_path_moves_the_window_only_its_own_way(sources, run):
    for kind, tokens in run:
        before, sources = sources, after(sources, kind, tokens)
        old, new = before.window.tokens, sources.window.tokens
        if sources.locked:
            assert new == sources.locked
        elif kind == "header":
            assert new >= old
        elif kind in ("overflow", "guess"):
            assert new <= min(old, tokens)
        elif kind == "refresh" and sources.config:
            assert new <= max(old, sources.config)
        assert after(sources, kind, tokens).window == sources.window


@given(st.integers(16, 10**6), st.integers(0, 10**6), st.integers(16, 10**6))
def test_the_output_limit_fits_the_room(wanted, prompt_tokens, room):
    assert (
        16 <= output_limit.fitted(wanted, prompt_tokens + room, prompt_tokens) <= min(wanted, room)
    )
