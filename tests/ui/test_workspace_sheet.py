"""The window asks for the workspace of a key that has none, and the turn goes on."""

from tests.harness import text_of


async def test_only_the_id_is_asked_for(app, provider):
    provider.workspace = "wrkspc_01A"
    provider.script("Welcome.")
    await app.ask("Hello there")
    await app.click("Enter the workspace ID")

    app.type("Default")
    app.press("Return")
    await app.sees("That is not a workspace's ID.")
    app.type(" wrkspc_01A")
    app.press("Return")

    await app.sees("Welcome.")
    assert text_of(provider.requests[-1]).count("Hello there") == 1
    assert app.find("Workspace ID") is None
