"""What /hooks does."""

from ullage.agent.hooks.project_hooks import ProjectHooks
from ullage.agent.slash.parsing import misuse
from ullage.domain.hooks import HookStatus
from ullage.domain.text import first_word


async def hooks_command(hooks: ProjectHooks, text: str) -> str:
    match first_word(text):
        case "", "":
            return "\n".join([*map(_described, hooks.listing.statuses), *hooks.problems])
        case ("on" | "off") as word, key:
            await hooks.switch(key, word == "on")
        case ("sandbox" | "unsandbox") as word, key:
            await hooks.set_unsandboxed(key, word == "unsandbox")
        case _:
            raise misuse("/hooks takes on, off, sandbox or unsandbox with a hook's ID, or nothing.")
    return _described(next(status for status in hooks.listing.statuses if status.key == key))


def _described(status: HookStatus) -> str:
    place = ", outside the sandbox" if status.is_unsandboxed else ""
    lines = [f"{status.key} {status.trigger}, from {status.source}{place}", status.command]
    return "\n".join([*lines, status.summary]).replace("\n", "\n  ")
