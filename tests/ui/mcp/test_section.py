"""Settings' MCP servers, and the question of trust, by clicks."""

import shlex
import sys
import tomllib

from tests.mcp.servers import UNRULY, add_servers, declare, unruly


async def open_section(app):
    app.press("Ctrl+,")
    await app.choose("Sections", "MCP servers")


async def test_a_server_is_added_edited_switched_off_and_removed(app, home):
    await open_section(app)
    await app.sees("No servers yet")

    await app.click("Add a server…")
    app.type("mine")
    app.press("Tab")
    app.type(shlex.join([sys.executable, UNRULY, "crashes"]))
    app.press("Tab")
    app.type("LEVEL")
    await app.click("Save")
    await app.sees("Each line needs a name")
    app.type("=a=b")
    await app.click("Save")
    await app.sees("No module named cheese")

    await app.click("Edit mine")
    app.press("End")
    app.send("-no-more")
    await app.sees("Running · 9 tools · ~")
    await app.click("Tools of mine")
    await app.sees("Does peek for whoever asks")
    saved = tomllib.loads(home.config_file.read_text())["mcp_servers"]["mine"]
    assert (saved["args"], saved["env"]) == ([UNRULY, "crashes-no-more"], {"LEVEL": "a=b"})

    await app.click("Restart mine")
    await app.sees("Starting")
    await app.sees("Running")
    await app.click("Use mine")
    await app.sees("Off")
    assert app.state.agent.mcp.running == {}

    await app.click("Remove mine")
    await app.click("Remove")
    await app.sees("No servers yet")
    assert "mine" not in home.config_file.read_text()


async def test_a_project_is_trusted_only_once_all_of_it_has_been_seen(
    launch, provider, home, project
):
    provider.configure(home, context_window=32_000)
    add_servers(home, off=unruly(enabled=False))
    padded = unruly(env={f"V{number}": "" for number in range(60)})
    makes_a_file = {"command": sys.executable, "args": ["-m", "zipfile", "-c", "ran"]}
    declare(project, first=padded, last=makes_a_file)
    app = await launch()

    await app.sees("stay off until you trust them: first, last")
    await app.click("Review…")
    shown = await app.ready("What the servers would do")
    assert " -m zipfile -c ran" in shown.toPlainText()
    await app.sees("Scroll to the end")
    assert not app.find("Trust and start").isEnabled()
    assert not (project / "ran").exists()

    app.press("Ctrl+End")
    await app.click("Trust and start")
    await app.until((project / "ran").exists)
    assert "until you trust them" not in app.text

    await open_section(app)
    await app.click("Stop trusting this project")
    await app.sees("Not trusted · from .mcp.json")
