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


class _Signature(NamedTuple):
    """How to recognise a generated folder. Each given field must match one of its words."""

    named: str = ""
    holds: str = ""
    """What the tool writes in the folder."""
    beside: str = ""
    """The file that the tool makes the folder from."""
    holds_only: str = ""


_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_SIGNATURES = [
    _Signature(holds="pyvenv.cfg", holds_only=_VENV_PARTS),
    _Signature(holds="CACHEDIR.TAG"),
    _Signature(holds="conda-meta"),
    _Signature(holds="CMakeFiles meson-private .ninja_log"),
    _Signature("__pycache__"),
    _Signature("node_modules .next .nuxt .svelte-kit .turbo .parcel-cache", beside="package.json"),
    _Signature("node_modules", holds=".package-lock.json .modules.yaml .yarn-integrity .bin"),
    _Signature("target", holds="classes maven-status streams", beside="pom.xml build.sbt"),
    _Signature("target", holds=".rustc_info.json", beside="Cargo.toml"),
    _Signature("build", holds="classes intermediates kotlin tmp", beside=_GRADLE),
    _Signature(".gradle", beside=_GRADLE),
    _Signature(".tox .nox", beside="tox.ini noxfile.py pyproject.toml setup.cfg"),
    _Signature("obj", holds="project.assets.json"),
    _Signature("vendor", holds="autoload.php", beside="composer.lock"),
    _Signature("_build deps", beside="mix.lock"),
    _Signature("_build", beside="dune-project"),
    _Signature("Pods", holds="Manifest.lock", beside="Podfile.lock"),
    _Signature(".build", holds="workspace-state.json", beside="Package.swift"),
    _Signature(".dart_tool", beside="pubspec.yaml"),
    _Signature(".zig-cache", beside="build.zig"),
    _Signature(".stack-work", beside="stack.yaml"),
    _Signature("dist-newstyle", holds="cache"),
    _Signature("providers", beside="../.terraform.lock.hcl"),
]


@cache
def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_FOLDER_NAMES = _names(" ".join(signature.named for signature in _SIGNATURES))
_MARKS = _names(" ".join(signature.holds for signature in _SIGNATURES if not signature.named))


def is_generated(folder: bytes, names: Collection[bytes]) -> bool:
    """Whether a tool made the folder that holds these names. It may still have tracked files."""
    name = os.path.basename(folder)  # noqa: PTH119 (a Path costs more than all the rest)
    if name not in _FOLDER_NAMES and _MARKS.isdisjoint(names):
        return False
    held = frozenset(names)
    if held & _SOURCE_MARKS or b".git" in folder.split(os.fsencode(os.sep)):
        return False
    if name == b"__pycache__":
        return all(b".pyc" in each or each.endswith((b".nbi", b".nbc")) for each in held)
    signatures = (
        signature
        for signature in _SIGNATURES
        if not signature.named or name in _names(signature.named)
    )
    return any(_matches(signature, as_path(folder), held) for signature in signatures)


def _matches(signature: _Signature, folder: Path, held: frozenset[bytes]) -> bool:
    if signature.holds and not held & _names(signature.holds):
        return False
    if signature.holds_only and not held <= _names(signature.holds_only):
        return False
    if signature.holds == "CACHEDIR.TAG":
        # uv also tags a venv, in which people keep files of their own.
        is_tagged = small_file(folder / signature.holds).startswith(_CACHE_TAG)
        return is_tagged and b"pyvenv.cfg" not in held
    sources = signature.beside.split()
    return not sources or any(os.path.lexists(folder.parent / name) for name in sources)
