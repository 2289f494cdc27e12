"""Characters and file names that look the same and are not.

A model can't see the difference, so it is either bridged or spelled out with code points.
"""

import contextlib
import itertools
import os
import unicodedata
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.workspace import Workspace

# Unicode's compatibility decomposition covers accents, ligatures, wide forms and spaces, but it
# leaves these alone: typographic punctuation, and Cyrillic and Greek letters in Latin shapes.
_PLAIN_FORMS = {
    "'": "\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "a": "\u0430",
    "c": "\u0441",
    "e": "\u0435",
    "i": "\u0456",
    "o": "\u043e\u03bf",
    "p": "\u0440",
    "x": "\u0445\u00d7",
    "y": "\u0443",
    "A": "\u0410\u0391",
    "B": "\u0412\u0392",
    "C": "\u0421",
    "E": "\u0415\u0395",
    "H": "\u041d\u0397",
    "K": "\u041a\u039a",
    "M": "\u041c\u039c",
    "O": "\u041e\u039f",
    "P": "\u0420\u03a1",
    "T": "\u0422\u03a4",
    "X": "\u0425\u03a7",
}


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that works out each character's entry when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        decomposed = unicodedata.normalize("NFKD", character)
        is_invisible = unicodedata.category(character) == "Cf" or 0xFE00 <= code <= 0xFE0F
        if is_invisible:
            self[code] = ""
        else:
            self[code] = character if decomposed == character else decomposed.translate(self)
        return self[code]


_TABLE = _PlainForms({ord(odd): usual for usual, odds in _PLAIN_FORMS.items() for odd in odds})


def plain(text: str) -> str:
    """Reduce a text to a form that is the same for all texts that look alike."""
    return text if text.isascii() else text.translate(_TABLE)


def find_lookalike(text: str, quote: str) -> int | None:
    """Where `text` first has something that looks like `quote`."""
    wanted = plain(quote)
    at = plain(text).find(wanted) if wanted else -1
    if at < 0:
        return None
    lengths = itertools.accumulate(len(_TABLE[ord(character)]) for character in text)
    return next(index for index, length in enumerate(lengths) if length > at)


def first_difference(actual: str, given: str) -> str:
    """Name the first character that tells two look-alikes apart, as a phrase after "has"."""
    at = len(os.path.commonprefix([actual, given]))  # noqa: RUF071 - these are not paths
    has, wrote = _letter_at(actual, at), _letter_at(given, at)
    if has and not plain(has):
        return f"an invisible {_code_points(has)}"
    if wrote and not plain(wrote):
        return f"no {_code_points(wrote)}, which is invisible"
    return f"{has} ({_code_points(has)}) where you wrote {wrote} ({_code_points(wrote)})"


def _letter_at(text: str, at: int) -> str:
    """The character there, with the combining marks that follow it."""
    marks = itertools.takewhile(unicodedata.combining, text[at + 1 : at + 4])
    return text[at : at + 1] + "".join(marks)


def _code_points(letter: str) -> str:
    names = (f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in letter)
    return " + ".join(names)


def as_on_disk(workspace: Workspace, path: str) -> str:
    """Spell a path as the disk does, where only the kind of space or the Unicode form differs.

    A name that exists as it is given is never changed, and neither is one with two candidates.
    """
    named = workspace.root / os.path.expanduser(path)  # noqa: PTH111 - pathlib raises on `~x`
    if os.path.lexists(workspace.resolve(path)):
        return path
    spelled = Path(named.anchor)
    for part in named.parts[1:]:
        same = []
        if not os.path.lexists(spelled / part):
            wanted = _typed(part)
            same = [name for name in _names_in(spelled) if _typed(name) == wanted]
        spelled /= same[0] if len(same) == 1 else part
    return path if spelled == named else str(spelled)


def refuse_lookalike(workspace: Workspace, path: Path, *, creating: bool = False) -> None:
    """Raise if nothing is at `path` and a name that looks like it is, since that may be meant."""
    missing = list(itertools.takewhile(lambda p: not os.path.lexists(p), [path, *path.parents]))
    if not missing:
        return
    given, is_folder = missing[-1], len(missing) > 1
    wanted = plain(given.name).casefold()
    for name in sorted(n for n in _names_in(given.parent) if plain(n).casefold() == wanted):
        actual = given.with_name(name)
        # A new file may share its name with a folder, as Bazel's BUILD does with build/.
        if (creating or is_folder) and actual.is_dir() != is_folder:
            continue
        if plain(name) == plain(given.name):
            difference = f"has {first_difference(name, given.name)}"
        else:
            difference = "differs in letter case"
        advice = "Use that name" + (", or create the other with a command" if creating else "")
        raise RefusedError(
            f"{workspace.name(given)} does not exist, but {workspace.name(actual)} does: "
            f"it {difference}. {advice}."
        )


def _typed(name: str) -> str:
    """Return a name as it would be typed: composed, and with ordinary spaces."""
    if name.isascii():
        return name
    return "".join(" " if each.isspace() else each for each in unicodedata.normalize("NFC", name))


def _names_in(folder: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return os.listdir(folder)  # noqa: PTH208 - names are enough, and far quicker
    return []
