"""Reads which efforts a model takes from its entry in a server's list."""

from collections.abc import Container
from typing import Any

from ullage.domain.effort import COMMON_EFFORTS, EFFORTS, OFF, ReasoningSupport


def listed_reasoning(row: dict[str, Any]) -> ReasoningSupport | None:
    """Return None if the entry does not say."""
    match row:
        case {"capabilities": {"effort": dict(levels), "thinking": {"types": dict(types)}}}:
            return _anthropic(levels, types)
        # OpenRouter. With no list of efforts, it maps each of its own to what the model has.
        case {"reasoning": {"mandatory": is_mandatory} as reasoning}:
            listed = reasoning.get("supported_efforts")
            named = listed if isinstance(listed, list) else COMMON_EFFORTS
            return _taking(named, can_be_off=not is_mandatory)
        # Ollama, where False among the values is what turns thinking off.
        case {"thinking": {"values": list(values)}} if any(values):
            return _taking(values, can_be_off=False in values)
        case {"thinking": False | {"values": list()}} | {"capabilities": {"reasoning": False}}:
            return ReasoningSupport()
        case {"supported_parameters": list(names)} if "reasoning" not in names:
            return None if "reasoning_effort" in names else ReasoningSupport()
        case {"capabilities": list(able)} if "completion" in able and "thinking" not in able:
            return ReasoningSupport()
    return None


def _anthropic(levels: dict[str, Any], types: dict[str, Any]) -> ReasoningSupport:
    efforts, kinds = _supported(levels), _supported(types)
    if "adaptive" in kinds:
        return _taking(efforts, can_be_off="disabled" in kinds)
    if "enabled" in kinds:
        return ReasoningSupport(efforts=(OFF, *COMMON_EFFORTS), by_budget=True)
    return ReasoningSupport()


def _supported(flags: dict[str, Any]) -> list[str]:
    return [name for name, it in flags.items() if isinstance(it, dict) and it.get("supported")]


def _taking(named: Container[object], *, can_be_off: bool) -> ReasoningSupport:
    efforts = (each for each in EFFORTS if (can_be_off if each == OFF else each in named))
    return ReasoningSupport(efforts=tuple(efforts))
