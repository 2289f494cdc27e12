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
    others = {name: agent_folder(name, environ) for name in (".agents", *_MOVED_BY)}
    return {".ullage": config_dir, **others}


def agent_folder(name: str, environ: Mapping[str, str]) -> Path:
    """Return the user's own folder for another agent, which that agent's variable may move."""
    moved = name in _MOVED_BY and environ.get(_MOVED_BY[name])
    return Path(moved).expanduser().absolute() if moved else Path.home() / name
