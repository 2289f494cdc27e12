"""Installs the peers from their makers' packages, on conda-forge's Node.js and Python."""

import asyncio
import os
import subprocess
import sys

from benchmarks.peers.contenders import CACHE, Contender
from ullage.settings.home import Home
from ullage.settings.programs import fetch_program, plan_fetch, program_path

_HOME = Home.at(CACHE)
_NODE, _PYTHON = program_path(_HOME, "nodejs", "node"), program_path(_HOME, "python", "python")
PATH = f"{_NODE.parent}{os.pathsep}{os.environ['PATH']}"
_IS_ISOLATED = "ULLAGE_BENCHMARK_IS_ISOLATED"
_WITH_LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; "$@"']


def install_and_isolate(contenders: list[Contender]) -> None:
    """Install them, and start this program again in a network namespace with only loopback."""
    if not os.environ.get(_IS_ISOLATED):
        _install(contenders)
        os.environ[_IS_ISOLATED] = "1"
        os.execvp("unshare", [*_WITH_LOOPBACK_ONLY, "-", *sys.orig_argv])


def _install(contenders: list[Contender]) -> None:
    stamp = CACHE / "installed"
    installed = stamp.read_text().split() if stamp.exists() else []
    missing = [each.package for each in contenders if each.package not in (None, *installed)]
    from_pypi = [package for package in missing if "==" in package]
    if from_npm := [package for package in missing if package not in from_pypi]:
        asyncio.run(_fetch_runtime("nodejs", "24.*"))
        _run("npm", "install", "--no-audit", "--no-fund", "--prefix", CACHE / "npm", *from_npm)
    if from_pypi:
        asyncio.run(_fetch_runtime("python", "3.12.*"))
        _run(_PYTHON, "-m", "venv", "--without-pip", CACHE / "vibe")
        python = CACHE / "vibe" / "bin" / "python"
        _run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *from_pypi)
    if missing:
        stamp.write_text("\n".join([*installed, *missing]))


async def _fetch_runtime(package: str, version: str) -> None:
    await fetch_program(_HOME, await plan_fetch(_HOME, package, version))


def _run(*command: object) -> None:
    subprocess.run(command, env=os.environ | {"PATH": PATH}, check=True)
