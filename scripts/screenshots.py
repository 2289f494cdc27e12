"""Writes docs/images/*.png from the real window. Run: python -m scripts.screenshots [FOLDER]

The agent, the daemon and the tools are real. The model is the tests' scripted provider.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtWidgets import QApplication

from scripts import sample_shop as shop
from tests.fakes.provider import FakeProvider, call
from tests.repositories import add_remote, make_repository
from tests.ui.driver import Driver
from ullage.providers.presets import presets
from ullage.settings.config_file import edit_config
from ullage.settings.home import Home
from ullage.ui.conversations import start_conversation
from ullage.ui.loop import QtLoop
from ullage.ui.settings.config_sync import reload_config
from ullage.ui.terminal.view import TerminalView
from ullage.ui.theme.style import apply_theme, follow_system

SIZE = (1180, 750)


class Tour:
    def __init__(self, app: Driver, provider: FakeProvider, folder: Path) -> None:
        self._app, self._provider, self._folder = app, provider, folder

    async def run(self) -> None:
        await self._app.loaded()
        await self._fill_the_sidebar()
        await self._fix_a_bug()
        await self._add_coupons()
        await self._review()
        await self._test_and_push()
        await self._schedule_a_task()
        await self._read_a_lot()
        await self._count_the_cost()
        await self._change_settings()

    async def _take(self, name: str, theme: str) -> None:
        apply_theme(QApplication.instance(), theme)
        await asyncio.sleep(1)
        picture = ImageQt.fromqpixmap(self._app.window.grab()).convert("RGB")
        few_colors = picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
        few_colors.save(self._folder / f"{name}-{theme}.png", optimize=True)

    async def _begin(self, project: str = "shop") -> None:
        (folder := Path.home() / project).mkdir(exist_ok=True)
        await start_conversation(self._app.state, str(folder))

    async def _fill_the_sidebar(self) -> None:
        for project, requests in shop.EARLIER.items():
            for request in requests:
                await self._begin(project)
                self._provider.script("Done.")
                await self._app.ask(request)

    async def _fix_a_bug(self) -> None:
        app = self._app
        await self._begin()
        self._provider.script(*shop.FIXING)
        await app.ask("Discounts come out far too small. Find out why and fix it.")
        await app.sees("Changed 1 file")
        await self._take("window", "light")
        await app.click("Undo")
        await app.sees("Undo 1 file")
        await self._take("undo", "light")
        app.press("Esc")

    async def _add_coupons(self) -> None:
        app = self._app
        self._provider.script(*shop.ADDING_COUPONS)
        app.send("Now add coupon codes.")
        await app.sees("Coupons apply now")
        await app.click("Show the plan")
        app.type("Then write the changelog")
        app.press("Alt+Return")
        await app.sees("After this turn")
        app.type("Use the same rounding as @inv")
        await app.sees("invoices.py")
        app.press("Tab")
        await self._take("working", "light")
        app.window.composer.editor.clear()
        await app.click("Remove the queued message")
        await app.click("Hide the plan")
        self._provider.release()
        await app.ready("Allow once")
        await self._take("approval", "dark")
        app.press("Esc")
        await app.idle()

    async def _review(self) -> None:
        app = self._app
        app.transcript.verticalScrollBar().setValue(0)
        await app.click("Rewind to here")
        await app.sees("Take back this message")
        await self._take("rewind", "light")
        app.press("Esc")
        app.press("Ctrl+B")
        await app.click("Review changes:")
        await app.ready("Revert file")
        app.find("Diff").setFocus()
        for _ in range(shop.COMMENTED_ROW):
            app.press("Down")
        app.press("Return")
        await app.sees("Comment on ")
        app.send("Should a coupon add to the discount?")
        await self._take("review", "dark")
        await app.click("Remove ")

    async def _test_and_push(self) -> None:
        app = self._app
        app.window.resize(1400, 860)
        app.state.file_wanted.emit("cart.py", 6)
        await app.ready("File contents")
        app.press("Ctrl+`")
        terminal = await app.until(lambda: app.window.findChild(TerminalView))
        await app.until(lambda: terminal.hasFocus() and "$" in terminal.shown_text)
        app.send("git status --short; python3 -B -m unittest")
        await app.until(lambda: "OK" in terminal.shown_text)
        app.transcript.follow()
        await self._take("terminal", "light")
        app.press("Ctrl+`")
        await app.click("Close the files")
        app.window.resize(*SIZE)
        app.press("Ctrl+B")
        app.press("Ctrl+Shift+G")
        await app.ready("Branch")
        app.send("coupons")
        await app.ready("Git, on coupons")
        self._provider.script(shop.COMMIT_MESSAGE, shop.PULL_REQUEST)
        next(each for each in app.window.actions() if each.text() == "Commit…").trigger()
        await app.click("Commit 2 files")
        await app.click("Push…")
        await app.click("Push 1 commit")
        await app.click("Open a pull request…")
        await app.ready("Open in the browser")
        await self._take("pull-request", "light")
        app.press("Esc")

    async def _schedule_a_task(self) -> None:
        app = self._app
        await app.click("Schedules")
        await app.click("New task")
        for name, text in shop.TASK.items():
            field = await app.ready(name)
            field.setFocus()
            field.selectAll()
            app.type(text)
        await self._take("schedule", "light")
        await app.click("Cancel")

    async def _read_a_lot(self) -> None:
        app, provider = self._app, self._provider
        await self._begin()
        for number, (request, names) in enumerate(shop.READING.items()):
            reads = (call("read_file", path=f"orders/{name}.py") for name in names)
            provider.script(*reads, shop.ANSWER * 7)
            await app.ask(request)
            if number == 1:
                provider.script("The checkout and the tax rules were reviewed. " * 100)
                await app.ask("/compact")
            elif number == 2:
                conversation = app.state.conversation
                await conversation.context.fold(
                    conversation.context.inspector.largest_items()[0].seq
                )
        app.window.resize(SIZE[0], 860)
        await app.click("Context")
        await self._take("inspector", "light")

    async def _count_the_cost(self) -> None:
        app = self._app
        await app.state.conversation._state.log.database.run(shop.enter_a_month)
        edit_config(Home.find().config_file, shop.BUDGETS)
        await reload_config(app.state)
        await app.click("Spend and budgets")
        await self._take("spend", "dark")
        app.window.resize(*SIZE)

    async def _change_settings(self) -> None:
        self._app.press("Ctrl+,")
        await self._app.choose("Sections", "Context")
        self._app.press("Ctrl+K")
        self._app.type("mod")
        await self._take("palette", "light")


async def photograph(provider: FakeProvider, folder: Path) -> None:
    (project := Path.home() / "shop").mkdir()
    make_repository(project, shop.FILES)
    add_remote(project, "git@git.example.com:team/shop.git")
    (Path.home() / ".bashrc").write_text(r"PS1='\[\e[32m\]\w\[\e[0m\] $ '")
    provider.configure(
        Home.find(), name="Scripted model", context_window=shop.WINDOW_TOKENS, price=shop.PRICE
    )
    app = Driver(project, size=SIZE)
    try:
        await Tour(app, provider, folder).run()
    finally:
        await app.close()


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "images"
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("QT_SCALE_FACTOR", "2")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    for preset in presets().values():
        os.environ.pop(preset.env_key or "", None)
    application = QApplication(["ullage", "-style", "fusion"])
    application.setQuitOnLastWindowClosed(False)
    follow_system(application)
    with tempfile.TemporaryDirectory() as home, FakeProvider() as provider, QtLoop() as loop:
        os.environ.update(HOME=home, SHELL="/bin/bash", ULLAGE_HOME=f"{home}/.ullage")
        loop.run_until_complete(photograph(provider, folder))


if __name__ == "__main__":
    main()
