from tests.fakes.agent_logs import ClaudeLog
from tests.fakes.provider import reply
from ullage.ui.conversations import open_conversation


async def test_the_sidebar_shows_the_report_and_then_imports(app, project, provider):
    log = (
        ClaudeLog(project).user("Oak casks").reply("I will look.", ("a", "Bash", {"command": "ls"}))
    )
    log.result("a", "staves").reply("They are sound.")

    await app.click("Import conversations…")
    await app.sees("Would import 1 of 1 conversation")
    await app.sees("Estimate for the same work here: ~$")
    assert not app.state.rows
    await app.click("Import")
    await app.sees("Imported 1 of 1 conversation")
    await app.click("Close")

    await app.until(lambda: app.state.rows)
    await open_conversation(app.state, *app.state.rows)
    await app.sees("They are sound.")
    await app.sees("Imported from Claude Code.")
    provider.script(reply("Gladly."))
    await app.ask("Go on.")
    await app.sees("Gladly.")


async def test_the_first_run_offers_it_before_there_is_a_model(launch, project):
    ClaudeLog(project).user("Oak casks").reply("They are sound.")
    app = await launch(None)

    await app.click("Import your conversations")
    await app.sees("Would import 1 of 1 conversation")
    await app.click("Import")

    await app.until(lambda: [row.title for row in app.state.summaries] == ["Oak casks"])
