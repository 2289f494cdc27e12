"""Takes the secrets out of a file of secrets.

One lenient reader serves dotenv, shell, INI, TOML, YAML, JSON and HCL. A strict parser for each
would skip what is commented out, and give up on a file with one mistake in it.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import takewhile

from ullage_daemon.protocol import secret_values
from ullage_daemon.protocol.secret_values import Secret, Strength
from ullage_daemon.protocol.secrets import NEEDLE_MIN_BYTES, looks_random
from ullage_daemon.protocol.sensitive import KEY_FILE_ENDINGS

_NAME = re.compile(r"""(?<![\w.-])([^\W\d][\w.-]{0,100})["']?[ \t]*(?:=|:(?!//))[ \t]*""")
_VALUE = re.compile(
    r'"(?P<escaped>(?:\\.|[^"\\]){0,8192})"'
    r"|'(?P<literal>[^']{0,8192})'|`(?P<template>[^`]{0,8192})`|(?P<bare>[^\n]{0,8192})"
)
_OPENS_BLOCK = re.compile(r"|[|>][-+]?|\[|<<-?\w+")
_INNER_VALUE_MAX_CHARS = 256
_BLOCK_MAX_CHARS = 16_384
_NEXT_LINE = re.compile(r"\n(.*)")
_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----([^-]*(?:-(?!----)[^-]*)*)")
_PEM_LINE = re.compile(r"(?<![\w+/=-])(?![A-Za-z]{1,15}\b(?![+/=]))[\w+/=-]{8,}(?![\w:+/=-])")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[\\\"'/$nrt`])")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ALL_SECRET = re.compile(r"\.?(secret|credential)s?\b|.*\.secrets?$")
_REMARK = re.compile(r"(?i)\b(password|secret|token|key)\b")
_PASSWORD_IN_PROSE = re.compile(r"(?<!\S)(?=\S*\d)(?=\S*[A-Za-z])[^\s/]{7,100}(?!\S)")
_PIECE_BYTES = 16
_KEY_FILE_MAX_BYTES = 16_384


def as_text(data: bytes) -> str | None:
    """Decode a file, or return None if it is binary. PowerShell writes UTF-16."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return None if "\0" in text else text.replace("\r\n", "\n")


def secrets_of(file_name: str, text: str) -> Iterator[Secret]:
    name = file_name.lower()
    for kind, body in _PEM.findall(text):
        if "PRIVATE" in kind:
            lines = _PEM_LINE.findall(body.replace("\\n", "\n"))
            yield from (Secret("", line, Strength.KEY_LINE) for line in lines)
    text = _PEM.sub("", text)
    yield from secret_values.address_secrets(text)
    yield from _of_special_format(name, text)
    # Terraform's state is mostly identifiers, which the model needs in order to work with it.
    is_state, is_all_secret = ".tfstate" in name, bool(_ALL_SECRET.match(name))
    for key, value in assignments(text):
        found = list(secret_values.secrets_in(key, value))
        if not (found or is_state):
            found = list(secret_values.unnamed_tokens(key, value))
        yield from found or (_in_file_named_for_secrets(key, value) if is_all_secret else ())
    for line in () if is_state else text.splitlines():
        if not _NAME.search(line.rstrip("=")):
            yield from _in_line_without_name(file_name, line)


def secrets_of_git_settings(text: str) -> Iterator[Secret]:
    yield from secret_values.address_secrets(text)
    for key, value in assignments(text):
        # Elsewhere in this file, a key is the public name of one.
        if not key.lower().endswith("key"):
            yield from secret_values.secrets_in(key, value)


def pieces_of_key_store(file_name: str, data: bytes) -> list[bytes]:
    """Cut a binary key store into pieces to mask, without regular parts that other files share."""
    if not file_name.lower().endswith(KEY_FILE_ENDINGS) or len(data) > _KEY_FILE_MAX_BYTES:
        return []
    pieces = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
    return [each for each in pieces if len(set(each)) > NEEDLE_MIN_BYTES and not each.isascii()]


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each name with each way in which its value may be read. A value may hold further names."""
    previous_end = -1
    for name in _NAME.finditer(text):
        is_first_in_line = previous_end < 0 or text.find("\n", previous_end, name.start()) >= 0
        previous_end = name.end()
        is_quoted = text.startswith(('"', "'", "`"), name.end())
        if not (is_first_in_line or is_quoted or secret_values.names_a_secret(name[1])):
            continue
        # Without this bound, each name in one long line would have the rest of the line read again.
        limit = len(text) if is_first_in_line or is_quoted else name.end() + _INNER_VALUE_MAX_CHARS
        found = _VALUE.match(text, name.end(), limit)
        assert found
        assert found.lastgroup
        value = found[found.lastgroup]
        if found.lastgroup == "bare":
            readings = _bare_readings(value, text, name.start(), found.end())
        elif found.lastgroup == "escaped":
            readings = [value, _ESCAPE.sub(_unescaped, value)]
        else:
            readings = [value]
        yield from ((name[1], reading) for reading in dict.fromkeys(readings) if reading)


