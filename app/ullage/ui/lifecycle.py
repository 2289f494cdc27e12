"""Runs the windows after the first paint: adds the features, loads the agent and shuts down."""

import asyncio
import logging
import signal
import sys
from functools import partial

from ullage.domain.options import LaunchOptions
from ullage.settings import logs
from ullage.settings.home import Home
from ullage.ui.app_controller import AppController, catch_up
from ullage.ui.banners import Banners, BarStack, TrustBanner
from ullage.ui.changes.branch_button import BranchButton
from ullage.ui.changes.title_bar import ChangesSwitch
from ullage.ui.commands.standard import add_standard_actions
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.composer.parts import complete_composer
from ullage.ui.composer.pending import BackgroundList, QueueList
from ullage.ui.help.menu import Help
from ullage.ui.later_windows import LaterWindows
from ullage.ui.loop import QtLoop
from ullage.ui.page_switch import PageSwitch, SetupMaker, SetupSwitch, usual_setup_page
from ullage.ui.panes import FilesSwitch, TerminalSwitch
from ullage.ui.plan import Checklist, PlanApproval, SubAgentBar
from ullage.ui.quitting import QuitGuard
from ullage.ui.schedules.controller import ScheduleController
from ullage.ui.settings.config_sync import Appearance, follow_config
from ullage.ui.settings.launcher import SettingsLauncher
from ullage.ui.sidebar.conversations import ConversationList
from ullage.ui.single_instance import SingleInstance
from ullage.ui.tray.controller import TrayController
from ullage.ui.window import MainWindow


class AppLifecycle:
    def __init__(
        self,
        window: MainWindow,
        instance: SingleInstance,
        options: LaunchOptions,
        make_setup: SetupMaker = usual_setup_page,
    ) -> None:
        state = window.state
        self._tasks, self._controller = state.tasks, AppController(state, options)
        self._draft_controller = DraftController(state, window.composer)
        self._closed = asyncio.Event()
        add_features(window, self._draft_controller, make_setup)
        TrayController(window, lambda: instance.is_reachable)
        ScheduleController(state)
        self._later_windows = LaterWindows(
            window, self._draft_controller, partial(add_features, make_setup=make_setup)
        )
        QuitGuard(window)
        instance.launched.connect(window.bring_to_front)
        instance.launched.connect(lambda later: state.tasks.spawn(self._controller.relaunch(later)))
        window.activated.connect(lambda: state.tasks.spawn(catch_up(state)))
        window.closed.connect(self._closed.set)
        window.closed.connect(instance.release)

    async def run(self) -> None:
        """Run until the window is closed and all work has stopped."""
        self._tasks.spawn(self._draft_controller.restore())
        self._tasks.spawn(self._controller.load())
        try:
            await self._closed.wait()
        finally:
            try:
                await self._later_windows.close()
                await self._controller.stop_work()
            finally:
                await self._draft_controller.close()


def run_window(window: MainWindow, options: LaunchOptions) -> None:
    instance = SingleInstance(Home.find().data_dir)
    if not instance.claim():
        window.hide()
        if instance.hand_over(options):
            return
        window.show()
    logs.start("window")
    logging.getLogger(__name__).info("%s has started.", logs.version_line())
    with QtLoop() as loop:
        asyncio.set_event_loop(loop)
        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, window.close)
        task = loop.create_task(AppLifecycle(window, instance, options).run())
        task.add_done_callback(lambda _: loop.stop())
        loop.run_forever()
        while not task.done():  # The desktop's Quit, or the loss of the display, ended Qt's loop.
            loop.call_soon(window.close)
            loop.run_forever()
    task.result()


# The bars above the composer are stacked in this order, from the top down.
_BARS = [Banners, TrustBanner, SubAgentBar, Checklist, PlanApproval, BackgroundList, QueueList]


def add_features(
    window: MainWindow, draft_controller: DraftController, make_setup: SetupMaker
) -> None:
    state = window.state
    window.sidebar.complete(ConversationList(state))
    window.above_composer.addWidget(BarStack(window, *(bar(state) for bar in _BARS)))
    complete_composer(state, window.composer, draft_controller)
    SetupSwitch(state, window.pages, make_setup)
    PageSwitch(state, window.pages)
    SettingsLauncher(window, make_setup)
    ChangesSwitch(window)
    FilesSwitch(window)
    TerminalSwitch(window)
    BranchButton(window)
    Help(window, state.tasks)
    add_standard_actions(window, Appearance(window, state))
    follow_config(window, state)
