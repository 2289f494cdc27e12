"""A page as text for a model: HTML becomes Markdown, without what only a browser needs."""

import re

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert

from ullage.agent.web.download import MAX_BYTES, DownloadedPage
from ullage.domain.errors import ToolError

# Deeper than pages are meant to be. At 1,024, nested quotations take over a gigabyte.
_MOST_NESTING = 128

_META_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.IGNORECASE)
# As far as browsers look for it.
_META_BYTES = 1_024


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
