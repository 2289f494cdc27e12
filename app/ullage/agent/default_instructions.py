"""The fixed start of every prompt, as it ships with the app. Every request pays for it."""

from functools import cache

from ullage.agent.tools.builtin.catalog import standard_schemas
from ullage.context.window_budget import WindowBudget
from ullage.domain.rewrites import Instructions
from ullage_resources import read_text


@cache
def system_prompt(*, is_basic: bool) -> str:
    return read_text("prompts/system_basic.md" if is_basic else "prompts/system.md").strip()


def least_instructions(room: WindowBudget) -> Instructions:
    """What a conversation in such a window holds before any rules, skills or servers."""
    system = system_prompt(is_basic=room.is_small)
    return Instructions(system=system, tools=standard_schemas(room))
