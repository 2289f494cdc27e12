"""Orders a provider's models for someone who wants one to write code with.

Past the built-in models it goes by family and version, so that it holds as new ones appear.
"""

import re
from collections.abc import Iterable

from ullage.models.built_in import built_in_models

_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|moderation|guard|whisper|tts|transcribe|audio|realtime|voxtral|ocr|dall-e"
    r"|image|imagine|video|\bsora|\bveo\b|babbage|davinci"
)
# These match each maker's everyday coding model, which is neither its dearest nor its smallest.
_FAMILIES = [
    re.compile(pattern)
    for pattern in (
        r"claude.*sonnet",
        r"gpt-\d(?!.*(pro|chat|search))",
        r"gemini.*pro",
        r"grok-\d",
        r"deepseek-(chat|v\d)",
        r"devstral|mistral-medium",
        r"qwen3|gpt-oss",
        r"cod(er|ex|e\b)",
    )
]
_LESSER = re.compile(
    r"\b(mini|nano|lite|small|fast|flash|exp|base|free|non-reasoning|multi-agent)\b"
)
# A version is one or two small numbers, as in 4.5 or 4-5, that are not a date or a size.
_VERSION = re.compile(r"(?<![\d.])(\d{1,2})(?:[.-](\d{1,2}))?(?![\db])")


def can_chat(model_id: str) -> bool:
    """Providers list models for speech, pictures and search beside those that converse."""
    return not _NOT_FOR_CHAT.search(model_id.lower())


def rank(ids: Iterable[str], provider: str | None = None) -> list[str]:
    """The best default first, and those that can't hold a conversation left out."""
    listed = set(filter(can_chat, ids))
    # A built-in model with no window is a router, which may hand each step to another model.
    known = [m.id for m in built_in_models().values() if m.provider == provider and m.window_tokens]
    first = [model_id for model_id in known if model_id in listed]
    return first + sorted(listed.difference(first), key=_sort_key)


def _sort_key(model_id: str) -> tuple[int, bool, float, int, str]:
    name = model_id.lower().rpartition("/")[2]
    family = next((n for n, known in enumerate(_FAMILIES) if known.search(name)), len(_FAMILIES))
    found = _VERSION.search(name)
    version = float(f"{found[1]}.{found[2] or 0}") if found else 0
    # Of two ids for one version, the shorter is the alias that follows its updates.
    return family, bool(_LESSER.search(name)), -version, len(name), model_id
