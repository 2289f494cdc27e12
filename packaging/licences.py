"""Gathers the licence of everything in the bundle into one text."""

import json
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import contents
from project import HERE, ROOT, filled

_TEXTS = HERE / "licence-texts"
_STANDARD_TEXTS = _TEXTS / "spdx"
"""The licences that the code within compiled libraries names only by their SPDX identifiers."""
_IS_LICENCE = re.compile(r"\.dist-info/(.*/)?(licen[cs]e|copying|notice)", re.IGNORECASE)


def gather(ripgrep_package: Path | None) -> str:
    rule = "=" * 80
    return "\n".join(
        f"{rule}\n{title}\n{rule}\n\n{text.strip()}\n" for title, text in _all(ripgrep_package)
    )


def _all(ripgrep_package: Path | None) -> Iterator[tuple[str, str]]:
    yield "Ullage", _read(ROOT / "LICENSE")
    yield "Qt", filled("licence-texts/Qt.txt", qt_version=metadata.version("shiboken6"))
    yield "Libraries within Qt", _read(_TEXTS / "Qt-third-party.txt", _TEXTS / "ICU.txt")
    python = Path(sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib"))
    [licence] = python.glob("LICENSE*.txt")  # conda's Python has a longer name for it.
    yield "Python", _read(licence) + "\n" + _read(_TEXTS / "Python.txt")
    if ripgrep_package:
        yield "ripgrep", _read(*(ripgrep_package / "info" / "licenses").rglob("*"))
    for each in [metadata.distribution("pyinstaller"), *contents.distributions()]:
        if not contents.is_qt(each):
            yield f"{each.name} {each.version}", _licence_of(each) + "".join(_built_in(each))
    for path in sorted(_STANDARD_TEXTS.iterdir()):
        yield path.stem, _read(path)


def _licence_of(distribution: metadata.Distribution) -> str:
    files = [file.locate() for file in distribution.files if _IS_LICENCE.search(str(file))]
    # A wheel may lack its licence. Then the build fails here until this folder has it.
    return _read(*files or [_TEXTS / f"{distribution.name}.txt"])


def _built_in(distribution: metadata.Distribution) -> Iterator[str]:
    """What a compiled library says that it was built from."""
    for file in distribution.files:
        if re.search(r"\.dist-info/sboms/.*\.json$", str(file)):
            yield "\n\nIt includes:\n"
            for part in json.loads(file.read_binary()).get("components", ()):
                terms = " ".join(
                    each.get("expression", "") for each in part.get("licenses", ())
                ).strip()
                if not _has_texts(terms):
                    sys.exit(f"{distribution.name} needs the text of {terms} in {_STANDARD_TEXTS}.")
                facts = (part["name"], part.get("version"), terms, part.get("author"))
                yield f"  {', '.join(filter(None, facts))}\n"


def _has_texts(terms: str) -> bool:
    """Whether each licence that an SPDX expression demands is here, or an alternative to it."""
    known = {path.stem for path in _STANDARD_TEXTS.iterdir()}
    choices = (re.findall(r"[\w.-]+", demand) for demand in terms.split(" AND "))
    return all(
        any(re.sub(r"-(only|or-later)$", "", name) in known for name in names)
        for names in choices
        if names
    )


def _read(*paths: Path) -> str:
    files = (path for path in sorted(paths) if not path.is_dir())
    return "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files)
