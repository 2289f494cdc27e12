"""What the window says when it can't use the database as it is."""

from tests.store.logs import select


async def test_a_damaged_database_is_kept_aside_and_work_goes_on(launch, provider, home):
    provider.configure(home)
    provider.script("Hello.")
    home.database.write_text("not a database" * 100)

    app = await launch()

    await app.sees(f"It is kept as it was in {next(home.data_dir.glob('damaged-*'))}")
    await app.ask("Hi")
    await app.sees("Hello.")


async def test_a_newer_database_is_explained_and_can_be_tried_again(launch, provider, home):
    provider.configure(home)
    select(home.database, "PRAGMA user_version = 99")
    app = await launch()
    await app.sees("newer version of Ullage")

    home.database.unlink()
    await app.click("Try again")

    await app.sees("Model: fake")


async def test_a_message_that_a_full_disk_refuses_stays_in_the_editor(app):
    await app.state.conversation._state.log.database.execute("PRAGMA max_page_count = 1")
    app.find("Message").insertPlainText(message := "A long message. " * 600)

    app.press("Return")

    await app.sees("is full")
    assert app.draft == message
