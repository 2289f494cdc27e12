"""The step that signs in to a provider through the browser."""

import asyncio
import importlib
from collections.abc import Mapping

from PySide6.QtGui import QGuiApplication

from ullage.models.provider_options import ProviderOption, signed_in_option
from ullage.providers.presets import Preset
from ullage.settings.home import Home
from ullage.ui.setup.model_step import ModelStep
from ullage.ui.widgets import Button, Label, row

IN_THE_BROWSER = "Finish signing in in your browser. If none has opened, copy the link into one."


def sign_in_title(preset: Preset) -> str:
    """OpenAI asks for these very words."""
    return f"Continue with {preset.name}"


async def load_sign_in() -> None:
    """Import the OAuth library on a thread, so that the window doesn't stall."""
    await asyncio.to_thread(importlib.import_module, "ullage.models.sign_in.flow")


class CopyLinkButton(Button):
    """Shows only while there is a sign-in page to visit."""

    def __init__(self) -> None:
        super().__init__("Copy the link", icon="copy")
        self._url = ""
        self.clicked.connect(lambda: QGuiApplication.clipboard().setText(self._url))
        self.hide()

    def offer(self, url: str) -> None:
        self._url = url
        self.setVisible(bool(url))


class SignInStep(ModelStep):
    def __init__(self, preset: Preset, home: Home, environ: Mapping[str, str]) -> None:
        about = f"{preset.name} makes a key for Ullage, and bills your credit there."
        if preset.is_plan:
            about = (
                f"Requests count against your {preset.name} Plus or Pro plan, whose settings show "
                "and limit Ullage's share. Ullage can't see your chats."
            )
        super().__init__(sign_in_title(preset), home, environ, about)
        self._preset = preset
        self._is_signed_in = self._wants_new_account = False
        self._progress, self._copy = Label(wrap=True), CopyLinkButton()
        self._switch = Button("Use another account", on_click=self._start_over)
        self._switch.setVisible(preset.is_plan)
        self.form.addWidget(self._progress)
        self.form.addLayout(row(self._copy, self._switch, None))
        self.setFocusProxy(self.back)

    def _start_over(self) -> None:
        self._option, self._is_signed_in, self._wants_new_account = None, False, True
        self._start(plain_text=False)

    async def _make_option(self) -> ProviderOption:
        if not self._is_signed_in:
            await load_sign_in()
            from ullage.models.sign_in.flow import sign_in

            is_new, self._wants_new_account = self._wants_new_account, False
            outcome = await sign_in(self._preset, self._home, self._show_url, new_account=is_new)
            self._is_signed_in = True
            self._progress.present(outcome)
            self._copy.offer("")
            self.window().activateWindow()
        return await signed_in_option(self._preset, self._home, self._environ)

    def _show_url(self, url: str) -> None:
        self.status.setText("Waiting for the browser…")
        self._progress.present(IN_THE_BROWSER)
        self._copy.offer(url)

    def _refresh(self) -> None:
        super()._refresh()
        if not (self._option or self.job.running):
            self.proceed.present("Try again")
        if not (self._is_signed_in or self.job.running):
            self._progress.present("")
            self._copy.offer("")