def _bare_readings(rest: str, text: str, start: int, end: int) -> list[str]:
    value = re.split(r"(?:^|\s)#", rest, maxsplit=1)[0].strip()
    if _OPENS_BLOCK.fullmatch(value):
        return _block(text, start, end)
    if value.startswith(("[", "{")):
        return re.findall(r'"([^"]+)"(?!\s*:)', value.partition("]")[0]) * value.startswith("[")
    # A shell ends the value at a space, and other readers take the rest of the line.
    return [value] if value.startswith("<") else [value, value.split()[0].rstrip(",;")]


def _block(text: str, start: int, end: int) -> list[str]:
    """The values on the indented lines that follow: a YAML block, a list or a here-document."""
    indent = start - text.rfind("\n", 0, start) - 1
    lines = (line[1] for line in _NEXT_LINE.finditer(text, end, end + _BLOCK_MAX_CHARS))
    inside = takewhile(lambda line: line.startswith("- ") or line[: indent + 1].isspace(), lines)
    items = (line.strip().removeprefix("- ").strip("\"',") for line in inside)
    return list(takewhile(lambda item: not re.match(r"[\w.\"-]+(: |:$| = )|[{#]", item), items))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _of_special_format(name: str, text: str) -> Iterator[Secret]:
    if "netrc" in name:
        for quoted, bare in re.findall(r'\bpassword\s+(?:"([^"\n]*)"|(\S+))', text):
            yield from secret_values.password("password", quoted or bare)
    elif name.startswith((".pgpass", ".htpasswd")):
        fields = 4 if name.startswith(".pgpass") else 1
        for before, secret in re.findall(rf"(?m)^#?\s*((?:[^:\n]*:){{{fields}}})(.+)", text):
            yield from secret_values.password(before[:-1], secret)
            yield from secret_values.password(before[:-1], re.sub(r"\\(.)", r"\1", secret))


def _in_line_without_name(file_name: str, line: str) -> Iterator[Secret]:
    yield from secret_values.unnamed_tokens("", line)
    name = file_name.lower()
    is_key_file = name.startswith(("id_", ".vault")) or name.endswith(KEY_FILE_ENDINGS)
    if re.fullmatch(r"[^\s#;\[\]{}]\S*", line) and (is_key_file or _ALL_SECRET.match(name)):
        yield from secret_values.password(file_name, line)
    elif remark := _REMARK.search(line):
        for word in _PASSWORD_IN_PROSE.findall(line, remark.end()):
            yield from secret_values.password("", word.rstrip(".,;"))


def _in_file_named_for_secrets(key: str, value: str) -> Iterator[Secret]:
    """Treat any value as a secret, except a description, a number or an address."""
    is_description = secret_values.is_identifier_name(key) and not looks_random(value)
    if not (is_description or "://" in value or value.replace(".", "").isdigit()):
        for secret in secret_values.password(key, value):
            yield secret._replace(strength=Strength.WORD) if " " in value else secret
