"""Where Ullage and other agents keep the files that users write for them."""

from collections.abc import Mapping
from pathlib import Path

HOOK_FILES = {
    ".ullage": ("hooks.json", "config.toml"),
    ".claude": ("settings.json", "settings.local.json"),
    ".codex": ("hooks.json", "config.toml"),
    ".grok": ("hooks/*.json", "config.toml"),
}
"""The patterns of the files that may declare hooks, by the folder that they are in."""

_MOVED_BY = {".claude": "CLAUDE_CONFIG_DIR", ".codex": "CODEX_HOME", ".grok": "GROK_HOME"}


def user_folders(config_dir: Path, environ: Mapping[str, str]) -> dict[str, Path]:
    """The user's own folder for each agent, by the name that such a folder has in a project."""
    home = Path.home()
    folders = {".ullage": config_dir, ".agents": home / ".agents"}
    for name, variable in _MOVED_BY.items():
        moved = environ.get(variable)
        folders[name] = Path(moved).expanduser().absolute() if moved else home / name
    return folders
