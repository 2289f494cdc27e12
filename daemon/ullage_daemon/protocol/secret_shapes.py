"""Finds the secrets that can be recognised by their shape, such as a GitHub token."""

import functools
import re
from collections.abc import Iterator

from ullage_daemon.protocol import secret_values
from ullage_daemon.protocol.decodings import Span
from ullage_daemon.protocol.secret_values import Strength
from ullage_daemon.protocol.secrets import Finding, Masker, findings, merged

# Each starts with plain text, which makes a search for it many times faster.
_TOKEN_SHAPES = (
    rb"gh[pousr]_[A-Za-z0-9]{30,}",
    rb"github_pat_\w{40,}",
    rb"gl(?:pat|ptt|rt|dt)-[\w-]{20,}",
    rb"A[KS]IA[A-Z0-9]{16}\b",
    rb"AIza[\w-]{35}",
    rb"ya29\.[\w-]{30,}",
    rb"GOCSPX-[\w-]{20,}",
    rb"xox[abeprs]-\d[\w-]{15,}",
    rb"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})",
    rb"sk-(?=[\w-]{0,60}[A-Za-z0-9]{20})[\w-]{30,}",
    rb"sk_(?:live|test)_[A-Za-z0-9]{20,}",
    rb"rk_(?:live|test)_[A-Za-z0-9]{20,}",
    rb"whsec_[A-Za-z0-9+/]{24,}",
    rb"xai-[A-Za-z0-9]{40,}",
    rb"gsk_[A-Za-z0-9]{40,}",
    rb"hf_[A-Za-z0-9]{30,}",
    rb"npm_[A-Za-z0-9]{36}",
    rb"pypi-AgE[\w-]{40,}",
    rb"SG\.[\w-]{20,}\.[\w-]{40,}",
    rb"shp(?:at|ss|ca)_[0-9a-f]{32}",
    rb"dop_v1_[0-9a-f]{64}",
    rb"dckr_pat_[\w-]{20,}",
    rb"hvs\.[\w-]{24,}",
    rb"AGE-SECRET-KEY-1[0-9A-Z]{50,}",
    rb"eyJ(?<![\w-]eyJ)[\w-]{8,4096}\.eyJ[\w-]{8,8192}\.[\w-]{20,}",
)
_HEADER = (
    rb"""(?:uthorization|UTHORIZATION)["']?[:=] ?["']?(?i:bearer|basic|token) ([\w.+/=-]{16,})"""
)
# These are the private parts of a key as `openssl rsa -text` prints it.
_KEY_PARTS = (
    rb"(?:privateExponent|prime[12]|exponent[12]|coefficient|priv):"
    rb"((?:\n    [0-9a-f]{2}[0-9a-f:]*(?=\n))+)"
)
_PRIVATE_KEY = rb"PRIVATE KEY(?: BLOCK)?-----([^-]{0,16384}(?:-(?!----)[^-]{0,8192}){0,9})"
# The lines of a key may have a prefix from grep or diff, or be joined by an escaped line end.
_KEY_LINE = rb"(?m)(?:^|(?<=\\n)|(?<=[ \t:\"']))[A-Za-z0-9+/]{16,}=*(?=\\[nr]|[\"',]*\r?$)"
_ADDRESS = rb"://([^/\s:@\"'<>]{0,200})(?::([^/\s\"'<>]{1,500}))?@(?=[\w\[$/])"
_QUERY = rb"[?&](?:\w{0,20}(?:token|secret|password|api_?key)|key|sig)=([\w.%+/=-]{16,})"
_EXAMPLE_PASSWORDS = {b"pass", b"passwd", b"password", b"pw", b"pwd", b"secret", b"token", b"bar"}


class ShapeMasker(Masker):
    """Masks known secrets and recognisable ones, in text that belongs to no project."""

    def spans(self, data: bytes) -> list[Span]:
        known = (Finding(*span, ()) for span in super().spans(data))
        shaped = (each for each in findings(data, unknown_secrets) if not each.is_guessable)
        return merged([*known, *shaped])


def unknown_secrets(data: bytes) -> Iterator[Finding]:
    """Find the secrets that can be recognised by their shape, wherever they came from."""
    for pattern in _shapes():
        for found in pattern.finditer(data):
            token = found[found.lastindex or 0]
            starts_word = not data[max(0, found.start() - 1) : found.start()].isalnum()
            is_escaped = data[max(0, found.start() - 2) : found.start()].startswith(b"\\")
            if (starts_word or is_escaped or found.lastindex) and _could_be_real(token):
                yield Finding(*found.span(found.lastindex or 0), (token,))
    yield from _in_addresses(data)
    if b":\n    " in data and re.search(rb":[0-9a-f]{2}:\n", data):
        yield from (Finding(*part.span(1), ()) for part in re.finditer(_KEY_PARTS, data))
    if b"PRIVATE KEY" in data:
        for key in re.finditer(_PRIVATE_KEY, data):
            if b"END" not in data[max(0, key.start() - 15) : key.start()]:
                lines = re.compile(_KEY_LINE).finditer(data, *key.span(1))
                yield from (Finding(*line.span(), (line[0],)) for line in lines)


@functools.cache
def _shapes() -> list[re.Pattern[bytes]]:
    return [re.compile(shape) for shape in (*_TOKEN_SHAPES, _HEADER)]


def _could_be_real(token: bytes) -> bool:
    """Rule out placeholders such as `ghp_xxxx…`, `AKIA…EXAMPLE` and `YOUR_ACCESS_TOKEN`."""
    is_name = re.fullmatch(rb"[A-Z]+(_[A-Z]+)+|[a-z]{2,12}([_.-][a-z]{1,12})+", token)
    return not (is_name or re.search(rb"(?i)x{6}|example|your[_-]", token))


def _in_addresses(data: bytes) -> Iterator[Finding]:
    for found in re.finditer(_ADDRESS, data):
        user, password = (part.decode(errors="replace") for part in found.groups(b""))
        if secret_values.is_token(user) and _could_be_real(found[1]):
            yield Finding(*found.span(1), (found[1],))
        elif password and not _is_example(found[2]):
            is_guessable = secret_values.strength_of(password) is not Strength.STRONG
            yield Finding(*found.span(2), (found[0] if is_guessable else found[2],), is_guessable)
    for found in re.finditer(_QUERY, data) if b"?" in data else ():
        if secret_values.is_token(re.sub(r"\W", "_", found[1].decode())) and _could_be_real(
            found[1]
        ):
            yield Finding(*found.span(1), (found[1],))


def _is_example(password: bytes) -> bool:
    """Whether a URL's password is a placeholder, or code that builds or matches a URL."""
    is_code = re.match(rb"[$#%{(\[\\]\W|\$[A-Za-z_]+\Z|[{(\[]", password) or b"~masked~" in password
    text = password.decode(errors="replace")
    return (
        bool(is_code) or password.lower() in _EXAMPLE_PASSWORDS or secret_values.is_stand_in(text)
    )
