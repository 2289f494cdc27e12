"""Detects a server that drops the start of a prompt and answers as if it had read it all."""

from ullage.domain.events import Notice

# A smaller gap than this may well be an error in our estimate, as with an image.
_GAP_TOKENS = 2000
# No server's window is smaller, so a lower count is a gateway's invention.
_LEAST_WINDOW_TOKENS = 500


class TruncationWatch:
    def __init__(self) -> None:
        self._reported: dict[str, int] = {}
        self._warned: set[str] = set()

    def see(self, conversation_id: str, estimated: int, reported: int) -> Notice | None:
        """Compare a prompt's estimated and reported sizes. A conversation is warned once."""
        previous = self._reported.get(conversation_id)
        self._reported[conversation_id] = reported
        if conversation_id in self._warned or not _was_cut(estimated, reported, previous):
            return None
        self._warned.add(conversation_id)
        return Notice(
            kind="context",
            message=f"The server read only {reported:,} of about {estimated:,} tokens, so it seems "
            "to have truncated the conversation without saying so. Raise its context window: for "
            'Ollama set api_backend = "ollama" in config.toml, for llama.cpp pass --ctx-size, and '
            "in LM Studio load the model with a larger context length. Or set context_window to "
            "the real size.",
        )


def _was_cut(estimated: int, reported: int, previous: int | None) -> bool:
    if reported < _LEAST_WINDOW_TOKENS or estimated - reported < _GAP_TOKENS:
        return False
    # Estimates build on the last report, so they follow it down; but a full window stops growing.
    stuck = previous is not None and reported <= previous <= estimated - _GAP_TOKENS
    return stuck or reported * 2 <= estimated
