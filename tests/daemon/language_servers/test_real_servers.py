"""ty, ruff and pyright are development dependencies. The others run if they are on the PATH."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from ullage_daemon.language_servers.table import SERVERS


@dataclass
class Language:
    files: dict[str, str]
    name: str
    text: str
    """It has an old error after `@`, which is where lines are added."""
    wrong: str
    module: tuple[str, str]
    use_of_module: str


PYTHON = Language(
    {}, "a.py", "#@\nold_missing()\n", "new_missing()", ("b.py", "v = 1"), "from b import v"
)
TYPESCRIPT = Language(
    {"tsconfig.json": "{}"},
    "a.ts",
    "//@\nold_missing();\nexport {};\n",
    "new_missing();",
    ("b.ts", "export const v = 1;"),
    'import { v } from "./b";',
)
GO = Language(
    {"go.mod": "module m\ngo 1.21\n"},
    "a.go",
    "package m; func f() { //@\nold_missing()\n}\n",
    "new_missing()",
    ("b.go", "package m; func v() {}"),
    "v()",
)
C = Language(
    {},
    "a.c",
    "//@\nint x = old_missing;\n",
    "int y = new_missing;",
    ("b.h", "int v;"),
    '#include "b.h"',
)
RUST = Language(
    {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'},
    "src/lib.rs",
    "//!@\nmod old_missing;\n",
    "mod new_missing;",
    ("src/b.rs", "pub fn v() {}"),
    "mod b;",
)
LANGUAGES = {
    **dict.fromkeys(("ty", "pyright", "ruff"), PYTHON),
    **dict.fromkeys(("tsserver", "tsc"), TYPESCRIPT),
    "gopls": GO,
    "clangd": C,
    "rust-analyzer": RUST,
}
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def is_installed(name):
    command = next(spec.command for spec in SERVERS if spec.name == name)
    if not (program := shutil.which(command[0], path=PATH)):
        return False
    if name == "rust-analyzer":  # rustup has a stand-in for it.
        return subprocess.run([program, "--version"], capture_output=True).returncode == 0
    if name == "tsc":  # Only the versions that have no tsserver are language servers.
        return not Path(program).resolve().with_name("tsserver").exists()
    return name != "pyright" or bool(shutil.which("node"))


@pytest.fixture
def use(checked, monkeypatch):
    async def use(name):
        if not is_installed(name):
            pytest.skip(f"{name} is not installed")
        monkeypatch.setenv("PATH", PATH)
        await checked.harness.use_sandbox()
        del checked.settings[name]

    return use


@pytest.mark.parametrize("name", LANGUAGES)
async def test_only_new_errors_are_reported_and_nothing_is_written(name, use, checked, harness):
    language = LANGUAGES[name]
    for path, text in {**language.files, language.name: language.text}.items():
        harness.put(path, text)
    await use(name)
    files = sorted(harness.root.rglob("*"))

    (error,) = await checked.edit(language.name, "@", f"@\n{language.wrong}")
    assert error.startswith(f"{language.name}:2: ")
    assert "new_missing" in error
    assert await checked.edit(language.name, "@", "@\n\n") == []
    assert sorted(harness.root.rglob("*")) == files
    assert checked.notices == []

    if name not in ("ruff", "tsserver"):  # One reads no other file, and one watches by itself.
        await harness.run("echo '{1}' > {0}".format(*language.module))
        assert await checked.edit(language.name, "@", f"@\n{language.use_of_module}") == []


@pytest.mark.parametrize("name", ["ty", "pyright"])
async def test_a_changed_signature_is_checked_where_it_is_used(name, use, checked, harness):
    await use(name)
    harness.put("cart.py", "def total(\n    items,\n):\n    return 0\n")
    harness.put("shop/till.py", "from cart import total\nold_missing()\ntotal([])\n")

    (error,) = await checked.edit("cart.py", "items,", "items,\n    tax,")

    assert error.startswith("shop/till.py:3: ")
    assert "tax" in error
    assert await checked.edit("cart.py", "tax,", "tax=0,") == []


async def test_a_server_learns_of_deleted_files_and_installed_packages(use, checked, harness):
    await use("ty")
    venv = [sys.executable, "-m", "venv", "--without-pip", harness.root / ".venv"]
    subprocess.run(venv, check=True)
    harness.put("b.py", "v = 1\n")
    assert await checked.write("a.py", "import b\n") == []

    await harness.run("rm b.py")
    (error,) = await checked.write("c.py", "import b\nx = 1\n")
    assert error.startswith("c.py:1: ")
    assert len(await checked.write("d.py", "import fresh\n")) == 1

    await harness.run("cd .venv/lib/*/site-packages && touch fresh.py")
    assert await checked.write("e.py", "import fresh\n") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_files_are_checked_as_people_save_them(encoding, use, checked, harness):
    await use("ruff")
    harness.put("größe #1.py", "s = '项目'\r\nold_missing()\r\n".encode(encoding))

    (error,) = await checked.edit("größe #1.py", "'项目'\n", "'项目'\nnew_missing()\n")

    assert error == "größe #1.py:2: Undefined name `new_missing`"
