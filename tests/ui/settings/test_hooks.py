"""Hooks in the window: their trust, their rows in Settings, and letting one out of the sandbox."""

from pathlib import Path

from tests.agent.hooks.support import RECORD, declare, hook, recorded
from tests.agent.test_permissions import begin, sandbox
from ullage.domain.modes import Mode

__all__ = ["begin", "sandbox"]


async def open_section(app):
    app.press("Ctrl+,")
    await app.choose("Sections", "Hooks")


async def test_a_projects_hook_is_trusted_seen_and_switched_off(launch, provider, home, project):
    provider.configure(home, context_window=32_000)
    provider.script("Done.")
    declare(project, Stop=hook(RECORD))
    app = await launch(mode=Mode.FULL)

    await app.sees("This project has hooks, which stay off until you trust them")
    await app.click("Review…")
    assert f"Runs {RECORD}" in (await app.ready("What the hooks would do")).toPlainText()
    await app.click("Trust and start")
    await app.until(lambda: "until you trust them" not in app.text)
    await app.ask("Go.")
    assert len(recorded(project)) == 1

    await open_section(app)
    await app.sees("Ran")
    assert ".claude/settings.json" in app.text
    await app.click(f"Use the Stop hook {RECORD}")
    await app.sees("Off")
    await app.click(f"Use the Stop hook {RECORD}")
    await app.click("Stop trusting this project")
    await app.sees("Not trusted")


async def test_one_click_lets_a_blocked_hook_out(launch, provider, home, sandbox):
    provider.configure(home, context_window=32_000)
    provider.script("Done.", "Done.")
    declare(Stop=hook("touch ~/ran"))
    app = await launch()

    await app.ask("Go.")
    await app.click("Run outside the sandbox")
    await app.until(lambda: "Blocked: " not in app.text)
    await app.ask("Again.")

    assert (Path.home() / "ran").exists()
    await open_section(app)
    await app.sees("~/.claude/settings.json · outside the sandbox")
    await app.click("Return to the sandbox: the Stop hook touch ~/ran")
    await app.sees("Has not run yet")
