"""Syntax highlighting with Pygments, in the theme's colours."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound

Span = tuple[str, str]
"""Some text, and the name of its colour in the theme."""

_KINDS = [
    ("muted", [Comment]),
    ("keyword", [Keyword, Operator.Word]),
    ("string", [String]),
    ("number", [Number, Name.Constant, Name.Decorator, Name.Attribute]),
    ("function", [Name.Function, Name.Class, Name.Builtin, Name.Tag, Generic.Subheading]),
    ("added", [Generic.Inserted]),
    ("danger", [Generic.Deleted]),
]
_COLORS = {kind: color for color, kinds in _KINDS for kind in kinds}


def highlight(code: str, language: str) -> list[Span]:
    """Return spans that join up to `code`, or no spans if the language is unknown."""
    if (lexer := lexer_for(language)) is None:
        return []
    spans = list(lex(code + "\n", lexer))
    if "".join(text for text, _ in spans) != code + "\n":  # A few lexers drop or reorder text.
        return []
    text, color = spans.pop()
    return [*spans, (text.removesuffix("\n"), color)]


def lex(code: str, lexer: Lexer) -> Iterator[Span]:
    return ((text, _token_color(kind)) for _, kind, text in lexer.get_tokens_unprocessed(code))


@cache
def _token_color(kind: _TokenType) -> str:
    return next((_COLORS[each] for each in reversed(kind.split()) if each in _COLORS), "text")


@lru_cache(maxsize=64)
def lexer_for(language: str) -> Lexer | None:
    """Return a language's lexer. Its first load is slow, so make that off the event loop."""
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@lru_cache(maxsize=64)
def language_of(file_name: str) -> str:
    """Return the language of a file, or "" if unknown. This too is slow the first time."""
    kind = find_lexer_class_for_filename(file_name) or find_lexer_class_for_filename(
        file_name.lower()
    )
    aliases = getattr(kind, "aliases", None)
    return aliases[0] if aliases else ""


def by_line(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Split spans at each line end, and yield those of each line."""
    line: list[Span] = []
    for text, color in spans:
        *ended, rest = text.split("\n")
        for piece in ended:
            yield [*line, (piece, color)]
            line = []
        line.append((rest, color))
    yield line
