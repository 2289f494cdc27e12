"""Decides whether a named value is a secret, and how safely it can be told from ordinary text."""

import base64
import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote

from ullage_daemon.protocol.secrets import NEEDLE_MIN_BYTES, is_secret_name, looks_random


class Strength(Enum):
    WORD = auto()
    """A word such as `postgres`, which is masked only where it stands as a secret."""
    GUESSABLE = auto()
    """A value such as `Summer2024`, which is masked everywhere unless a source file holds it."""
    STRONG = auto()
    """It is masked everywhere, unless a tracked file held it before it was known as a secret."""
    KEY_LINE = auto()
    """As `STRONG`, but only whole: a private key has parts in common with its certificate."""


class Secret(NamedTuple):
    name: str
    """What stands before the value where it is set."""
    value: str
    strength: Strength


# Whatever a name that ends like this is set to, it is the secret itself.
_PASSWORD_NAME = re.compile(
    r"(PASSW(OR)?DS?|PASSPHRASE|SECRETS?|TOKEN|(^|_)(PASS|PW)|_PWD"
    r"|(API|SECRET|PRIVATE|ACCESS|SIGNING|ENCRYPTION|MASTER)_?KEYS?)_?\d*$"
)
_LIKELY_NAME = re.compile(
    r"SECRET|PASS|TOKEN|CREDENTIAL|(KEYS?|AUTH|AUTHORIZATION|PAT|SALT|PEPPER)$"
)
_PUBLIC_NAME = re.compile(
    r"(^|_)(PUBLIC|PUBLISHABLE)(_|$)|(^|_)(CACHE|SORT|PARTITION|PRIMARY|STORAGE|PROJECT)_KEY$|^KEYS?$"
)
# These hold identifiers, which can look random, or describe the entry that they are in.
_IDENTIFIER_NAME = re.compile(
    r"(^|_)(IDS?|UUID|SHA\d*|COMMIT|DIGEST|VERSION|ARN|NAME|NAMESPACE|KIND|TYPE|HOST|PORT|REGION"
    r"|USER|USERNAME|LOGIN|EMAIL|DATABASE|DB|BUCKET|MODEL|IMAGE|TAG|PATH|DIR|FILE|DESCRIPTION)$"
)
_NO_VALUE = re.compile(
    r"(?i)true|false|yes|no|on|off|null|none|nil|undefined|[01]|[\W_]*|x{3,}"
    r"|\$\{.*\}|\$\(.*|\$(?-i:[A-Z_][A-Z0-9_]*)|`.*|\{.*\}|<.*>|%\w*%|%(\(\w+\))?s"
    r"|[{\[]\W.*|![a-z]+ .*"
)
_PLACEHOLDER = re.compile(
    r"(?i)(^|[\W_])(your|example|placeholder|replace|change|todo|insert)(me|[\W_]|$)|xxxx|\.\.\."
)
_PATH = re.compile(
    r"(~|\.{1,2}|[A-Z]:)?[/\\][\w./\\ -]*|[\w./-]+\.(json|pem|key|txt|ya?ml|p12|crt)"
)
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*|\\[A-Z]\w*)+")
_NUMBER = re.compile(r"[-+]?[\d.,_]+ ?[a-zA-Z]{0,7}")
_WORDS = re.compile(r"[^\W\d_]+\d{0,5}([-_. ]([^\W\d_]+\d{0,5}|\d{1,5}))*")
_USER_AND_PASSWORD = re.compile(r"://([^/\s:@]{0,200})(?::(?!\d+/)([^\s\"']{1,200}))?@(?=[\w\[$/])")
_PARAMETER = re.compile(r"[?&; ]([A-Za-z_][\w.-]{0,40})=([^\s&;]+)")
_TOKEN = re.compile(r"[A-Za-z0-9+/_=-]{16,}")
_RESOURCE_ID = re.compile(r"[a-z]{1,10}-[0-9a-f]{17}|[\d_-]+")


def secrets_in(name: str, value: str) -> Iterator[Secret]:
    """The secrets of one variable or setting: its whole value, or parts of an address in it."""
    words, value = _words_of(name), value.strip()
    if "://" in value:
        yield from address_secrets(value)
    for parameter in _PARAMETER.finditer(value) if "=" in value else ():
        if _PASSWORD_NAME.search(inner := _words_of(parameter[1])) or inner in ("PWD", "SIG"):
            yield from password(parameter[1], parameter[2])
    if names_a_secret(name):
        for line in map(str.strip, value.splitlines()):
            yield from () if line.startswith("-----") else _under_secret_name(name, words, line)


