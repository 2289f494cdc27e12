"""Downloads a web page for `web_fetch`, and turns its HTML into Markdown.

A download is one GET, with no keys and no cookies, and is limited in time and in size.
"""

import asyncio
import re
import ssl
import zlib

import httpx
from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert

from ullage import __version__
from ullage.domain.errors import ToolError
from ullage.providers.connection import transport_for
from ullage_daemon.protocol.records import record

# This is several times a long page of documentation, and is converted in seconds.
MAX_BYTES = 4 * 2**20
TIMEOUT_S = 30

_HEADERS = {
    "user-agent": f"ullage/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "accept-encoding": "gzip",
}
_HOST = re.compile(rb"[\w.:-]+")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# No page is meant to nest this deep. At 1,024, nested quotations take over a gigabyte.
_MOST_NESTING = 128
_META_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.IGNORECASE)
# Browsers look this far into a page for its charset.
_META_BYTES = 1_024


@record
class DownloadedPage:
    url: httpx.URL
    media_type: str
    charset: str | None
    data: bytes
    is_whole: bool


def checked_url(address: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(address) if base else httpx.URL(address.strip())
        is_valid = (
            url.scheme in ("http", "https")
            and _HOST.fullmatch(url.raw_host)
            and (url.port or 0) in range(2**16)
        )
    except (httpx.InvalidURL, ValueError):
        is_valid = False
    if not is_valid:
        raise ToolError(f"{address[:200]!r} is not a whole http:// or https:// address.")
    if url.userinfo:
        raise ToolError("An address with a user name or a password is never fetched.")
    return url


async def get(url: httpx.URL) -> DownloadedPage | httpx.URL:
    """The page, or where it has moved to."""
    try:
        async with asyncio.timeout(TIMEOUT_S):
            # A bare transport follows no redirect, keeps no cookie and reads no .netrc.
            async with await asyncio.to_thread(transport_for, str(url)) as transport:
                request = httpx.Request("GET", url, headers=_HEADERS)
                return await _answer(url, await transport.handle_async_request(request))
    except TimeoutError:
        raise ToolError(f"{url.host} did not send the page within {TIMEOUT_S} s.") from None
    except (httpx.HTTPError, ssl.SSLError, zlib.error, ImportError, ValueError) as error:
        reason = str(error) or type(error).__name__
        raise ToolError(f"The page could not be fetched from {url.host}: {reason}") from error


async def _answer(url: httpx.URL, response: httpx.Response) -> DownloadedPage | httpx.URL:
    if response.has_redirect_location:
        return checked_url(response.headers["location"], url)
    if not response.is_success:
        raise ToolError(f"{url.host} answered {response.status_code} {response.reason_phrase}.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith(("image/", "audio/", "video/")) or media_type == "application/pdf":
        raise ToolError(f"That is {media_type}, not text. Download it with the terminal.")
    data = await _read(response)
    return DownloadedPage(
        url, media_type, response.charset_encoding, data[:MAX_BYTES], len(data) <= MAX_BYTES
    )


async def _read(response: httpx.Response) -> bytes:
    """Read and inflate the body up to the limit. httpx would inflate each piece without one."""
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise ToolError(f"The page came compressed as {encoding[:40]}, which can't be read.")
    inflater, data = zlib.decompressobj(_GZIP_OR_ZLIB), bytearray()
    async for piece in response.aiter_raw():
        room_bytes = MAX_BYTES + 1 - len(data)
        data += piece if encoding == "identity" else inflater.decompress(piece, room_bytes)
        if len(data) > MAX_BYTES or inflater.eof:
            break
    return bytes(data)


def page_text(body: DownloadedPage) -> str:
    is_html = body.media_type in ("text/html", "application/xhtml+xml")
    meta = _META_CHARSET.search(body.data[:_META_BYTES]) if is_html else None
    try:
        text = body.data.decode(body.charset or (meta[1].decode() if meta else "utf-8"), "replace")
    except (LookupError, ValueError):  # Servers name encodings that there are not, as "none".
        text = body.data.decode(errors="replace")
    if "\0" in text:
        kind = body.media_type or "binary"
        raise ToolError(f"That is {kind}, not text. Download it with the terminal.")
    text = text.removeprefix("\ufeff")
    text = (_markdown(text, str(body.url)) if is_html else text).strip()
    if not body.is_whole:
        return f"[Only the first {MAX_BYTES:,} bytes of the page were read]\n{text}"
    return text or "The page has no text. It may need JavaScript, which is not run."


def _markdown(html: str, url: str) -> str:
    options = ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        inline_data_media="alt_text_only",
        hidden_content="reachable",  # Documentation keeps examples in tabs.
        max_depth=_MOST_NESTING,
        preprocessing=PreprocessingOptions(remove_forms=False),  # Some pages are all one form.
    )
    try:
        page = convert(html, options)
    except ConversionError as error:
        raise ToolError(f"The page's HTML can't be read: {error}") from error
    return "\n".join([*(f"[{each.message}]" for each in page.warnings[:1]), page.content or ""])
