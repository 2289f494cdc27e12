"""The step that gets a model running on this computer."""

from pathlib import Path

import psutil
from PySide6.QtWidgets import QFileDialog

from ullage.domain.errors import UllageError
from ullage.models.local.install import (
    NO_TOOLS,
    Downloads,
    Installer,
    LocalModel,
    recommend,
    saved_bytes,
)
from ullage.settings.home import Home
from ullage.settings.programs import size_label
from ullage.ui.setup.step import OptionRow, SetupStep
from ullage.ui.widgets import column

_BAR_STEPS = 1_000


class LocalStep(SetupStep):
    def __init__(self, home: Home, downloads: Downloads) -> None:
        super().__init__(
            "Run a model on this computer",
            "It is free, and your code stays here. It is slower and less able than a hosted model.",
        )
        self._home = home
        self._installer = Installer(home, downloads, self._show_progress)
        self._file: Path | None = None
        self._warned_of_tools = False
        memory_bytes = psutil.virtual_memory().total
        best = recommend(downloads.models, memory_bytes)
        self._options = {
            model: OptionRow(
                "spark", model.name, _caption(model, best, memory_bytes), checkable=True
            )
            for model in downloads.models
        }
        self._own = OptionRow("file", "A file of my own…", "Any GGUF model", checkable=True)
        self.body.addLayout(column(*self._options.values(), self._own))
        # Preselect a download that was begun, perhaps in an earlier run: the user came back for it.
        begun = (m for m in downloads.models if 0 < saved_bytes(home, m) < m.size_bytes)
        first = self._options[next(begun, best)]
        first.setChecked(True)
        self.setFocusProxy(first)
        for option in [*self._options.values(), self._own]:
            option.toggled.connect(self._take_choice)
        self._own.clicked.connect(self._browse)
        self.proceed.clicked.connect(self._proceed)
        self.job.changed.connect(self._refresh)
        self.job.failed.connect(self._note_failure)
        self._refresh()
        if not self._is_size_known:
            self._proceed()

    def go_back(self) -> None:
        if self._installing:
            self.job.cancel()
        else:
            super().go_back()

    @property
    def _choice(self) -> LocalModel | Path | None:
        return next((m for m, option in self._options.items() if option.isChecked()), self._file)

    @property
    def _is_size_known(self) -> bool:
        """Whether the download's full size is known, which it must be before it starts."""
        return self._installer.server_bytes is not None

    @property
    def _installing(self) -> bool:
        return self.job.running and self._is_size_known

    def _browse(self) -> None:
        dialog = QFileDialog(self, "Choose a model", str(Path.home()), "GGUF models (*.gguf)")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(self._take_file)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _take_file(self, name: str) -> None:
        self._file = Path(name)
        self._own.describe(self._file.name, str(self._file.parent))
        self._take_choice()

    def _take_choice(self) -> None:
        self._warned_of_tools = False
        if self._is_size_known:
            self.notice.hide()
        self._refresh()

    def _note_failure(self, error: UllageError) -> None:
        self._warned_of_tools = error.code == NO_TOOLS

    def _proceed(self) -> None:
        self.notice.hide()
        if not self._is_size_known:
            self.job.start(self._installer.size_server)
        elif choice := self._choice:
            self.job.start(lambda: self._install(choice))
        else:
            self._browse()

    async def _install(self, choice: LocalModel | Path) -> None:
        self.saved.emit(
            await self._installer.install(choice, needs_tools=not self._warned_of_tools)
        )

    def _show_progress(self, status: str, share: float | None) -> None:
        self.status.setText(status)
        self.bar.setMaximum(0 if share is None else _BAR_STEPS)
        self.bar.setValue(int((share or 0) * _BAR_STEPS))

    def _refresh(self) -> None:
        installing = self._installing
        self.back.present("Cancel" if installing else "Back")
        if installing:
            self.back.setFocus()
        for model, option in self._options.items():
            option.aside.setText(self._size_note(model))
        for option in [*self._options.values(), self._own]:
            option.setEnabled(not installing)
        self.bar.setVisible(self.job.running)
        self.proceed.setHidden(self.job.running)
        if not self.job.running:
            self._describe_download()

    def _describe_download(self) -> None:
        """Say what the button would download, and from where."""
        choice, saved = self._choice, 0
        sizes = {"llama.cpp from conda-forge": self._installer.server_bytes or 0}
        if isinstance(choice, LocalModel):
            saved = saved_bytes(self._home, choice)
            sizes["the model from Hugging Face"] = choice.size_bytes - saved
        lines = [f"{size_label(size)} for {what}" for what, size in sizes.items() if size]
        self.status.setText("\n".join(lines))
        if not self._is_size_known:
            self.proceed.present("Try again", "retry")
        elif choice is None:
            self.proceed.present("Choose a file…")
        elif lines:
            verb = "Resume" if saved else "Download"
            self.proceed.present(f"{verb} {size_label(sum(sizes.values()))}", "download")
        else:
            self.proceed.present("Use it anyway" if self._warned_of_tools else "Use this model")

    def _size_note(self, model: LocalModel) -> str:
        saved, total = saved_bytes(self._home, model), size_label(model.size_bytes)
        if saved == model.size_bytes:
            return "Downloaded"
        return f"{size_label(saved)} of {total}" if saved and not self._installing else total


def _caption(model: LocalModel, best: LocalModel, memory_bytes: int) -> str:
    if not model.fits(memory_bytes):
        return f"Needs {model.memory_gb} GB of memory, which is more than this computer has"
    return model.summary + (" · Recommended for this computer" if model == best else "")
