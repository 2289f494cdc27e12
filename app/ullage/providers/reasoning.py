"""How each protocol asks for an effort, and for a summary of the model's reasoning."""

from ullage.domain.effort import OFF
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.interface import ModelRequest
from ullage.providers.wire import Json, present

_MIN_BUDGET_TOKENS = 1024
_BUDGET_TOKENS = {"low": 2048, "medium": 8192}
_DISABLED = {"thinking": {"type": "disabled"}}


def for_messages(request: ModelRequest, dialect: Dialect, output_limit: int) -> Json:
    effort = request.reasoning_effort
    if effort == OFF:
        return _DISABLED
    if Quirk.THINKING_BUDGET in dialect or _takes_a_budget(request):
        budget = min(_BUDGET_TOKENS.get(effort or "", output_limit), output_limit // 2)
        enabled = {"thinking": {"type": "enabled", "budget_tokens": budget}}
        return enabled if effort and budget >= _MIN_BUDGET_TOKENS else {}
    # Claude refuses sampling settings while it thinks, so those are not overruled unasked.
    has_sampling = request.temperature is not None or request.top_p is not None
    wants_summary = _wants_summary(request, dialect)
    if effort or (wants_summary and not has_sampling):
        adaptive = present({"type": "adaptive", "display": "summarized" if wants_summary else None})
        return {"thinking": adaptive, "output_config": effort and {"effort": effort}}
    return {}


def for_responses(request: ModelRequest, dialect: Dialect) -> Json:
    summary = "auto" if _wants_summary(request, dialect) else None
    return {"reasoning": present({"effort": request.reasoning_effort, "summary": summary})}


def for_chat_completions(request: ModelRequest, dialect: Dialect) -> Json:
    effort = request.reasoning_effort
    if effort == OFF and Quirk.THINKING_SWITCH in dialect:
        return _DISABLED
    # Gemini refuses `reasoning_effort` beside its own field, in which older models take no level.
    has_levels = request.reasoning_support and not _takes_a_budget(request)
    can_ask = Quirk.THINKING_CONFIG in dialect and (has_levels or not effort)
    if can_ask and _wants_summary(request, dialect):
        config = present({"include_thoughts": True, "thinking_level": effort})
        return {"extra_body": {"google": {"thinking_config": config}}}
    return {"reasoning_effort": effort}


def _wants_summary(request: ModelRequest, dialect: Dialect) -> bool:
    """Whether to ask for a summary. A model that does not reason refuses to be asked."""
    if Quirk.NO_REASONING_SUMMARY in dialect:
        return False
    if request.reasoning_effort:
        return request.reasoning_effort != OFF
    return bool(request.reasoning_support and request.reasoning_support.efforts)


def _takes_a_budget(request: ModelRequest) -> bool:
    return bool(request.reasoning_support and request.reasoning_support.by_budget)
