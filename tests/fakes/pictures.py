"""Pictures for tests, and a way to look at one that was attached."""

import base64
import io
import random

from PIL import Image


def picture(size=(40, 30), kind="PNG", mode="RGB", color="teal", **options):
    data = io.BytesIO()
    Image.new(mode, size, color).save(data, kind, **options)
    return data.getvalue()


def noise(size):
    """A PNG that takes three bytes a pixel."""
    data, pixels = io.BytesIO(), random.Random(0).randbytes(size[0] * size[1] * 3)
    Image.frombytes("RGB", size, pixels).save(data, "PNG", compress_level=0)
    return data.getvalue()


def opened(image):
    return Image.open(io.BytesIO(base64.b64decode(image.base64)))
