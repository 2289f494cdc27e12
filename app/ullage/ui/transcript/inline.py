"""Turns inline Markdown into the little HTML that Qt is trusted with.

Every tag is written here. Whatever came from the model is escaped, and no image is ever named.
"""

import re
from functools import lru_cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ullage.ui.transcript.links import is_openable, links_in

_MAY_BE_MARKUP = re.compile(r"[\n\\`*_~\[<]")
_MARKUP = re.compile(
    r"`([^`\n]{1,500})`|(?<!!)\[([^\[\]\n]{1,500})\]\([^()\s]{1,2000}\)|\\([^\w\s]|_)"
    r"|\*{1,3}(?=\S)|(?<=\S)\*{1,3}|~~"
)
_DUNDER = re.compile(r"(?<![\w\\])__[a-z][a-z_\d]{0,40}__(?!\w)")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Accept any address as a link, since `is_openable` decides what is done with it."""
        return True


def _keep_dunder(state: StateInline, silent: bool) -> bool:
    """In talk about code, `__init__` is a name far more often than it is a bold word."""
    if found := _DUNDER.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return found is not None


# Each level of brackets in a link's text is another pass over a long run of them.
_MAX_BRACKETS = 4
_PARSER = _Parser("js-default", {"maxNesting": _MAX_BRACKETS}).disable("entity")
_PARSER.inline.ruler.before("emphasis", "dunder", _keep_dunder)


@lru_cache(maxsize=256)  # A table that grows asks for its cells again at each frame.
def inline_html(source: str) -> str:
    if not _MAY_BE_MARKUP.search(source):
        return _with_links(source)
    parts: list[str] = []
    address: str | None = None
    for token in _PARSER.parseInline(source)[0].children or []:
        if token.type == "link_open":
            address = str(token.attrs["href"])
            parts.append(f'<a href="{escape(address)}">' if is_openable(address) else "")
        elif token.type == "link_close" and address is not None:
            shown = escape(_PARSER.normalizeLinkText(address))
            parts.append("</a>" if is_openable(address) else f" ({shown})")
            address = None
        elif token.type == "text" and address is None:
            parts.append(_with_links(token.content))
        elif token.type == "code_inline" and address is None:
            parts.append(f"<code>{_with_links(token.content, is_code=True)}</code>")
        else:
            parts.append(_html(token))
    return "".join(parts)


def plain(source: str) -> str:
    """Return nearly the text that `inline_html` shows, fast enough to search a whole log."""
    return _MARKUP.sub(lambda found: found[1] or plain(found[2] or "") or found[3] or "", source)


def _html(token: Token) -> str:
    match token.type:
        case "code_inline":
            return f"<code>{escape(token.content)}</code>"
        case "softbreak" | "hardbreak":
            return "<br>"
        case "image":
            return escape(f"[image: {token.content}] ({token.attrs['src']})")
        case "strong_open" | "em_open" | "s_open":
            return f"<{token.tag}>"
        case "strong_close" | "em_close" | "s_close":
            return f"</{token.tag}>"
    return escape(token.content)


def _with_links(text: str, *, is_code: bool = False) -> str:
    parts, done = [], 0
    for start, end, address in links_in(text, is_code=is_code):
        parts.append(f'{escape(text[done:start])}<a href="{escape(address)}">')
        parts.append(f"{escape(text[start:end])}</a>")
        done = end
    return "".join(parts) + escape(text[done:])
