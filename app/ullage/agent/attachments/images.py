"""Converts any picture to a size and a format that every provider accepts."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from PIL import Image as Pillow
from PIL import ImageOps

from ullage.domain.errors import SetupError
from ullage.domain.messages import Attachment, Image

# Providers shrink a larger image themselves, and Anthropic refuses one when there are many.
MAX_SIDE_PX = 1568
# This is twice a phone's largest ordinary photo, and takes 400 MB once decoded.
MAX_PIXELS = 100_000_000

# Every later request carries the image again, so one that is larger as a PNG goes as a JPEG.
_PNG_MAX_BYTES = 1_000_000
_THUMBNAIL_PX = 96
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")

# `MAX_PIXELS` applies instead, and refuses an image where Pillow's limit would only warn.
Pillow.MAX_IMAGE_PIXELS = None


class BadImageError(Exception):
    """The message says what is wrong with the image, and `advice` what a user can do about it."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem)
        self.advice = advice


class SizedImage(NamedTuple):
    image: Image
    original_px: tuple[int, int]
    sent_px: tuple[int, int]


def image_attachment(name: str, data: bytes) -> Attachment:
    """Attach an image upright, on white, and without metadata, which may hold a location."""
    try:
        with _opened(data) as opened:
            picture = _flattened(opened)
    except BadImageError as error:
        message = f"{name} was not attached: {error}. {error.advice}."
        raise SetupError("bad_attachment", message) from error
    image = _compact(picture)
    picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    return Attachment(name=name, image=image, thumbnail=_encoded(picture, "PNG"))


def image_for_model(data: bytes) -> SizedImage:
    """A small PNG or JPEG without EXIF data stays as it is. Others are made like attachments."""
    with _opened(data) as opened:
        size, is_usual = opened.size, opened.format in ("PNG", "JPEG")
        is_small = max(size) <= MAX_SIDE_PX and len(data) <= _PNG_MAX_BYTES
        if is_usual and is_small and "exif" not in opened.info:
            return SizedImage(_image_of(data, opened.format or ""), size, size)
        picture = _flattened(opened)
    if (size[0] > size[1]) != (picture.width > picture.height):
        size = size[1], size[0]
    return SizedImage(_compact(picture), size, picture.size)


@contextmanager
def _opened(data: bytes) -> Iterator[Pillow.Image]:
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                problem = f"it is over the limit of {MAX_PIXELS:,} pixels"
                raise BadImageError(problem, "Attach a smaller copy")
            yield opened
    except (OSError, ValueError, SyntaxError) as error:
        problem = "the image is damaged, or of a kind that Ullage can't read"
        raise BadImageError(problem, "Save it as PNG or JPEG") from error


def _flattened(source: Pillow.Image) -> Pillow.Image:
    source.draft("RGB", (MAX_SIDE_PX, MAX_SIDE_PX))
    source = ImageOps.exif_transpose(source)
    if source.mode.startswith("I;16"):  # Converting would clip it to white.
        source = source.convert("I").point(lambda level: level / 256)
    picture = source.convert("RGBA")
    picture.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX), Pillow.Resampling.LANCZOS)
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def _compact(picture: Pillow.Image) -> Image:
    image = _encoded(picture, "PNG")
    return image if len(image.base64) * 3 // 4 <= _PNG_MAX_BYTES else _encoded(picture, "JPEG")


def _encoded(picture: Pillow.Image, kind: str) -> Image:
    data = io.BytesIO()
    picture.save(data, kind, quality=88)
    return _image_of(data.getvalue(), kind)


def _image_of(data: bytes, kind: str) -> Image:
    return Image(media_type=f"image/{kind.lower()}", base64=base64.b64encode(data).decode())
