"""Which variables look secret, and how known secrets are kept out of text.

Both sides mask: the app knows the providers' keys, and the daemon the project's secrets.
"""

import dataclasses
import hashlib
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ullage_daemon.protocol.decodings import Span, decodings

if TYPE_CHECKING:
    from ullage_daemon.protocol.tools import ToolOutput

MASK = "~masked~"

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(TOKEN|APIKEY|_PWD)(_|\d|$)"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|WEBHOOK|SALT|PEPPER)(_|\d|$)"
    r"|^(BW|OP)_SESSION"
)
# These say where a secret is or how it is used, or only sound like one.
_HARMLESS_NAME = re.compile(
    r"_(FILE|PATH|DIR|SOCK|HOST|PORT|DOMAIN|USER|USERNAME|EMAIL|TYPE|PROVIDER|ENABLED|REQUIRED"
    r"|NAME|PREFIX|SUFFIX|HEADER|ALG|ALGORITHM|AUDIENCE|ISSUER|REGION|SCOPES?|METHOD|MODE|POLICY"
    r"|LIMIT|TTL|TIMEOUT|EXPIRY|EXPIRATION|EXPIRES(_IN|_AT)?|LIFETIME|AGE|LENGTH|SIZE|COUNT|ROUNDS"
    r"|MS|SECONDS|MINUTES|HOURS|DAYS|MODEL|CLASS|BACKENDS?|DRIVER|HASHERS?|FIELD|FORMAT|VERSION)$"
    r"|AUTH_URL$|^GIT_CONFIG_KEY_\d+$"
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")

NEEDLE_MIN_BYTES = 7
"""Any seven bytes of a text hold one of its aligned four-byte words, which the index relies on."""
# A random secret is also sought in pieces, so that what a cut or `head -c` leaves is masked too.
_PIECE_BYTES, _PIECE_STEP = 12, 4
_IN_PIECES_BYTES = range(20, 512)
# Searching for each of this many is quicker than consulting the index.
_FEW_NEEDLES = 16
# A stream remembers this much, for the name or the encoded text that goes before a secret.
_CONTEXT_BYTES = 256


def is_secret_name(name: str) -> bool:
    """Whether a name looks like a secret's. It must be in upper case, with underscores."""
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def secret_variables(environ: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """The variables that look secret, each with the part of its value that is the secret."""
    found = {}
    for name, value in environ.items():
        if name in allowed:
            continue
        if is_secret_name(name.upper()):
            found[name] = value
        elif password := _URL_PASSWORD.search(value):
            found[name] = password[1]
    return found


def without_secrets(environ: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """Drop the secret variables. A proxy's stays, masked, since nothing connects without it."""
    secret = secret_variables(environ, allowed)
    return {
        name: value
        for name, value in environ.items()
        if name not in secret or name.upper().endswith("_PROXY")
    }


def is_distinctive(value: str) -> bool:
    """Whether a value is safe to mask everywhere. Masking `postgres` would garble and reveal it."""
    return len(value) >= (16 if value.isalpha() else len(MASK))


def looks_random(value: str) -> bool:
    """Whether it changes between digits, small letters and capitals as often as keys do."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", value)
    changes = len(runs) - len(re.findall(r"[A-Za-z0-9]+", value))
    return changes >= 3 and sum(map(len, runs)) <= 4 * changes


def key_digest(key: str) -> str:
    """Return a digest by which a daemon can recognise a provider's key without being given it."""
    return hashlib.sha256(as_bytes(key)).hexdigest()


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Finding(NamedTuple):
    start: int
    end: int
    quotes: tuple[bytes, ...]
    """Texts that show the finding to be no secret, if the project's source holds any of them."""
    is_guessable: bool = False
    """It is made of ordinary words, which source code may well hold by chance."""


class Needles:
    """Finds any of many byte strings, in a time that hardly grows with their number."""

    def __init__(self, secrets: Iterable[bytes], only_whole: Iterable[bytes] = ()) -> None:
        self._secret_of = {needle: secret for secret in secrets for needle in _needles(secret)}
        self._secret_of |= {each: each for each in only_whole if len(each) >= NEEDLE_MIN_BYTES}
        self._by_word: dict[int, list[bytes]] = {}
        if len(self._secret_of) > _FEW_NEEDLES:
            for needle in self._secret_of:
                ending = needle[-NEEDLE_MIN_BYTES:]  # Keys often share their beginnings.
                for at in range(4):
                    word = int.from_bytes(ending[at : at + 4], sys.byteorder)
                    self._by_word.setdefault(word, []).append(needle)
        self._words = frozenset(self._by_word)

    def find(self, data: bytes) -> Iterator[Finding]:
        candidates: Iterable[bytes] = self._secret_of
        if self._words:
            words = self._words.intersection(memoryview(data)[: len(data) & ~3].cast("I"))
            candidates = {needle for word in words for needle in self._by_word[word]}
        for needle in candidates:
            at = data.find(needle)
            while at >= 0:
                yield Finding(at, at + len(needle), (self._secret_of[needle],))
                at = data.find(needle, at + 1)


def _needles(secret: bytes) -> Iterator[bytes]:
    if len(secret) < NEEDLE_MIN_BYTES:
        return
    yield from (secret, secret.replace(b" ", b"+"))  # The second is how a form sends it.
    if len(secret) in _IN_PIECES_BYTES and secret.isascii():
        last = len(secret) - _PIECE_BYTES
        pieces = (secret[at : at + _PIECE_BYTES] for at in (*range(0, last, _PIECE_STEP), last))
        yield from (piece for piece in pieces if looks_random(piece.decode()))


class Masker:
    """Masks known secrets, as they are or in a usual encoding."""

    def __init__(self, secrets: Iterable[str]) -> None:
        # Line by line, so that a key of many lines is still found in a diff or a search result.
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        self._values = sorted(as_bytes(line) for line in lines if is_distinctive(line))
        self._needles = Needles(self._values)

    def text(self, text: str) -> str:
        data = as_bytes(text)
        spans = self.spans(data)
        return _with_masks(data, spans) if spans else text

    def output(self, output: "ToolOutput") -> "ToolOutput":
        diff = output.diff and self.text(output.diff)
        notices = tuple(map(self.text, output.notices))
        return dataclasses.replace(output, text=self.text(output.text), diff=diff, notices=notices)

    def spans(self, data: bytes) -> list[Span]:
        """The parts to mask, in order and with no overlap."""
        return merged(findings(data, self._needles.find) if self._values else [])

    def is_secret_prefix(self, ending: bytes) -> bool:
        """Whether `ending` is the start of a longer secret."""
        return is_prefix_of_any(ending, self._values)


def is_prefix_of_any(prefix: bytes, sorted_values: Sequence[bytes]) -> bool:
    """Whether one of the values starts with `prefix` and is longer than it."""
    at = bisect_left(sorted_values, prefix + b"\0")
    return any(value.startswith(prefix) for value in sorted_values[at : at + 1])


def findings(data: bytes, find: Callable[[bytes], Iterable[Finding]]) -> list[Finding]:
    """What `find` finds in any decoding of the data, at its place in the data."""
    found = []
    for decoding in decodings(data):
        for start, end, quotes, is_guessable in find(decoding.data):
            span = decoding.locate(start, end)
            encoded = data[slice(*span)]
            # A test may hold something encoded, which no search for its decoding would find.
            is_quotable = encoded != decoding.data[start:end] and b"\n" not in encoded
            also = (encoded,) if quotes and is_quotable and len(encoded) >= _PIECE_BYTES else ()
            found.append(Finding(*span, (*quotes, *also), is_guessable))
    return found


def merged(found: Iterable[Finding]) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted(finding[:2] for finding in found):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _with_masks(data: bytes, spans: Iterable[Span]) -> str:
    """Mask the spans, keeping line ends so that the lines of a file keep their numbers."""
    parts, at = list[bytes](), 0
    for start, end in spans:
        parts += data[at:start], re.sub(rb"[^\r\n]+", MASK.encode(), data[start:end])
        at = end
    return b"".join([*parts, data[at:]]).decode(errors="replace")


class MaskedStream:
    """Masks text that arrives in pieces, holding back what may be the start of a secret."""

    def __init__(self, masker: Masker, show: Callable[[str], None]) -> None:
        self._masker = masker
        self._show = show
        self._context = self._held = b""

    def write(self, text: str) -> None:
        self._held += as_bytes(text)
        self._release(is_last=False)

    def close(self) -> None:
        self._release(is_last=True)

    def _release(self, *, is_last: bool) -> None:
        if not self._held:
            return
        data, shown = self._context + self._held, len(self._context)
        spans = self._masker.spans(data)
        cut = len(data) if is_last else self._unfinished_from(data, shown)
        cut = max(shown, next((start for start, end in spans if start < cut < end), cut))
        self._context, self._held = data[:cut][-_CONTEXT_BYTES:], data[cut:]
        if cut > shown:
            new = [(max(a - shown, 0), b - shown) for a, b in spans if a < cut and b > shown]
            self._show(_with_masks(data[shown:cut], new))

    def _unfinished_from(self, data: bytes, shown: int) -> int:
        """Where a known secret may have begun, or else a word that could be a key or encode one."""
        earliest = max(shown, len(data) - _CONTEXT_BYTES)
        word = re.split(rb"[^\w+/=-]", data[earliest:])[-1]
        cut = len(data) - len(word) * bool(len(word) >= 8 and re.search(rb"[\d_]", word))
        return next(
            (at for at in range(earliest, cut) if self._masker.is_secret_prefix(data[at:])), cut
        )
