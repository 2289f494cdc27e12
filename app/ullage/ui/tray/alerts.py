"""Which updates are worth interrupting the user for."""

from dataclasses import dataclass

from ullage.domain.events import Entry, Failure, Notice, Outcome, Paused, TurnEnd
from ullage.domain.live import ApprovalRequest, Question, Update

# A shorter turn ends before anyone has turned to something else.
LONG_TURN_S = 30
_WARNINGS = {
    "context": "Context warning",
    "budget": "Budget warning",
    "quota": "Quota warning",
    "spend": "Today's spend",
}


@dataclass(frozen=True)
class Alert:
    title: str
    message: str
    is_warning: bool = False
    """It is given even if the user is looking at its conversation."""
    page: str = ""
    """Where a click leads, within that conversation."""


def alert_for(update: Update, turn_began_at_s: float | None) -> Alert | None:
    match update:
        case ApprovalRequest(title=question):
            return Alert("Approval needed", question)
        case Question(text=question):
            return Alert("The model has a question", question)
        case Entry(event=Notice(kind=kind, message=message)) if kind in _WARNINGS:
            page = "context" if kind == "context" else "spend"
            return Alert(_WARNINGS[kind], message, is_warning=True, page=page)
        case Entry(event=Paused(message=message)):
            return Alert("Paused", message)
        case Entry(event=Failure(message=message)):
            return Alert("A turn failed", message)
        case Entry(at_s=at_s, event=TurnEnd(outcome=Outcome.COMPLETED)):
            if turn_began_at_s is not None and at_s - turn_began_at_s >= LONG_TURN_S:
                return Alert("Finished", "The reply is ready.")
    return None
