"""Gets a final answer from a small model that can't stop calling tools.

Such a model imitates its earlier calls for as long as it sees them as calls. So it is sent the
turn's work as a story in plain text, with no tools, and asked what it would tell the user.
"""

from collections.abc import Iterable, Iterator

from ullage.agent.attempt import send_side_request
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.metered_model import MeteredModel
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.blocks import ContextBlock
from ullage.context.state import Context
from ullage.context.truncation import head_and_tail
from ullage.domain.messages import Prompt, UserMessage
from ullage.providers.interface import StopReason
from ullage_resources import read_text

_SYSTEM = "You are a helpful assistant."
_ANSWER_MAX_TOKENS = 1_000


async def ask_for_report(
    state: ConversationState, metered: MeteredModel, budget_guard: BudgetGuard
) -> str:
    window_tokens = metered.room.window_tokens
    story = head_and_tail(
        _story(state.context), "\n[...]\n", metered.calibration, window_tokens // 2
    )
    finished = await send_side_request(
        Prompt(_SYSTEM, (), (UserMessage(text=story),)),
        metered,
        budget_guard,
        conversation_id=state.log.id,
        max_output_tokens=min(_ANSWER_MAX_TOKENS, window_tokens // 5),
        on_usage=state.defer,
    )
    return "" if finished.reason is StopReason.REFUSED else finished.message.text.strip()


def _story(context: Context) -> str:
    blocks = (context.block_at(seq) for seq in context.request_seqs)
    request = "\n".join(block.message.text for block in blocks if block)
    # The last step is the one that only repeated another, or else a reply that has no calls.
    steps = "\n\n".join(dict.fromkeys(_steps(context, context.blocks[:-1])))
    question = read_text("prompts/report.md").strip()
    return f"The request: {request}\n\nThe log of the work:\n{steps}\n\n{question}"


def _steps(context: Context, blocks: Iterable[ContextBlock]) -> Iterator[str]:
    first_seq = min(context.request_seqs, default=0)
    for block in blocks:
        for call_summary in block.call_summaries if block.seq > first_seq else ():
            if exchange := block.whole.get(call_summary.seq):
                call, result = describe_call(exchange.call), exchange.result
                label = "Error" if result.is_error else "Result"
                yield f"{call.verb} {call.subject}\n{label}: {result.text}"
            else:
                yield call_summary.line
