"""The configuration, and the models that it makes available to every conversation."""

import asyncio
import os
from contextlib import suppress

from ullage.agent.metered_model import MeteredModel
from ullage.context.calibration import Calibration
from ullage.domain.errors import SetupError
from ullage.mcp.pool import ServerPool
from ullage.models.catalog import Catalog
from ullage.settings.config_file import load_config
from ullage.settings.home import Home
from ullage.settings.schema import Config
from ullage.store import records
from ullage.store.database import Database, StorageError


class ConfigStore:
    def __init__(self, home: Home, database: Database, locked_tokens: int | None) -> None:
        self.home = home
        self.config = Config()
        self.config_notices: tuple[str, ...] = ()
        self.config_error: SetupError | None = None
        self.catalog = Catalog(self.config, home, os.environ, locked_tokens=locked_tokens)
        self.mcp = ServerPool(home, self.catalog.secrets)
        self._read_stamp: tuple[int, int] | None = None
        self._database = database
        self._opened: dict[str, MeteredModel] = {}

    @property
    def config_has_changed(self) -> bool:
        """Whether config.toml has changed since it was last read."""
        return self._config_stamp() != self._read_stamp

    async def reload_config(self) -> None:
        """Read config.toml again. If it has a mistake, the last good configuration stays."""
        self._read_stamp = self._config_stamp()
        try:
            loaded = await asyncio.to_thread(load_config, self.home.config_file)
            self.catalog.reconfigure(loaded.config)
        except SetupError as error:
            self.config_error = error
        else:
            self.config, self.config_notices = loaded.config, loaded.notices
            self.config_error = None
            for metered in self._opened.values():
                metered.settings = self.config.context
            self.mcp.reconfigure(self.config.mcp_servers)

    async def open(self, model_id: str | None) -> MeteredModel:
        """Open a model, or the default model if `model_id` is None."""
        if self.config_has_changed:
            await self.reload_config()
        model_id = model_id or self.catalog.default_id
        if model_id is None:
            raise self.config_error or SetupError(
                "no_model",
                "No model is set up. Run `ullage` to choose one in the window, or add one to "
                f"{self.home.config_file}.",
            )
        model = await self.catalog.open(model_id)
        if model.id not in self._opened:
            saved = await records.calibration(self._database, model.id)
            calibration = Calibration.loads(saved) if saved else Calibration()
            self._opened.setdefault(model.id, MeteredModel(model, calibration, self.config.context))
        return self._opened[model.id]

    async def save_calibration(self, metered: MeteredModel) -> None:
        # A calibration can be learned again, and the turn has already reported a failing disk.
        with suppress(StorageError):
            state = metered.calibration.dumps()
            await records.save_calibration(self._database, metered.model.id, state)

    def _config_stamp(self) -> tuple[int, int] | None:
        try:
            status = self.home.config_file.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
