"""Builds the installer for the system that it runs on. `packaging/build` sets up and runs it."""

import argparse
import asyncio
import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import icons
import licences
from project import HERE, ROOT
from ullage.settings.home import Home
from ullage.settings.programs import fetch_program, plan_fetch, program_path

_FOLDERS = {"linux": "linux", "win32": "windows", "darwin": "macos"}


def main() -> None:
    parser = argparse.ArgumentParser("packaging/build", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="for the installers")
    parser.add_argument("--work", type=Path, default=ROOT / "build", help="for the bundle")
    parser.add_argument("--quick", action="store_true", help="compress little, for a trial")
    parser.add_argument("--bundle-only", action="store_true", help="make no installer")
    parser.add_argument("--no-ripgrep", action="store_true", help="the app then offers to fetch it")
    given = parser.parse_args()
    work, output = given.work.resolve(), given.output.resolve()
    output.mkdir(parents=True, exist_ok=True)

    prepare(work, with_ripgrep=not given.no_ripgrep)
    pyinstaller = [
        sys.executable,
        "-m",
        "PyInstaller",
        "--noconfirm",
        "--clean",
        "--log-level=WARN",
    ]
    places = [f"--distpath={work}", f"--workpath={work / 'pyinstaller'}"]
    subprocess.run([*pyinstaller, *places, HERE / "ullage.spec"], check=True)
    if given.bundle_only:
        return
    system = importlib.import_module(f"{_FOLDERS[sys.platform]}.installer")
    for installer in system.make(work, output, quick=given.quick):
        print(f"{installer} ({installer.stat().st_size / 1e6:.1f} MB)")


def prepare(work: Path, *, with_ripgrep: bool) -> None:
    """Make what the spec takes from outside the repository and the Python environment."""
    inputs, home = work / "inputs", Home.at(work / "conda")
    shutil.rmtree(inputs, ignore_errors=True)
    (inputs / "ripgrep").mkdir(parents=True)
    package = asyncio.run(_fetch_ripgrep(home)) if with_ripgrep else None
    if package:
        shutil.copy(program_path(home, "ripgrep", "rg"), inputs / "ripgrep")
    (inputs / "licences.txt").write_text(licences.gather(package), encoding="utf-8")
    icons.write(inputs)


async def _fetch_ripgrep(home: Home) -> Path:
    """Return the unpacked package, which has the licences."""
    plan = await plan_fetch(home, "ripgrep")
    await fetch_program(home, plan)
    record = next(each for each in plan.records if each.name.normalized == "ripgrep")
    return home.cache_dir / "conda" / "packages" / f"ripgrep-{record.version}-{record.build}"


if __name__ == "__main__":
    main()
