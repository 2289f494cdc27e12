"""The language servers that Ullage knows, and which of them are installed for a file."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any, Literal

from ullage_daemon.protocol.records import record
from ullage_daemon.workspace import Workspace

_VIRTUAL_ENVIRONMENTS = (".venv", "venv")
_PROGRAM_FOLDERS = (*(f"{name}/bin" for name in _VIRTUAL_ENVIRONMENTS), "node_modules/.bin")
_PACKAGE_FOLDERS = (
    *(f"{name}/lib/*/site-packages" for name in _VIRTUAL_ENVIRONMENTS),
    "node_modules",
    "node_modules/@types",
)


@record(kw_only=True)
class ServerSpec:
    """A row of the table. `config.toml` can set the fields from `command` to `enabled`."""

    name: str
    command: Sequence[str] = ()
    extensions: Sequence[str] = ()
    root_markers: Sequence[str] = ()
    """The server works in the nearest folder that has the first of these to be found."""
    env: Mapping[str, str] = field(default_factory=dict)
    initialization_options: Mapping[str, Any] = field(default_factory=dict)
    idle_timeout_sec: float = 600
    enabled: bool = True
    is_users: bool = False
    """The user gave the command, and so is told if there is no such program."""
    group: str = ""
    """Servers of one group find the same errors, so only one of them runs."""
    reads_one_file: bool = False
    """It can't find errors between files, so it runs only if its group has no other."""
    protocol: Literal["lsp", "tsserver"] = "lsp"
    reports_status: bool = False
    """Its answers are incomplete until it sends rust-analyzer's notice that it has loaded."""


_PYTHON = ServerSpec(
    name="",
    group="python",
    extensions=(".py", ".pyi"),
    root_markers=(*_VIRTUAL_ENVIRONMENTS, "pyproject.toml"),
)
_TYPESCRIPT = ServerSpec(
    name="",
    group="typescript",
    extensions=(".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    root_markers=("node_modules/typescript",),
)
SERVERS = (
    replace(_PYTHON, name="ty", command=("ty", "server")),
    replace(_PYTHON, name="pyright", command=("pyright-langserver", "--stdio")),
    replace(_PYTHON, name="ruff", command=("ruff", "server"), reads_one_file=True),
    # Up to version 6, TypeScript has a `tsserver`. From 7 on, `tsc` is a language server.
    replace(
        _TYPESCRIPT,
        name="tsserver",
        command=("tsserver", "--disableAutomaticTypingAcquisition", "--suppressDiagnosticEvents"),
        protocol="tsserver",
    ),
    replace(_TYPESCRIPT, name="tsc", command=("tsc", "--lsp", "--stdio")),
    ServerSpec(
        name="rust-analyzer",
        command=("rust-analyzer",),
        extensions=(".rs",),
        root_markers=("Cargo.lock", "Cargo.toml"),
        # It builds macros and build scripts, and can't do so in the read-only project.
        env={"CARGO_TARGET_DIR": "~/.cache/rust-analyzer-target", "CARGO_NET_OFFLINE": "true"},
        initialization_options={"checkOnSave": False, "cachePriming": {"enable": False}},
        reports_status=True,
    ),
    ServerSpec(
        name="gopls",
        command=("gopls",),
        extensions=(".go",),
        root_markers=("go.work", "go.mod"),
        env={"GOPROXY": "off"},
        initialization_options={"pullDiagnostics": True},
    ),
    ServerSpec(
        name="clangd",
        command=("clangd", "--background-index=false", "--clang-tidy=false", "--log=error"),
        extensions=(".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"),
    ),
)


@record
class InstalledServer:
    spec: ServerSpec = field(compare=False)
    settings: str
    """The spec in a form that can be hashed. A server whose settings change is another server."""
    program: str
    root: Path

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables for the server, with the project's virtual environment active."""
        env = dict(variables)
        for folder in (self.root / name for name in _VIRTUAL_ENVIRONMENTS):
            if (folder / "pyvenv.cfg").is_file():
                env["VIRTUAL_ENV"] = str(folder)
                env["PATH"] = f"{folder}/bin{os.pathsep}{env.get('PATH', os.defpath)}"
                break
        return env | {name: _expanded(value) for name, value in self.spec.env.items()}

    def packages_stamp(self, env: Mapping[str, str]) -> list[int]:
        """Return a value that changes when a package is installed or removed."""
        folders = [folder for pattern in _PACKAGE_FOLDERS for folder in self.root.glob(pattern)]
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            folders += Path(env[name]).glob("lib/*/site-packages") if env.get(name) else ()
        return [folder.stat().st_mtime_ns for folder in folders if folder.is_dir()]


def configured_servers(settings_json: str) -> list[ServerSpec]:
    """Return the table, as changed and extended by the user's `[language_servers]`."""
    specs = {spec.name: spec for spec in SERVERS}
    for name, settings in json.loads(settings_json).items():
        known = specs.get(name) or ServerSpec(name=name)
        specs[name] = replace(known, **settings, is_users="command" in settings)
    return [spec for spec in specs.values() if spec.enabled]


def servers_for(
    file: Path,
    specs: Sequence[ServerSpec],
    workspace: Workspace,
    search_path: str | None,
    failed: Collection[tuple[str, str]],
) -> list[InstalledServer]:
    """Choose one server of each group, the project's own before the user's.

    `failed` has the settings and the program of each server that is to be passed over.
    """
    specs = [spec for spec in specs if file.name.lower().endswith(tuple(spec.extensions))]
    top = workspace.checkout if specs else workspace.root
    folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    found = [
        ((spec.reads_one_file, distance), spec, program)
        for spec in specs
        for distance, program in _programs(spec, folders, workspace, search_path)
        if (repr(spec), program) not in failed
    ]
    chosen: dict[str, InstalledServer] = {}
    for _, spec, program in sorted(found, key=lambda each: each[0]):
        if (group := spec.group or spec.name) not in chosen:
            roots = (f for name in spec.root_markers for f in folders if (f / name).exists())
            chosen[group] = InstalledServer(spec, repr(spec), program, next(roots, workspace.root))
    return list(chosen.values())


def _programs(
    spec: ServerSpec, folders: Sequence[Path], workspace: Workspace, search_path: str | None
) -> Iterator[tuple[int, str]]:
    """Yield each copy of a program, with how many folders above the file it was found."""
    if "/" in (name := spec.command[0]):
        yield 0, str(workspace.root / _expanded(name))
        return
    is_own = False
    for distance, folder in enumerate(folders):
        for program in (f"{folder}/{programs}/{name}" for programs in _PROGRAM_FOLDERS):
            if os.access(program, os.X_OK):
                is_own = True
                yield distance, program
    if found := workspace.find_program(name, search_path):
        yield len(folders), found
    elif spec.is_users and not is_own:
        yield len(folders), name


def _expanded(value: str) -> str:
    return str(Path(value).expanduser()) if value.startswith("~/") else value
