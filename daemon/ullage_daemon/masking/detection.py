"""Finds what may be secret in a text: known values, weak ones in their place, and known shapes."""

import base64
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ullage_daemon.protocol.secret_shapes import unknown_secrets
from ullage_daemon.protocol.secret_values import Secret, Strength
from ullage_daemon.protocol.secrets import Finding, Needles, as_bytes, is_prefix_of_any

# The value comes first, and then a look back, so that the search is as fast as a plain one.
_WEAK_VALUE = rb"""%(value)s(?<=[=:,> \t"'`]%(value)s)(?![\w-]|\.\w)"""
_BEFORE_BYTES = 200
_PASSWORD_WORDS = (b"pass", b"passwd", b"password", b"passphrase", b"pwd", b"secret", b"token")
_NAME_BYTES = bytes(byte for byte in range(128) if chr(byte).isalnum() or chr(byte) in "_.-")
_LINE_PREFIX = rb"^(?:\S*[./]\S*?[:-](?:\d+[:-])?|\s*\d+[:\t-]|[+-])?\s*"


class Detector:
    """Finds a fixed set of secrets in text, and anything with the shape of a secret."""

    def __init__(self, secrets: Collection[Secret], key_pieces: Iterable[bytes]) -> None:
        self._names: dict[bytes, set[bytes]] = {}
        """For each weak value, the names that it stands behind."""
        strong, guessable, whole = set[bytes](), set[bytes](), set(key_pieces)
        for name, text, strength in secrets:
            value = as_bytes(text)
            if strength in (Strength.STRONG, Strength.KEY_LINE):
                (strong if strength is Strength.STRONG else whole).add(value)
                continue
            self._names.setdefault(value, set()).add(as_bytes(name))
            if strength is Strength.GUESSABLE:
                guessable.add(value)
            elif len(value) >= 5:  # Encoded by itself, a word is no longer an ordinary one.
                guessable |= {base64.b64encode(value), base64.b64encode(value + b"\n")}
        self._guessable = guessable - strong
        self._needles = Needles(strong, only_whole=whole | guessable)
        self._values = sorted({*strong, *self._names})

    def find(self, data: bytes) -> Iterator[Finding]:
        for finding in self._needles.find(data):
            yield finding._replace(is_guessable=finding.quotes[0] in self._guessable)
        if self._names:
            yield from self._weak_values(data)
        yield from unknown_secrets(data)

    def is_secret_prefix(self, ending: bytes) -> bool:
        return is_prefix_of_any(ending, self._values)

    def _weak_values(self, data: bytes) -> Iterator[Finding]:
        """Find the weak values that follow their own name, or some other name for a password."""
        for value, names in self._names.items():
            for found in _weak_value_pattern(value).finditer(data) if value in data else ():
                start, end = found.span()
                place = _ValueContext.of(
                    data[max(0, start - _BEFORE_BYTES) : start], data[end : end + 1]
                )
                if place.sign and (name := _name_at(place, value, names)):
                    quote = data[start - place.gap_bytes - len(name) : end]
                    yield Finding(start, end, (quote,), is_guessable=True)


@functools.lru_cache(maxsize=4096)
def _weak_value_pattern(value: bytes) -> re.Pattern[bytes]:
    return re.compile(_WEAK_VALUE % {b"value": re.escape(value)})


class _ValueContext(NamedTuple):
    """What surrounds a value."""

    before: bytes
    """The text up to the end of the name, if there is a name."""
    sign: bytes
    """What joins the name to the value, such as `=`, `:` or a space."""
    is_quoted: bool
    gap_bytes: int
    after: bytes

    @classmethod
    def of(cls, text: bytes, after: bytes) -> "_ValueContext":
        is_quoted = text.endswith((b'"', b"'", b"`"))
        unquoted = text[:-1].removesuffix(b"b") if is_quoted else text
        before = unquoted.rstrip(b" \t")
        if before.endswith((b"=", b":", b",", b">")):
            rest = before[:-2] if before.endswith(b"=>") else before[:-1]
            sign, before = before[-1:], rest.rstrip(b" \t\"'`]")
        else:
            sign = b" " * (before != unquoted)
        return cls(before, sign, is_quoted, len(text) - len(before), after)


def _name_at(place: _ValueContext, value: bytes, names: set[bytes]) -> bytes:
    """The name for which a weak value stands as the secret. Empty if it is just a word here."""
    before, sign, is_quoted, _, after = place
    name = before[len(before.rstrip(_NAME_BYTES)) :]
    if sign == b" ":  # As in `--password admin`, or in a .netrc.
        is_netrc = b"password" in names and name == b"password" and after in b" \r\n"
        is_option = name.startswith(b"--") and name.lower().endswith(_PASSWORD_WORDS)
        return name if is_netrc or is_option else b""
    if sign == b"," and not is_quoted:
        return b""
    for own in filter(None, names):
        if before.endswith(own) and len(name) <= len(own):
            return own
        # A file that holds nothing but the secret has only its own name before it, from grep.
        if sign == b":" and name.isdigit() and before.endswith(own + b":" + name):
            return own + b":" + name
    if sign == b":" and after == b"@" and (address := re.search(rb"://[^/\s:@]*\Z", before)):
        return address[0]
    is_named = name.lower().endswith(_PASSWORD_WORDS) or name.lower() in map(bytes.lower, names)
    # Without quotation marks, as in `connect(password=secret)`, code would be naming a variable.
    is_literal = is_quoted or (after in b" \r\n;&<\0" and value.lower() not in name.lower())
    return name if is_named and is_literal and len(value) >= 3 else b""


def printed_alone(data: bytes, value: bytes) -> Iterator[Finding]:
    """A weak value at the end of a line, for the output of a command that went looking for it."""
    pattern = re.escape(value) + rb"(?=[\"'>\])]* *\r?$)"
    for found in re.finditer(pattern, data, re.MULTILINE):
        start = max(data.rfind(b"\n", 0, found.start()) + 1, found.start() - _BEFORE_BYTES)
        before = data[start : found.start()]
        if not re.search(rb"[\w/.-]\Z", before):
            words = re.sub(_LINE_PREFIX, b"", before)
            quotes = (words + value,) if re.search(rb"\w", words) else ()
            yield Finding(*found.span(), quotes, is_guessable=True)
