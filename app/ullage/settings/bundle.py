"""What differs between an installer's bundle and a Python installation: where programs are."""

import sys
from pathlib import Path

IS_BUNDLED: bool = getattr(sys, "frozen", False)
APP_ID = "local.ullage.Ullage"
"""The app's id where a reversed domain name is wanted. Nobody can own one under `.local`."""


def bundled_program(name: str) -> str:
    suffix = ".exe" if sys.platform == "win32" else ""
    return str(Path(sys.executable).with_name(name + suffix))


def bundled_ripgrep() -> str | None:
    name = "rg.exe" if sys.platform == "win32" else "rg"
    path = Path(__file__).parents[2] / "ripgrep" / name
    return str(path) if IS_BUNDLED and path.exists() else None


def module_command(module: str) -> list[str]:
    """The command that runs one of the app's modules as a program."""
    if IS_BUNDLED:
        return [bundled_program("ullage"), "--run-module", module]
    # Without -P, a `json.py` in the current folder would be imported.
    return [sys.executable, "-P", "-m", module]


def daemon_command() -> list[str]:
    return [bundled_program("ullage-daemon")] if IS_BUNDLED else module_command("ullage_daemon")


def window_command() -> list[str]:
    """The command that opens the window, on Windows without a console beside it."""
    if IS_BUNDLED:
        return [bundled_program("ullagew" if sys.platform == "win32" else "ullage")]
    python, *arguments = module_command("ullage")
    if sys.platform == "win32":
        python = str(Path(python).with_name("pythonw.exe"))
    return [python, *arguments]
