"""Runs Windows' Python under Wine, with these arguments and no network but loopback.

The first run sets everything up in build/wine, from conda-forge and PyPI. `scripts/test-wine`
installs Wine itself. Nothing that is made here is ever shipped.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import rattler

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "wine"
PREFIX = FOLDER / "prefix"
SYSTEM = PREFIX / "drive_c" / "windows" / "system32"
PYTHON = PREFIX / "drive_c" / "python"
TOOLS = PREFIX / "drive_c" / "tools"

_PWSH = Path(__file__).with_name("pwsh.c")
_MINGW = "x86_64-w64-mingw32-"
# Python starts under Wine only if its streams are pipes. Wine's server saves the registry on exit.
_SCRIPT = 'true | { wine "$@"; status=$?; wineserver -k; wineserver -w; exit $status; } 2>&1 | cat'
# These come before Wine's own. Its C library lacks the complex numbers that NumPy needs.
_LIBRARIES = "mscms,powershell.exe,ucrtbase=n,b"
_COLOUR_FUNCTIONS = (
    "CloseColorProfile",
    "GetColorProfileFromHandle",
    "OpenColorProfileW",
    "WcsCreateIccProfile",
)


def main() -> int:
    wanted = b"".join(map(Path.read_bytes, (ROOT / "pyproject.toml", Path(__file__), _PWSH)))
    stamp = FOLDER / "ready"
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Setting up {FOLDER}", file=sys.stderr)
        set_up()
        stamp.write_bytes(wanted)
    return run_in_wine(r"C:\python\python.exe", *sys.argv[1:])


def set_up() -> None:
    PREFIX.mkdir(parents=True, exist_ok=True)
    if not SYSTEM.exists():
        # Without these two libraries, Wine doesn't ask to download Mono and Gecko.
        if run_in_wine("wineboot", "--init", libraries="mscoree,mshtml="):
            sys.exit("Wine could not make its prefix.")
        run_in_wine("winecfg", "-v", "win10")
    asyncio.run(_install_from_conda(PYTHON, "python 3.11.*"))
    asyncio.run(_install_from_conda(TOOLS, "icu", "powershell"))
    packages = PYTHON / "Lib" / "site-packages"
    system = ["--python-platform=x86_64-pc-windows-msvc", "--python-version=3.11"]
    needs = ["--requirements=pyproject.toml", "--extra=telemetry", "--group=dev"]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode=copy"]
    subprocess.run([*uv, *system, *needs, f"--target={packages}"], cwd=ROOT, check=True)
    sources = (f"Z:{ROOT / name}\n" for name in ("app", "daemon", "resources"))
    (packages / "ullage.pth").write_text("".join(sources))
    _make_stand_ins(packages / "PySide6" / "Qt6Core.dll")


async def _install_from_conda(prefix: Path, *packages: str) -> None:
    cache = FOLDER / "conda"
    windows = rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=["win-64", "noarch"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=[rattler.GenericVirtualPackage(*windows)],
    )
    await rattler.install(
        records,
        prefix,
        cache / "packages",
        platform=rattler.Platform("win-64"),
        show_progress=False,
    )


def _make_stand_ins(qt_core: Path) -> None:
    """Add what Windows has and Wine 8 lacks."""
    # Rust's standard library gets its random numbers here.
    _link("bcryptprimitives", ["ProcessPrng = advapi32.SystemFunction036"])

    # Windows has ICU under plain names, and conda-forge's names end with the version.
    [icu] = (TOOLS / "Library" / "bin").glob("icuuc[0-9]*.dll")
    version = icu.stem.removeprefix("icuuc")
    for library in (icu, icu.with_name(f"icudt{version}.dll")):
        shutil.copy(library, SYSTEM)
    imports = subprocess.check_output([f"{_MINGW}objdump", "-p", qt_core], text=True)
    table = imports.partition("DLL Name: icuuc.dll")[2].partition("\n\n")[0]
    names = re.findall(r"\s(u\w*_\w+)$", table, re.MULTILINE)
    _link("icuuc", [f"{name} = {icu.stem}.{name}_{version}" for name in names])

    # Qt finds no screen unless it can ask for a colour profile. These answer that there is none.
    code = ".globl none\nnone: xor %eax, %eax\nret\n"
    _link("mscms", [f"{name} = none" for name in _COLOUR_FUNCTIONS], code)

    subprocess.run([f"{_MINGW}gcc", "-o", SYSTEM / "pwsh.exe", _PWSH], check=True)
    # The installer runs Windows PowerShell by this path, where Wine's own does nothing.
    shutil.copy(SYSTEM / "pwsh.exe", SYSTEM / "WindowsPowerShell" / "v1.0" / "powershell.exe")


def _link(name: str, exports: list[str], assembly: str = "") -> None:
    definition, code = FOLDER / f"{name}.def", FOLDER / f"{name}.o"
    definition.write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *exports, ""]))
    subprocess.run([f"{_MINGW}as", "-o", code], input=assembly, text=True, check=True)
    library = SYSTEM / f"{name}.dll"
    subprocess.run([f"{_MINGW}ld", "--shared", "-e0", "-o", library, definition, code], check=True)


def run_in_wine(*command: str, libraries: str = _LIBRARIES) -> int:
    """Run a command on a screen of its own. Whatever it leaves running ends with it."""
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(FOLDER),
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEDLLOVERRIDES": f"winemenubuilder.exe,winedbg.exe,winebus.sys=;{libraries}",
        "WINEPATH": r"C:\python;C:\python\Library\bin",
        # Wine drops Qt's variables, unless their names have this prefix.
        "WINEQT_QPA_FONTDIR": "Z:/usr/share/fonts/truetype/dejavu",
        "PYTHONUTF8": "1",
        "PYTHONPYCACHEPREFIX": r"C:\bytecode",  # Those in the checkout name Linux's paths.
    }
    files = ["--bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp/.X11-unix"]
    apart = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", *files]
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1280x900x24"]
    shell = ["bash", "-o", "pipefail", "-c", _SCRIPT, "wine"]
    return subprocess.run([*apart, *screen, *shell, *command], env=env, check=False).returncode


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(FOLDER / "lock"):  # A run ends Wine's server, which another would share.
        sys.exit(main())
