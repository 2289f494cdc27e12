"""The `read_file` tool. The daemon reads text, and images and PDFs are converted here."""

import asyncio
import base64
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeInt, PositiveInt

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.messages import Image
from ullage_daemon.protocol.tools import MediaFile, PageText, ReadBytes, ReadFile, ToolOutput

if TYPE_CHECKING:
    from ullage.agent.tools.pdf import PdfPages

# A long PDF is read a page at a time, and fetching and converting it again would take seconds.
_PDFS_KEPT = 2
_recent_pdfs: dict[tuple[MediaFile, str | None], "PdfPages"] = {}


class ReadFileArguments(Arguments):
    unlisted = frozenset({"pages"})

    path: Text
    offset: NonNegativeInt = Field(1, description="First line, from 1")
    limit: PositiveInt | None = Field(None, description="Lines")
    byte: NonNegativeInt = Field(0, description="Start inside a long line")
    pages: str | None = Field(None, coerce_numbers_to_str=True)


class ReadFileTool(Tool[ReadFileArguments]):
    name = "read_file"
    description = "Read text, an image, PDF, .docx or notebook, or list a folder."
    arguments = ReadFileArguments
    concurrency = Concurrency.READS

    @classmethod
    def describe(cls, arguments: ReadFileArguments) -> CallDescription:
        line = arguments.offset if arguments.offset > 1 else None
        return CallDescription("Read", arguments.path, "file", path=arguments.path, line=line)

    async def run(
        self, arguments: ReadFileArguments, context: ToolContext
    ) -> ToolOutput | Resizable:
        place = await context.resolve(arguments.path)
        await context.permit_read(place)
        lines = arguments.model_dump(include={"offset", "limit", "byte"})
        answer = await context.read(ReadFile(path=place.path, **lines))
        if (media := answer.output.media) is None:
            return answer
        name = place.relative or place.path
        if media.media_type.startswith("image/"):
            data = await _content(place.path, answer.output, context)
            return await asyncio.to_thread(_image, name, data)

        key = (media, arguments.pages)
        if (pages := _recent_pdfs.pop(key, None)) is None:
            data = await _content(place.path, answer.output, context)
            pages = await asyncio.to_thread(_pdf, name, data, arguments.pages)
        _recent_pdfs[key] = pages
        if len(_recent_pdfs) > _PDFS_KEPT:
            del _recent_pdfs[next(iter(_recent_pdfs))]
        page = await context.read(PageText(text=pages.text, **lines))
        if pages.image is None or page.output.is_error:
            return page
        return _with_image(page.output, pages.image)


async def _content(path: str, output: ToolOutput, context: ToolContext) -> bytes:
    """Fetch a file's bytes through the daemon, since the file may be on another machine."""
    assert output.media
    data = bytearray(base64.b64decode(output.image_base64 or ""))
    while len(data) < output.media.size_bytes:
        piece = await context.project.executor.call(ReadBytes(path, len(data)))
        if not piece:
            raise ToolError("The file changed while it was being read. Read it again.")
        data += base64.b64decode(piece)
    return bytes(data)


def _image(name: str, data: bytes) -> ToolOutput:
    from ullage.agent.attachments.images import BadImageError, image_for_model  # Pillow is large.

    try:
        image, size, sent_size = image_for_model(data)
    except BadImageError as error:
        raise ToolError(f"{name} can't be shown: {error}.") from error
    scaled = "" if max(size) == max(sent_size) else ", scaled down to {}x{}".format(*sent_size)
    return _with_image(ToolOutput("Image: {}x{}{}.".format(*size, scaled)), image)


def _pdf(name: str, data: bytes, pages: str | None) -> "PdfPages":
    from ullage.agent.tools.pdf import read_pdf  # PDFium is larger still.

    return read_pdf(name, data, pages)


def _with_image(output: ToolOutput, image: Image) -> ToolOutput:
    return replace(output, image_type=image.media_type, image_base64=image.base64)
