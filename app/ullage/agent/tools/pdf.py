"""The text of a PDF's pages, or a picture of one that has none. It runs on a worker thread."""

import io
import re
import threading
from contextlib import closing
from typing import NamedTuple

import pypdfium2

from ullage.agent.attachments.images import MAX_SIDE_PX, image_for_model
from ullage.domain.errors import ToolError
from ullage.domain.messages import Image

# This many pages are read in under a second, and are more than most windows hold.
MOST_PAGES = 500
_TEXT_MAX_CHARS = 4_000_000

_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:([-–])\s*(\d{1,9})?\s*)?")
# PDFium puts either of these where a word was hyphenated at the end of a line.
_HYPHEN = re.compile("[\x02\ufffe]")

# PDFium must not be entered by two threads at once, even for different documents.
_in_use = threading.Lock()


class PdfPages(NamedTuple):
    text: str
    image: Image | None = None
    """The first of the pages, if none of them has any text."""


def read_pdf(name: str, data: bytes, pages: str | None) -> PdfPages:
    try:
        with _in_use, closing(pypdfium2.PdfDocument(data)) as document:
            return _read(document, _page_numbers(pages, len(document)))
    except pypdfium2.PdfiumError as error:
        # PDFium's own reason may be left over from an earlier file.
        cause = "has a password" if b"/Encrypt" in data else "is damaged"
        raise ToolError(f"{name} can't be read: the PDF {cause}.") from error


def _page_numbers(pages: str | None, count: int) -> list[int]:
    numbers: dict[int, None] = {}
    for part in (pages or "1-").split(",")[:MOST_PAGES]:
        found = _RANGE.fullmatch(part)
        first = int(found[1]) if found else 0
        last = int(found[3] or count) if found and found[2] else first
        if not 1 <= first <= min(last, count):
            raise ToolError(f'pages must be like "3" or "1-5", and this PDF has {count}.')
        numbers |= dict.fromkeys(range(first, min(last, count) + 1))
    return list(numbers)


def _read(document: pypdfium2.PdfDocument, numbers: list[int]) -> PdfPages:
    texts, size_chars = {}, 0
    for number in numbers[:MOST_PAGES]:
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as characters:
            text = _HYPHEN.sub("-", characters.get_text_range()[:_TEXT_MAX_CHARS])
        texts[number] = text.replace("\r\n", "\n").strip()
        if (size_chars := size_chars + len(text)) >= _TEXT_MAX_CHARS:
            break
    image = None if any(texts.values()) else _picture(document, numbers[0])
    parts = []
    for number, text in texts.items():
        is_shown = image and number == numbers[0]
        empty = (
            "[No text. It is the image.]" if is_shown else f'[No text. pages="{number}" shows it.]'
        )
        parts.append(f"[Page {number} of {len(document)}]\n{text or empty}\n")
    if rest := numbers[len(texts) :]:
        parts.append(f'[More pages follow. Next: pages="{rest[0]}-{rest[-1]}"]\n')
    return PdfPages("".join(parts), image)


def _picture(document: pypdfium2.PdfDocument, number: int) -> Image:
    data = io.BytesIO()
    with closing(document[number - 1]) as page:
        scale = (MAX_SIDE_PX - 1) / max(*page.get_size(), 1)
        with closing(page.render(scale=scale)) as bitmap:
            bitmap.to_pil().save(data, "BMP")
    return image_for_model(data.getvalue()).image
