"""The slash commands that show and choose the model and its effort."""

from ullage.agent.conversation import Conversation
from ullage.agent.slash.parsing import misuse
from ullage.domain.effort import DEFAULT, EFFORTS, offered_efforts
from ullage.models.catalog import Catalog, ModelInfo
from ullage.usage.bill import model_change_sentences

_LISTED_MODELS = 20


async def model_command(conversation: Conversation, text: str) -> str:
    choice, words = conversation.choice, text.split()
    if not words:
        await choice.catalog.refresh()
        offered = _listed(choice.catalog.models())
        return f"{_chosen(conversation)}\nTo change it, give /model one of these:\n{offered}"
    # A name may end in such a word too, as Mistral Medium does.
    ends_in_effort = len(words) > 1 and words[-1].lower() in (*EFFORTS, DEFAULT)
    has_effort = ends_in_effort and not any(m.matches(text) for m in choice.catalog.models())
    effort = words.pop().lower() if has_effort else None
    model_id = await _find(choice.catalog, " ".join(words))
    change = await conversation.billing.model_change(model_id)
    await conversation.switch_model(model_id, effort)
    return f"{_chosen(conversation)} {model_change_sentences(change) if change else ''}".strip()


async def effort_command(conversation: Conversation, text: str) -> str:
    await conversation.model()
    if text:
        await conversation.set_effort(text.lower())
        return _chosen(conversation)
    info = conversation.choice.catalog.describe(conversation.choice.chosen.model)
    if not (efforts := offered_efforts(info.reasoning if info else None)):
        return f"{_chosen(conversation)} It has no efforts to choose from."
    return f"{_chosen(conversation)} /effort takes {', '.join(efforts)} or {DEFAULT}."


async def _find(catalog: Catalog, query: str) -> str:
    if query in catalog.specs():
        return query
    await catalog.refresh()
    found = [model for model in catalog.models() if model.matches(query)]
    exact = [m for m in found if query.casefold() in (m.id.casefold(), m.name.casefold())]
    match exact or found:
        case [only]:
            return only.id
        case []:
            raise misuse(f"No model matches {query}. /model lists them.")
        case several:
            raise misuse(f"Several models match. Name one of these:\n{_listed(several)}")


def _listed(models: list[ModelInfo]) -> str:
    lines = [f"  {model.id}" for model in models[:_LISTED_MODELS]]
    if more := len(models) - len(lines):
        lines.append(f"  and {more} more, which a part of the name will find")
    return "\n".join(lines)


def _chosen(conversation: Conversation) -> str:
    choice, chosen = conversation.choice, conversation.choice.chosen
    if (info := choice.catalog.describe(chosen.model)) is None:
        return "No model is in use."
    effort = info.effort_for(chosen.effort)
    when = "From the next turn, the" if choice.waiting else "The"
    return f"{when} model is {info.name}{f', at effort {effort}' if effort else ''}."
