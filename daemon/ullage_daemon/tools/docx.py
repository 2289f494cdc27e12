"""The text of a Word file (.docx), as Markdown's headings, lists and tables.

mammoth does more, but takes forty times as long, and would do so in the window's process.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError

# The main part has a number in files that Word for the web has saved.
_MAIN_PART = re.compile(r"word/document\d*\.xml")
_OTHER_PARTS = re.compile(r"word/(footnotes|endnotes|comments|header\d*|footer\d*)\.xml")
_HEADING_STYLE = re.compile(r"heading ([1-6])|title", re.IGNORECASE)
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_LABELS = {"footnote": "^", "endnote": "^end", "comment": "comment "}
# The parts of an equation whose meaning lies in where they stand.
_MATHS = {"sup": "^({})", "sub": "_({})", "num": "({})", "den": "/({})", "rad": "root({})"}
# Properties, tracked deletions, and the second copy of a text box for older programs.
_SKIPPED = {"pPr", "rPr", "del", "moveFrom", "Fallback"}


def as_text(name: str, data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _Document(name, archive).text()
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ParseError,
        LookupError,
        RuntimeError,  # An encrypted archive, an unknown compression, or nesting without end.
    ) as error:
        raise RefusedError(
            f"{name} can't be read as a Word file: it is damaged, has a password, or is in the "
            "old .doc format."
        ) from error


class _Document:
    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        names = archive.namelist()
        self._archive = archive
        self._parts = [
            [part for part in names if _MAIN_PART.fullmatch(part)][0],  # noqa: RUF015
            *sorted(filter(_OTHER_PARTS.fullmatch, names)),
        ]
        styles = [part for part in names if part == "word/styles.xml"]
        size_bytes = sum(archive.getinfo(part).file_size for part in self._parts + styles)
        if size_bytes > limits.DOCUMENT_MAX_BYTES:
            raise RefusedError(f"{name} unpacks to over {limits.DOCUMENT_MAX_BYTES:,} bytes.")
        self._styles = {
            _attribute(style, "styleId"): style
            for part in styles
            for style in self._root(part).iterfind("{*}style")
        }

    def text(self) -> str:
        body, *others = (list(self._blocks(self._root(part))) for part in self._parts)
        notes = dict.fromkeys(line for part in others for line in part)
        return "".join(f"{line}\n" for line in (*body, *notes))

    def _root(self, part: str) -> Element:
        return fromstring(self._archive.read(part))

    def _blocks(self, parent: Element) -> Iterator[str]:
        for child in parent:
            tag = _tag(child)
            if tag == "p":
                if text := "".join(self._runs(child)).rstrip():
                    yield self._prefix(child) + text
            elif tag == "tr":
                cells = (" ".join(self._blocks(cell)) for cell in _cells(child))
                yield "| " + " | ".join(cell.replace("\n", " ") for cell in cells) + " |"
            elif tag in _NOTE_LABELS:
                if text := " ".join(self._blocks(child)):
                    yield f"{_note_label(tag, child)}: {text}"
            elif tag not in _SKIPPED:
                yield from self._blocks(child)

    def _runs(self, parent: Element) -> Iterator[str]:
        for child in parent:
            tag = _tag(child)
            if tag == "t":
                yield child.text or ""
            elif tag in _CHARACTERS:
                yield _CHARACTERS[tag]
            elif tag in _MATHS:
                yield _MATHS[tag].format("".join(self._runs(child)))
            elif tag == "txbxContent":
                yield "".join(f"\n{line}" for line in self._blocks(child)) + "\n"
            elif tag in ("blip", "imagedata"):
                yield "[image]"
            elif (note := tag.removesuffix("Reference")) in _NOTE_LABELS:
                yield _note_label(note, child)
            elif tag not in _SKIPPED:
                yield from self._runs(child)

    def _prefix(self, paragraph: Element) -> str:
        """Return a heading or list prefix. Styles go by name, since their ids are localised."""
        style = self._styles.get(_attribute(paragraph.find("{*}pPr/{*}pStyle"), "val"), paragraph)
        if heading := _HEADING_STYLE.fullmatch(_attribute(style.find("{*}name"), "val")):
            return "#" * int(heading[1] or 1) + " "
        for owner in (paragraph, style):
            if (numbering := owner.find("{*}pPr/{*}numPr")) is not None:
                level = _attribute(numbering.find("{*}ilvl"), "val")
                is_listed = _attribute(numbering.find("{*}numId"), "val") != "0"
                return ("  " * int(level[:1] if level.isdecimal() else 0) + "- ") * is_listed
        return ""


def _cells(parent: Element) -> Iterator[Element]:
    """A row's own cells, which a content control may wrap."""
    for child in parent:
        yield from [child] if _tag(child) == "tc" else _cells(child)


def _note_label(kind: str, element: Element) -> str:
    return f"[{_NOTE_LABELS[kind]}{_attribute(element, 'id')}]"


def _tag(element: Element) -> str:
    """Return a tag without its namespace, which differs between the format's variants."""
    return element.tag.rpartition("}")[2]


def _attribute(element: Element | None, name: str) -> str:
    values = {} if element is None else element.attrib
    return next((value for key, value in values.items() if key.endswith("}" + name)), "")
