"""The meter's figures in words, and back."""

from ullage.domain.window import Occupancy, Source, Window

_SOURCES = {
    Source.ASSUMED: "is assumed: nothing says what this model's is. Set it if you know it.",
    Source.BUILT_IN: "comes from Ullage's own list of models.",
    Source.LISTED: "comes from the provider's list of models.",
    Source.CONFIG: "is the one that you set, in config.toml.",
    Source.HEADER: "was stated by the provider with a reply.",
    Source.REFRESH: "was stated by the provider when it was last asked.",
    Source.ERROR: "was learned when the provider refused a request as too large.",
    Source.LOCKED: "is locked by --context-window or the debug variable.",
}
_GUESSED = "is a guess: just under a request that the provider refused as too large."


def source_of(window: Window) -> str:
    return f"The window of {window.tokens:,} tokens " + (
        _GUESSED if window.guessed else _SOURCES[window.source]
    )


def reading(occupancy: Occupancy) -> str:
    window = occupancy.window
    doubt = " assumed" if window.source is Source.ASSUMED else " guessed" if window.guessed else ""
    about = "~" if occupancy.estimated else ""
    return f"{about}{occupancy.used_tokens:,} / {window.tokens:,}{doubt} · {occupancy.percent}%"
