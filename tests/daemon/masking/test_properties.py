"""Random secrets, in random places and encodings."""

import base64
import json
import string
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.masking import parsing
from ullage_daemon.masking.detection import Detector
from ullage_daemon.protocol.decodings import decodings
from ullage_daemon.protocol.secrets import MASK, Masker, Needles, findings, merged

LETTERS = string.ascii_letters + string.digits
secrets = st.text(LETTERS + "!\"#%&'+/=\\é😀", min_size=8, max_size=40).map("k9{}".format)
around = st.text(LETTERS + " =\n", max_size=80)


def wrapped(text, width, line_end):
    return line_end.join(text[at : at + width] for at in range(0, len(text), width))


ENCODERS = [
    lambda text: text,
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    lambda text: wrapped(base64.b64encode(text.encode()).decode(), 16, "\r\n  "),
    lambda text: wrapped(base64.b32encode(text.encode()).decode(), 76, "\n"),
    lambda text: wrapped(text.encode().hex(), 60, "\n"),
    lambda text: text.encode().hex(":").upper(),
    json.dumps,
    lambda text: json.dumps(text).replace("/", "\\/"),
    quote,
    quote_plus,
]


@given(secrets, around, around, st.sampled_from(ENCODERS))
def test_a_secret_is_masked_wherever_it_falls_in_what_is_encoded(secret, before, after, encode):
    text = Masker([secret]).text(f"out: {encode(before + secret + after)} end")
    assert MASK in text
    assert text.startswith("out: ")
    assert text.endswith(" end")
    assert not any(secret.encode() in each.data for each in decodings(text.encode()))


@given(st.lists(st.binary(min_size=7, max_size=12), min_size=20, max_size=30), st.data())
def test_the_index_finds_what_a_plain_search_does(needles, data):
    text = b"".join(data.draw(st.lists(st.sampled_from(needles) | st.binary(max_size=5))))
    found = {(each.start, each.quotes[0]) for each in Needles([], needles).find(text)}
    assert found == {(at, n) for n in needles for at in range(len(text)) if text.startswith(n, at)}


PIECES = [
    *("\\", "\\u", "d83d", "\\x", "%", "41", "&#", "999999;", "\n", "0000000", " ", "   a", ":"),
    *("AAAAAAAA", "=", "-", "é", '"', "'", "PASSWORD", "://", "@", "|", "[", "#", "-----BEGIN "),
    *("PRIVATE KEY-----", " 377", "  \\n", "ff "),
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.data())
def test_any_text_can_be_parsed_and_decoded_and_every_part_located(text, data):
    raw = text.encode()
    for name in (".env", "secrets.yaml", ".pgpass", ".netrc"):
        detector = Detector(set(parsing.secrets_of(name, text)), [])
        assert all(
            0 <= start < end <= len(raw) for start, end in merged(findings(raw, detector.find))
        )
    for decoding in decodings(raw):
        if decoding.data:
            at = data.draw(st.integers(0, len(decoding.data) - 1))
            start, end = decoding.locate(at, at + 1)
            assert 0 <= start <= end <= len(raw)


LAYOUTS = [
    *("DB_PASSWORD={}", "export DB_PASS='{}'", '# API_TOKEN="{}"', "clientSecret: {}  # old"),
    *('{{"a":1,"password":"{}"}}', 'admin_password  = "{}"', "URL=amqp://me:{}@host/"),
]


@given(st.text(LETTERS, min_size=1, max_size=30), st.sampled_from(LAYOUTS))
def test_any_password_is_masked_in_the_line_that_sets_it(ending, layout):
    value = f"q{ending}"
    line = layout.format(value)
    detector = Detector(set(parsing.secrets_of(".env", f"A=1\n{line}\n")), [])
    start = layout.format("\0").index("\0")
    assert merged(findings(line.encode(), detector.find)) == [(start, start + len(value))]
