"""Finds the paths that a failed command was led to, where its message doesn't name them.

An editable install, a linked npm package and a script's `#!` line can each lead out of the project.
"""

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

_PYTHON_MODULE = re.compile(r"No module named '?(\w+)")
_NODE_PACKAGE = re.compile(
    r"(?:cannot find|(?:can't|could not|failed to) resolve) (?:module |package |import )?"
    r"""['"]((?:@[\w.-]+/)?\w[\w.-]*)""",
    re.IGNORECASE,
)
# A `.pth` file has a path on a line, and setuptools' finder has its paths in quotes.
_PATH_IN_INSTALL = re.compile(r"^(/.*?)\s*$|'(/[^'\n]+)'", re.MULTILINE)
_INSTALL_MAX_BYTES, _FIRST_LINE_MAX_BYTES = 2**16, 256


def python_sources(
    output: str, holders: Sequence[str], env: Mapping[str, str], home: str
) -> Iterator[str]:
    """The folders that hold a missing module. `holders` have virtual environments in them."""
    if not (modules := set(_PYTHON_MODULE.findall(output))):
        return
    prefixes = [f"{glob.escape(holder)}/{name}" for holder in holders for name in ("*", ".*")]
    named = (env.get("VIRTUAL_ENV"), env.get("CONDA_PREFIX"), f"{home}/.local")
    prefixes += (glob.escape(prefix) for prefix in named if prefix)
    folders = list(filter(os.path.isabs, env.get("PYTHONPATH", "").split(os.pathsep)))
    for prefix in prefixes:
        for name in ("*.pth", "__editable__*.py"):
            for file in glob.iglob(f"{prefix}/lib/python*/site-packages/{name}"):
                text = _start_of(file, _INSTALL_MAX_BYTES)
                folders += map("".join, _PATH_IN_INSTALL.findall(text))
    for folder in folders:
        for module in modules:
            if (
                (os.path.basename(folder) == module and os.path.isdir(folder))
                or os.path.isdir(f"{folder}/{module}")
                or os.path.isfile(f"{folder}/{module}.py")
            ):
                yield folder


def node_packages(output: str, folder: str) -> Iterator[str]:
    """Where Node looks for each missing package, from a folder upwards."""
    for package in dict.fromkeys(_NODE_PACKAGE.findall(output)):
        for above in (folder, *map(str, Path(folder).parents)):
            if os.path.islink(link := f"{above}/node_modules/{package}"):
                yield link


def interpreters(scripts: Iterable[str]) -> Iterator[str]:
    for script in scripts:
        if found := re.match(r"#![ \t]*(/\S+)", _start_of(script, _FIRST_LINE_MAX_BYTES)):
            yield found[1]


def _start_of(path: str, max_bytes: int) -> str:
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(max_bytes))
    return ""
