"""Sends a request that is no step of a conversation, such as one for a summary."""

from collections.abc import Callable

from ullage.agent.attempt import Attempt
from ullage.agent.metered import MeteredModel
from ullage.agent.purse import Purse
from ullage.context.estimate import Estimate
from ullage.context.measure import measure_message, measure_preamble, total
from ullage.domain.events import Usage
from ullage.domain.messages import Prompt
from ullage.providers.interface import Finished


def estimate_of(prompt: Prompt, metered: MeteredModel) -> Estimate:
    preamble = measure_preamble(prompt.system, prompt.tools)
    measure = preamble.plus(total(map(measure_message, prompt.messages)))
    return Estimate.of(measure, metered.calibration)


async def send_side_request(
    prompt: Prompt,
    metered: MeteredModel,
    purse: Purse,
    *,
    conversation_id: str,
    max_output_tokens: int,
    on_usage: Callable[[Usage], None],
) -> Finished:
    """The request counts as spend however it ends, but leaves the context's meter as it was."""
    attempt = Attempt(metered, purse, estimate_of(prompt, metered))
    try:
        return await attempt.send(
            prompt,
            # Under the conversation's own id, it would push that out of a provider's cache.
            conversation_id=f"{conversation_id}-summary",
            compacted=True,
            max_output_tokens=max_output_tokens,
        )
    finally:
        for usage in attempt.settle("summary"):
            on_usage(usage)
