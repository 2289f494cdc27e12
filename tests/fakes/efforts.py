"""The efforts of real models. They are listed apart from the built-in table, to check it."""

from tests.fakes.strict import require

_USUAL = {"low", "medium", "high"}
_UP_TO_MAX = _USUAL | {"xhigh", "max"}
TAKEN = {
    "claude-sonnet-5-6": _UP_TO_MAX,
    "claude-opus-5-6": _UP_TO_MAX,
    "claude-haiku-5-5": _UP_TO_MAX | {"disabled"},
    "claude-haiku-4-5": {"disabled", "enabled"},
    "gpt-6.2-sol": _UP_TO_MAX,
    "gpt-6.3-astra": _UP_TO_MAX,
    "gpt-6-luna": _UP_TO_MAX | {"none"},
    "gpt-4.1": set(),
    "grok-4.7": _USUAL | {"xhigh"},
    "gemini-3.8-flash": _USUAL,
    "openai/gpt-oss-120b": _USUAL,
    "mistral-medium-3-5": {"none", "high"},
    "deepseek-v4-pro": {"high", "max", "disabled"},
}


def effort_in(body):
    """The effort that a request asks for in any protocol, or its kind of `thinking`."""
    kind = body.get("thinking", {}).get("type")
    return (
        body.get("reasoning_effort")
        or body.get("reasoning", {}).get("effort")
        or body.get("output_config", {}).get("effort")
        or _google(body).get("thinking_level")
        or (kind if kind != "adaptive" else None)
    )


def asks_for_a_summary(body):
    shown = body.get("thinking", {}).get("display") == "summarized"
    return shown or "summary" in body.get("reasoning", {}) or "include_thoughts" in _google(body)


def check_effort(body):
    require(not (_google(body) and "reasoning_effort" in body), "Expected one effort, found both.")
    if (taken := TAKEN.get(body["model"])) is None:
        return
    effort, thinking = effort_in(body), body.get("thinking", {})
    require(effort is None or effort in taken, f"Unsupported value: '{effort}'.")
    require(taken & _USUAL or not asks_for_a_summary(body), "Unsupported parameter.")
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "Invalid budget_tokens.")


def _google(body):
    return body.get("extra_body", {}).get("google", {}).get("thinking_config", {})
