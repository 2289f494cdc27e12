"""What Qt needs of the desktop, and what to say if it can't start. It must not import Qt."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_HEADLESS = "`ullage --print` works without a window."
# Debian and Ubuntu name a library's package after its file, except for these.
_PACKAGES = {
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libbrotlidec.so.1": "libbrotli1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
}


@contextmanager
def fcitx_environment() -> Iterator[None]:
    """Make the QApplication inside this. Our Qt has no plugin for Fcitx, which also speaks IBus.

    The variables are put back afterwards, since commands must get the user's own.
    """
    named = ("QT_IM_MODULE", "QT_IM_MODULES", "XMODIFIERS")
    overrides = {}
    if any("fcitx" in os.environ.get(name, "") for name in named):
        overrides = {"QT_IM_MODULES": "wayland;ibus", "IBUS_USE_PORTAL": "1"}
    previous = {name: os.environ[name] for name in overrides if name in os.environ}
    os.environ.update(overrides)
    try:
        yield
    finally:
        for name in overrides:
            del os.environ[name]
        os.environ.update(previous)


def explain(qt_message: str) -> str:
    if sys.platform == "linux":
        if missing := _missing_libraries():
            packages = " ".join(dict.fromkeys(map(_debian_package, missing)))
            return (
                f"Ullage's window needs system libraries that are missing: {', '.join(missing)}.\n"
                f"On Debian or Ubuntu, run: sudo apt-get install {packages}\n{_HEADLESS}\n"
            )
        named = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
        if "platform plugin" in qt_message:
            cause = f"{named} does not answer" if named else "DISPLAY and WAYLAND_DISPLAY are unset"
            return (
                f"Ullage can't open its window, because there is no display: {cause}.\n"
                f"Start it from a desktop. {_HEADLESS}\n"
            )
    return (
        f"Ullage can't open its window. Try reinstalling it. Qt says: {qt_message}\n{_HEADLESS}\n"
    )


def _missing_libraries() -> list[str]:
    import importlib.util  # Only a failed start needs any of these.
    import re
    import shutil
    import subprocess
    from pathlib import Path

    package = importlib.util.find_spec("PySide6")
    if not (package and package.origin and shutil.which("ldd")):
        return []
    qt = Path(package.origin).parent / "Qt"
    command = ["ldd", f"{qt}/plugins/platforms/libqxcb.so", f"{qt}/lib/libQt6Network.so.6"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return sorted(set(re.findall(r"(\S+) => not found", listing)))


def _debian_package(library: str) -> str:
    name, _, version = library.lower().partition(".so.")
    return _PACKAGES.get(library, name + "-" * name[-1].isdigit() + version)
