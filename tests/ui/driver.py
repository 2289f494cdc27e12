"""Uses the real window as a person does: by clicks and keys, finding widgets by their names.

await app.ask("Fix it.")
await app.click("Undo")
await app.sees("Undo 1 file")
"""

import asyncio

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QLabel, QMenu, QWidget

from tests.systems import IS_WINE
from ullage.domain.options import ConversationSpec, LaunchOptions
from ullage.settings.home import Home
from ullage.ui.lifecycle import AppLifecycle
from ullage.ui.line_list import LineList
from ullage.ui.setup.page import SetupPage
from ullage.ui.single_instance import SingleInstance
from ullage.ui.transcript.view import TranscriptView
from ullage.ui.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
# Under Wine a timer is so slow to set that faster polling takes a whole core from the daemon.
POLL_S = 0.03 if IS_WINE else 0.005


def name_of(widget):
    return (isinstance(widget, QLabel | QCheckBox) and widget.text()) or widget.accessibleName()


def offline_setup(home):
    """It knows no provider, so that it probes no port."""
    return SetupPage(home, {}, local_presets=(), hosted_presets=())


class Driver:
    def __init__(self, folder, size=(1100, 800), context_window=None, **spec):
        self.window = MainWindow()
        self.state = self.window.state
        self.window.resize(*size)
        self.window.show()
        instance = SingleInstance(Home.find().data_dir)
        instance.claim()
        options = LaunchOptions(ConversationSpec(folder and str(folder), **spec), context_window)
        life = AppLifecycle(self.window, instance, options, offline_setup)
        self._life = asyncio.create_task(life.run())

    async def loaded(self):
        await self.state.loaded.wait()
        self.window.activateWindow()
        await self.until(self.window.isActiveWindow)

    async def come_back(self):
        """Go to another window, and return."""
        other = QWidget()
        other.show()
        other.activateWindow()
        await self.until(other.isActiveWindow)
        other.close()
        await self.loaded()

    async def close(self):
        if not self._life.done():
            self.window.close()
            await self._life
            self.window.deleteLater()

    async def until(self, condition):
        """Return the condition's first true value."""
        try:
            async with asyncio.timeout(20):
                while not (value := condition()):
                    await asyncio.sleep(POLL_S)
        except TimeoutError:
            raise AssertionError(f"It never happened. The window shows:\n{self.text}") from None
        return value

    @property
    def shown(self):
        return [widget for widget in self.window.findChildren(QWidget) if widget.isVisible()]

    @property
    def text(self):
        """All that is on screen, as a screen reader is told it."""
        names = [name_of(widget) for widget in self.shown]
        for lines in (widget for widget in self.shown if isinstance(widget, LineList)):
            names += [lines.item(index).text() for index in range(lines.count())]
        return "\n".join(filter(None, names))

    @property
    def transcript(self):
        return next(widget for widget in self.shown if isinstance(widget, TranscriptView))

    @property
    def draft(self):
        return self.find("Message").text

    def find(self, name):
        """The latest widget with this name or, failing that, with a name that starts so."""
        shown = self.shown[::-1]
        matches = [w for w in shown if name_of(w) == name]
        matches += [w for w in shown if name_of(w).startswith(name)]
        return min(matches, key=lambda widget: isinstance(widget, QLabel), default=None)

    async def sees(self, text):
        await self.until(lambda: text in self.text)

    async def ready(self, name):
        return await self.until(lambda: (w := self.find(name)) and w.isEnabled() and w)

    async def click(self, name):
        QTest.mouseClick(await self.ready(name), LEFT)

    async def choose(self, list_name, text):
        """Click the line that starts with `text`."""
        lines = await self.ready(list_name)
        [item, *_] = await self.until(lambda: lines.findItems(text, Qt.MatchFlag.MatchStartsWith))
        lines.scrollToItem(item)
        QTest.mouseClick(lines.viewport(), LEFT, pos=lines.visualItemRect(item).center())

    async def choose_from_menu(self, name, action):
        """Right-click a row of the transcript."""
        point = (await self.ready(name)).geometry().center()
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, QPoint())
        QApplication.sendEvent(self.transcript.viewport(), event)
        menu = next(widget for widget in self.shown if isinstance(widget, QMenu))
        chosen = next(each for each in menu.actions() if each.text() == action)
        QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(chosen).center())

    def type(self, text):
        """Into whatever has the focus."""
        for character in text:
            QTest.sendKeyEvent(
                QTest.KeyAction.Click,
                self.window.focusWidget(),
                Qt.Key(ord(character.upper())) if character.isascii() else Qt.Key.Key_unknown,
                character,
                Qt.KeyboardModifier.NoModifier,
            )

    def press(self, keys):
        QTest.keySequence(self.window.focusWidget(), QKeySequence(keys))

    def send(self, text):
        self.type(text)
        self.press("Return")

    async def idle(self):
        """Wait for the work to end, and for the window to show it."""
        await self.until(lambda: self.find("Send") and "Sending" not in self._placeholder())
        await asyncio.sleep(0.05)

    async def ask(self, text):
        self.send(text)
        await self.idle()

    def _placeholder(self):
        return self.find("Message").placeholderText()