def _under_secret_name(name: str, words: str, value: str) -> Iterator[Secret]:
    if "://" in value:
        # The key of a webhook is a part of its path.
        path = value.partition("://")[2].partition("/")[2]
        parts = (part for part in re.split(r"[/?&=]", path) if len(part) >= 8)
        yield from (Secret(name, part, Strength.STRONG) for part in parts if looks_random(part))
    elif _PATH.fullmatch(value) and ("." in value or not looks_random(value)):
        return
    elif _PASSWORD_NAME.search(words):
        is_count = "TOKEN" in words and value.isdigit() and len(value) < NEEDLE_MIN_BYTES
        yield from () if is_count else password(name, value.removeprefix("Bearer "))
    elif not (_PUBLIC_NAME.search(words) or _is_setting(value)):
        yield from _under_doubtful_name(name, words, value)


def _under_doubtful_name(name: str, words: str, value: str) -> Iterator[Secret]:
    """Find the secrets under a name such as `REDIS_KEY`, which may as well hold a setting."""
    value = re.sub(r"(?i)^(bearer|basic|token) ", "", value)
    if looks_random(value) or is_token(value):
        yield from password(name, value)
    elif _LIKELY_NAME.search(words):
        for secret in password(name, value):
            is_word = secret.strength is Strength.WORD
            yield secret if is_word else secret._replace(strength=Strength.GUESSABLE)


def password(name: str, value: str) -> Iterator[Secret]:
    """A value that is known to be meant as a secret, and what it encodes if it is base64."""
    if _NO_VALUE.fullmatch(value):
        return
    yield Secret(name, value, strength_of(value))
    with suppress(ValueError):
        decoded = base64.b64decode(value, validate=True).decode("ascii").removesuffix("\n")
        if len(decoded) >= 5 and decoded.isprintable():
            # npm and Docker keep `user:password`.
            plain = decoded.partition(":")[2] or decoded
            yield Secret(name, plain, strength_of(plain))


def address_secrets(text: str) -> Iterator[Secret]:
    for found in _USER_AND_PASSWORD.finditer(text):
        user, secret = found.groups()
        if is_token(user):
            yield Secret("", user, Strength.STRONG)
        if secret and secret != "x-oauth-basic":
            for spelling in {secret, unquote(secret)}:
                yield from password(f"://{user}", spelling)


def unnamed_tokens(name: str, text: str) -> Iterator[Secret]:
    """Find what looks like a key in a file of secrets, unless its name says otherwise."""
    words = _words_of(name)
    if _IDENTIFIER_NAME.search(words) or "PUBLI" in words or "://" in text:
        return
    for token in _TOKEN.findall(text):
        if _RESOURCE_ID.fullmatch(token):
            continue
        if looks_random(token):
            yield Secret(name, token, Strength.STRONG)
        elif token == text and is_token(token):
            yield Secret(name, token, Strength.GUESSABLE)


@functools.lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    words = _words_of(name)
    return is_secret_name(words) or bool(_PASSWORD_NAME.search(words))


def is_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words_of(name)))


def is_token(text: str) -> bool:
    """Whether it is one long word that no person would have chosen as a name."""
    is_word = len(text) >= 16 and re.fullmatch(r"[\w-]+", text)
    return bool(is_word) and (looks_random(text) or sum(map(str.isdigit, text)) >= 3)


def is_stand_in(value: str) -> bool:
    """Whether it only shows where a secret would go, as `${PASSWORD}` and `your-key` do."""
    return bool(_NO_VALUE.fullmatch(value) or _PLACEHOLDER.search(value))


@functools.lru_cache(maxsize=4096)
def _words_of(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", name).upper()


def _is_setting(value: str) -> bool:
    is_plain = _NUMBER.fullmatch(value) or _DOTTED_NAME.fullmatch(value)
    return bool(is_plain) and not looks_random(value)


def strength_of(value: str) -> Strength:
    if len(value) < NEEDLE_MIN_BYTES or value.isdigit():
        return Strength.WORD
    if looks_random(value):
        return Strength.STRONG
    if _PLACEHOLDER.search(value):
        return Strength.WORD
    if not _WORDS.fullmatch(value) or is_token(value):
        return Strength.STRONG
    is_one_word = value.isalpha() and (value.islower() or value.istitle() or value.isupper())
    is_unusual = any(map(str.isdigit, value)) or len(value) >= (16 if is_one_word else 12)
    return Strength.GUESSABLE if is_unusual else Strength.WORD
