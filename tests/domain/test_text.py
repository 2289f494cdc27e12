import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.domain.text import one_line, printable, spell_out_hidden


@pytest.mark.parametrize("code", [0xAD, 0xE0041, 0x202E, 0xA0, 0x3164, 0xFE0F, 0x1B, 0x0D])
def test_what_cannot_be_seen_is_spelled_out(code):
    assert spell_out_hidden(f"rm{chr(code)}x", keep_lines=True) == f"rm⟨U+{code:04X}⟩x"


def test_what_can_be_seen_stays():
    text = "echo größe 木桶 🍷\r\n\tls"

    assert spell_out_hidden(text, keep_lines=True) == text
    assert spell_out_hidden("a\nb") == "a⟨U+000A⟩b"


@given(st.text(st.characters(exclude_categories=())))
def test_no_filter_lets_a_control_code_through(text):
    for shown in (one_line(text), spell_out_hidden(text), "".join(printable(text).split())):
        assert not {"Cc", "Cs"} & {unicodedata.category(each) for each in shown}
