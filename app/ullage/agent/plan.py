"""The plan that a conversation has in hand, and the approval that ends plan mode."""

from ullage.agent.conversation import Conversation
from ullage.agent.journal import Journal
from ullage.agent.slash.words import misuse
from ullage.agent.tools.builtin.plan import Plan
from ullage.context.standing import PLAN
from ullage.domain.errors import UllageError
from ullage.domain.messages import AssistantMessage
from ullage.domain.modes import Mode


def plan_in_hand(journal: Journal) -> Plan | None:
    """One that is all done is of interest only until the next turn."""
    if (note := journal.context.standing.notes.get(PLAN)) is None:
        return None
    plan = Plan.of(journal.context)
    is_current = plan.done < len(plan.steps) or note.turn == journal.turn
    return plan if plan.steps and is_current else None


def awaits_approval(conversation: Conversation) -> bool:
    """The model's last word was a whole reply, made in plan mode."""
    journal = conversation.journal
    if journal.turn_is_open or not journal.turn_start or journal.turn_start.mode is not Mode.PLAN:
        return False
    match [block.message for block in journal.context.blocks[-1:] if block.ends_with_a_reply]:
        case [AssistantMessage(interrupted=False)]:
            return journal.log.parent is None
    return False


def working_mode(conversation: Conversation) -> Mode:
    """The mode before plan mode, or else the usual one."""
    bench = conversation.bench
    mode = bench.approvals.working_mode or bench.roster.config.permissions.mode
    return Mode.ASK if mode is Mode.PLAN else mode


async def approve(conversation: Conversation, remarks: str = "") -> str:
    """Leave plan mode and start the work."""
    await conversation.sync()
    if not awaits_approval(conversation):
        raise misuse("There is no plan to approve. Ask for one in plan mode first.")
    mode = conversation.mode
    conversation.set_mode(working_mode(conversation))
    try:
        await conversation.send(f"The plan is approved. Carry it out. {remarks}".strip())
    except UllageError:
        conversation.set_mode(mode)
        raise
    return ""
