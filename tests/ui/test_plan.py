"""The checklist, a plan's approval and a sub-agent's conversation, in the real window."""

from tests.fakes.provider import call, reply
from ullage.domain.modes import Mode

STEPS = ["Read the code", "Fix <b>it</b>", "Test it"]


async def test_the_checklist_follows_the_work_and_goes_when_it_is_done(app, provider):
    provider.script(
        call("plan", steps=STEPS, done=1), "So far.", call("plan", done=3), "All.", "Hi."
    )
    assert not app.find("Show the plan")

    await app.ask("Go.")
    await app.sees("Fix <b>it</b>\n1 of 3 done")
    await app.click("Show the plan")
    for line in ("Done: Read the code", "Now: Fix <b>it</b>", "To do: Test it"):
        await app.sees(line)

    await app.ask("Go on.")
    await app.sees("3 of 3 done")
    await app.ask("Something else.")
    assert not app.find("Hide the plan")


async def test_approving_a_plan_starts_the_work(launch, provider, home, project):
    provider.configure(home, context_window=32_000)
    provider.script("I would write a.", call("write_file", path="a", content=""), "Written.")
    app = await launch(mode=Mode.PLAN)
    assert not app.find("Approve and start")
    await app.ask("Plan it.")
    await app.sees("in auto mode")

    await app.click("Approve and start")

    await app.sees("Written.")
    await app.idle()
    assert (app.state.conversation.mode, (project / "a").exists()) == (Mode.AUTO, True)
    assert not app.find("Approve and start")


async def test_a_sub_agent_is_watched_at_work_and_left_again(app, provider):
    provider.script(
        call("sub_agent", title="Survey", task="Look around."),
        reply("Nothing here.").stalled(),
        "It found nothing.",
    )
    app.send("Go.")
    await app.until(provider.stalling.is_set)

    await app.click("Open the sub-agent")
    await app.sees("This is a sub-agent's work")
    await app.sees("Look around.")
    provider.release()
    await app.idle()
    await app.click("Back to the conversation")

    await app.sees("It found nothing.")
    assert "This is a sub-agent's work" not in app.text
