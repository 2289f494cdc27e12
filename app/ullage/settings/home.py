"""Where Ullage keeps its own files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Home(NamedTuple):
    config_dir: Path
    data_dir: Path
    """The folder for what can't be recreated: conversations and snapshots."""
    cache_dir: Path
    """The folder for what can be fetched or computed again."""

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> "Home":
        if folder := environ.get("ULLAGE_HOME"):
            return cls.at(Path(folder).expanduser().absolute())
        import platformdirs  # Start-up need not pay for it when the folder is given.

        dirs = platformdirs.PlatformDirs("ullage", appauthor=False)
        return cls(dirs.user_config_path, dirs.user_data_path, dirs.user_cache_path)

    @classmethod
    def at(cls, folder: Path) -> "Home":
        return cls(folder, folder, folder / "cache")

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.toml"

    @property
    def database(self) -> Path:
        return self.data_dir / "ullage.db"

    @property
    def log_dir(self) -> Path:
        return self.data_dir / "logs"

    @property
    def programs_dir(self) -> Path:
        """Programs that Ullage fetched, each in a conda prefix named after its package."""
        return self.data_dir / "programs"
