"""The limits that a response's headers state: on rates, and on sizes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from ullage.domain.gauge import Gauge
from ullage.providers.reply import amount

WINDOW_HEADER = "x-grok-context-window"
DURATION = r"(?:\d{1,9}(?:\.\d+)? ?(?:ms|s|m|h))+"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
# Nothing is renewed less often than yearly, so a later time is a mistake.
_LONGEST_S = 400 * 24 * 3600
# Since 2001, a time in seconds from 1970 has been above the first, and in milliseconds the second.
_EPOCH_S, _EPOCH_MS = 10**9, 10**12
# Providers put the word "limit" in different places; "remaining" and "reset" take the same place.
_LIMIT = re.compile(r"((?:x|anthropic)-ratelimit-(?:.+-)?)limit((?:-.+)?)")
_WORDS = {
    "api_key": "key",
    "input": "input",
    "output": "output",
    "team": "team",
    "team_member": "team member",
    "user": "user",
    "model_per_key": "model",
    "project": "project",
    "hour": "hourly",
    "day": "daily",
    "month": "monthly",
}


def rate_limits(
    headers: Mapping[str, str], now_s: float, provider: str | None = None
) -> list[Gauge]:
    gauges = []
    for name in headers:
        if not (found := _LIMIT.fullmatch(name)):
            continue
        before, after = found.groups()
        limit, left = amount(headers[name]), amount(headers.get(f"{before}remaining{after}"))
        words = name.split("-")
        if not limit or left is None or {"max_parallel_requests", "cost"} & set(words):
            continue
        of_tokens = "tokens" in words
        if provider == "groq" and not of_tokens:  # It uses OpenAI's name for another period.
            words.append("day")
        kinds = [_WORDS[word] for word in words if word in _WORDS]
        gauges.append(
            Gauge(
                kind="quota",
                name=" ".join([*kinds, "token" if of_tokens else "request", "rate limit"]),
                unit="tokens" if of_tokens else "requests",
                used=max(0, limit - left),
                limit=limit,
                resets_at_s=moment_s(headers.get(f"{before}reset{after}"), now_s),
            )
        )
    return gauges


def header_count(headers: Mapping[str, str], name: str) -> int | None:
    """A header's value, if that is a positive whole number of a credible size."""
    digits = re.fullmatch(r"0*([1-9][0-9]{0,7})", headers.get(name, "").strip())
    return int(digits[1]) if digits else None


def duration_s(text: str) -> float:
    """Convert text that matches `DURATION`, such as 6m0s, to seconds."""
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+) ?(ms|s|m|h)", text))


def moment_s(value: object, now_s: float) -> float | None:
    """A time given as a duration, as seconds from now or from 1970, or in RFC 3339."""
    text, at_s = str(value).strip(), None
    if re.fullmatch(DURATION, text):
        at_s = now_s + duration_s(text)
    elif (number := amount(text)) is not None:
        at_s = number / 1000 if number > _EPOCH_MS else number + now_s * (number < _EPOCH_S)
    else:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text.upper())
            at_s = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return at_s if at_s is not None and at_s < now_s + _LONGEST_S else None
