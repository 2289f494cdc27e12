"""How hard a model reasons: the scale of efforts, and which of them to send to a model."""

from ullage_daemon.protocol.records import record

OFF = "none"
DEFAULT = "default"
"""With this word, a user takes back a choice of effort. It is neither stored nor sent."""
EFFORT_NAMES = {
    OFF: "None",
    "minimal": "Minimal",
    "low": "Low",
    "medium": "Medium",
    "high": "High",
    "xhigh": "Extra high",
    "max": "Max",
}
"""The providers' words for the efforts, least first, and the names that the window shows."""
EFFORTS = tuple(EFFORT_NAMES)
COMMON_EFFORTS = ("low", "medium", "high")


@record
class ReasoningSupport:
    """What a model is known to take. Where nothing is known, None stands in its place."""

    efforts: tuple[str, ...] = ()
    """These are least first. A model that does not reason has none."""
    by_budget: bool = False
    """The model takes a number of tokens to think with, as older Claude and Gemini models do."""


def effort_name(effort: str | None) -> str:
    return "Default" if effort is None else EFFORT_NAMES.get(effort, effort)


def offered_efforts(support: ReasoningSupport | None) -> tuple[str, ...]:
    return support.efforts if support else COMMON_EFFORTS


def fitted_effort(effort: str | None, support: ReasoningSupport | None) -> str | None:
    """The nearest effort that the model takes. Reasoning is never turned off unasked.

    A word that is not on the scale is passed on, since a provider may have a new one.
    """
    if support is None or effort not in EFFORTS or effort in support.efforts:
        return effort
    place = EFFORTS.index(effort)
    levels = [each for each in support.efforts if each != OFF]
    return min(levels, key=lambda each: abs(EFFORTS.index(each) - place), default=None)


def low_effort(usual: str | None, support: ReasoningSupport | None) -> str | None:
    """The effort for a chore such as a summary: low, or less if that is the model's usual one."""
    if usual in (OFF, "minimal"):
        return usual
    if support is None:
        return usual and "low"  # Only the user's setting shows that it takes an effort at all.
    if "low" in support.efforts and not support.by_budget:
        return "low"
    return least_effort(usual, support)


def least_effort(usual: str | None, support: ReasoningSupport | None) -> str | None:
    return next(iter(support.efforts), None) if support else low_effort(usual, None)
