"""What goes into the bundle. It follows from pyproject.toml, whatever else is installed."""

import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from project import METADATA, ROOT

# huggingface-hub asks for it, but Ullage downloads models over plain HTTP.
_UNUSED_DISTRIBUTIONS = {"hf-xet"}
_UNUSED_MODULES = [
    *("bz2", "curses", "dbm", "doctest", "pdb", "pydoc", "readline", "tkinter", "unittest"),
    *("httpx._main", "PIL.AvifImagePlugin", "PIL.ImageQt", "PIL.ImageTk"),
    *("PIL._avif", "PIL._imagingft", "PIL._imagingtk"),
    *(f"numpy.{part}" for part in ("f2py", "fft", "ma", "polynomial", "random", "testing")),
]
# Qt's libraries are bundled only as far as these plugins and the imported modules link to them.
_QT_PLUGINS = re.compile(
    r"platforms/(lib)?q(cocoa|offscreen|wayland|windows|xcb)\b"
    r"|imageformats/(lib)?q(gif|jpeg|svg|webp)\b"
    r"|platforminputcontexts/lib(compose|ibus)"
    r"|(iconengines|platformthemes|wayland-decoration-client)/"
    r"|wayland-shell-integration/libxdg"
)


def distributions() -> list[metadata.Distribution]:
    """All that the app needs, with its extras: an installer's user can add none later."""
    lines = [*METADATA["dependencies"], *METADATA["optional-dependencies"]["telemetry"]]
    wanted, seen = [(Requirement(line), "") for line in lines], set()
    while wanted:
        requirement, for_extra = wanted.pop()
        name, marker = canonicalize_name(requirement.name), requirement.marker
        if name in _UNUSED_DISTRIBUTIONS or (marker and not marker.evaluate({"extra": for_extra})):
            continue
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                wanted += [(Requirement(line), extra) for line in metadata.requires(name) or ()]
    return [metadata.distribution(name) for name in sorted({name for name, _ in seen})]


def is_qt(distribution: metadata.Distribution) -> bool:
    return distribution.name.lower().startswith(("pyside6", "shiboken6"))


def excluded_modules() -> list[str]:
    """Libraries import whatever optional thing they find, such as a library of the tests."""
    needed = {each.name for each in distributions()} | {METADATA["name"]}
    owners = metadata.packages_distributions()
    return _UNUSED_MODULES + [module for module in owners if needed.isdisjoint(owners[module])]


def modules_of(source_root: str) -> Iterator[str]:
    """Our modules, and those that they name to `import_module`, which PyInstaller can't see."""
    if source_root == "app":
        yield "_cffi_backend"  # miniaudio's compiled part imports it.
    for path in (ROOT / source_root).rglob("*.py"):
        name = ".".join(path.relative_to(ROOT / source_root).with_suffix("").parts)
        yield name.removesuffix(".__init__")
        yield from re.findall(r'import_module[(,]\s*"([\w.]+)"', path.read_text(encoding="utf-8"))


def data_files() -> Iterator[tuple[str, str]]:
    """Each as its path, and its folder in the bundle. The daemon's source travels over ssh."""
    for source_root, pattern in (("resources", "*.*"), ("daemon", "*.py")):
        for path in (ROOT / source_root).rglob(pattern):
            if "__pycache__" not in path.parts:
                yield str(path), str(path.parent.relative_to(ROOT / source_root))
    for distribution in distributions():
        if not is_qt(distribution):
            for file in filter(_is_data, distribution.files):
                yield str(file.locate()), str(file.parent)


def _is_data(file: metadata.PackagePath) -> bool:
    if file.parts[0].endswith(".dist-info"):
        return file.name in ("METADATA", "entry_points.txt")
    is_code = re.search(r"\.(py[cdix]?|pxd|so|dll|dylib|exe|lib|[ch]|pth|typed)(\.|$)", file.name)
    is_program = not {"..", "bin"}.isdisjoint(file.parts)
    is_for_developers = file.parts[0] == "numpy"  # It has no data but for tests and compilers.
    return len(file.parts) > 1 and not (is_code or is_program or is_for_developers)


def is_wanted_plugin(path: str) -> bool:
    return bool(_QT_PLUGINS.match("/".join(Path(path).parts[-2:])))


def trimmed(files: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """PyInstaller lists each file as its place in the bundle, its source and its kind."""
    return [file for file in files if _is_wanted(*file[:2])]


def _is_wanted(place: str, source: str) -> bool:
    if re.search(r"^PySide6.*(translations|opengl32sw)", place):
        return False
    # Linux's own libraries fit its drivers, fonts and certificates, and get its security fixes.
    is_systems = sys.platform == "linux" and re.match(r"(/usr)?/lib(64)?/", source)
    return not is_systems or "python" in source
