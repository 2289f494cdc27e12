"""Tells a folder that a tool can make again from one of the user's. A name alone never decides."""

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.git.index import small_file
from ullage_daemon.snapshots.versions import as_path

# The standard mark of a cache (https://bford.info/cachedir/). Cargo, pytest, mypy and ruff use it.
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_VENV_PARTS = (
    "pyvenv.cfg bin lib lib64 include share etc man Lib Scripts Include .gitignore .lock "
    "CACHEDIR.TAG"
)
_SOURCE_MARKS = frozenset({b".git", b"CMakeLists.txt", b"meson.build"})


class _Sign(NamedTuple):
    """Each field lists alternatives, and every field that is given must hold."""

    named: str = ""
    holds: str = ""
    """What the tool writes in the folder."""
    beside: str = ""
    """The file that the tool makes the folder from."""
    holds_only: str = ""


_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_SIGNS = [
    _Sign(holds="pyvenv.cfg", holds_only=_VENV_PARTS),
    _Sign(holds="CACHEDIR.TAG"),
    _Sign(holds="conda-meta"),
    _Sign(holds="CMakeFiles meson-private .ninja_log"),
    _Sign("__pycache__"),
    _Sign("node_modules .next .nuxt .svelte-kit .turbo .parcel-cache", beside="package.json"),
    _Sign("node_modules", holds=".package-lock.json .modules.yaml .yarn-integrity .bin"),
    _Sign("target", holds="classes maven-status streams", beside="pom.xml build.sbt"),
    _Sign("target", holds=".rustc_info.json", beside="Cargo.toml"),
    _Sign("build", holds="classes intermediates kotlin tmp", beside=_GRADLE),
    _Sign(".gradle", beside=_GRADLE),
    _Sign(".tox .nox", beside="tox.ini noxfile.py pyproject.toml setup.cfg"),
    _Sign("obj", holds="project.assets.json"),
    _Sign("vendor", holds="autoload.php", beside="composer.lock"),
    _Sign("_build deps", beside="mix.lock"),
    _Sign("_build", beside="dune-project"),
    _Sign("Pods", holds="Manifest.lock", beside="Podfile.lock"),
    _Sign(".build", holds="workspace-state.json", beside="Package.swift"),
    _Sign(".dart_tool", beside="pubspec.yaml"),
    _Sign(".zig-cache", beside="build.zig"),
    _Sign(".stack-work", beside="stack.yaml"),
    _Sign("dist-newstyle", holds="cache"),
    _Sign("providers", beside="../.terraform.lock.hcl"),
]


@cache
def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_FOLDER_NAMES = _names(" ".join(sign.named for sign in _SIGNS))
_MARKS = _names(" ".join(sign.holds for sign in _SIGNS if not sign.named))


def is_rebuilt(folder: bytes, names: Collection[bytes]) -> bool:
    """Whether a tool made the folder that holds these names. It may still have tracked files."""
    name = os.path.basename(folder)  # noqa: PTH119 (a Path costs more than all the rest)
    if name not in _FOLDER_NAMES and _MARKS.isdisjoint(names):
        return False
    held = frozenset(names)
    if held & _SOURCE_MARKS or b".git" in folder.split(os.fsencode(os.sep)):
        return False
    if name == b"__pycache__":
        return all(b".pyc" in each or each.endswith((b".nbi", b".nbc")) for each in held)
    signs = (sign for sign in _SIGNS if not sign.named or name in _names(sign.named))
    return any(_shows(sign, as_path(folder), held) for sign in signs)


def _shows(sign: _Sign, folder: Path, held: frozenset[bytes]) -> bool:
    if sign.holds and not held & _names(sign.holds):
        return False
    if sign.holds_only and not held <= _names(sign.holds_only):
        return False
    if sign.holds == "CACHEDIR.TAG":  # uv tags a venv, which people also keep their own files in.
        is_tagged = small_file(folder / sign.holds).startswith(_CACHE_TAG)
        return is_tagged and b"pyvenv.cfg" not in held
    sources = sign.beside.split()
    return not sources or any(os.path.lexists(folder.parent / name) for name in sources)
