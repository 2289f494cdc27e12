import html
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.agent.attachments.captions import speech
from ullage.agent.attachments.files import read_attachment
from ullage.agent.attachments.texts import attach_end, attach_start

ZOOM = """WEBVTT

1
00:00:01.200 --> 00:00:03.000
Ana Ruiz: Shall we start?

2
00:00:03.000 --> 00:00:04.000
Bo: Yes.

3
00:00:04.000 --> 00:00:05.000
Bo: Yes.
"""
TEAMS = """WEBVTT

NOTE duration:"00:01:00"

STYLE
::cue(v[voice="Bo"]) { color: red }

9c1f-77aa/12-0
00:01.000 --> 00:03.000 align:start
<v Ruiz, Ana>R&amp;D wants a &lt;b&gt; tag
in <i>every</i>&nbsp;row.</v>

NOTE Confidence: 0.91
Checked by nobody.

9c1f-77aa/12-1
00:03.000 --> 00:04.000
<v.loud Ruiz, Ana>42</v>

9c1f-77aa/13-0
0:0:4.0 --> 0:0:5.50
<v 李明>好的。</v>
"""
MEET = """1
00:00:00,000 --> 00:00:04,000
(Ana Ruiz)
{\\an8}<font color="#fff">Use List<String> if a < b &copy</font>
2
00:00:04,000 --> 00:00:08,000
NOTE the count is

3
00:00:08,000 --> 00:00:09,000
17"""
YOUTUBE = """WEBVTT
Kind: captions
Language: en

00:00:00.000 --> 00:00:02.000 align:start position:0%
\x20
so<00:00:00.500><c> today</c><00:00:01.000><c> we</c>

00:00:02.000 --> 00:00:02.010 align:start position:0%
so today we
\x20

00:00:02.010 --> 00:00:04.000 align:start position:0%
so today we
ship<00:00:03.000><c> it</c>

00:00:04.000 --> 00:00:04.010 align:start position:0%
ship it
\x20

00:00:04.010 --> 00:00:06.000 align:start position:0%
ship it
ship<00:00:05.000><c> it</c>
"""
ROLLED = """1
00:00:00,000 --> 00:00:02,000
so today we

2
00:00:02,000 --> 00:00:04,000
so today we
ship it

3
00:00:09,000 --> 00:00:10,000
ship it
"""
SAVED = {
    "youtube.srt": (ROLLED, "so today we\nship it\nship it"),
    "zoom.vtt": (ZOOM, "Ana Ruiz: Shall we start?\nBo: Yes.\nBo: Yes."),
    "teams.VTT": (TEAMS, "Ruiz, Ana: R&D wants a <b> tag\nin every row.\n42\n李明: 好的。"),
    "meet.Srt": (MEET, "(Ana Ruiz)\nUse List<String> if a < b &copy\nNOTE the count is\n17"),
    "youtube.vtt": (YOUTUBE, "so today we\nship it\nship it"),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_a_transcript_becomes_its_speech_however_it_was_saved(tmp_path, name, encoding, line_end):
    captions, spoken = SAVED[name]
    (tmp_path / name).write_text(captions, encoding, newline=line_end)

    assert read_attachment(tmp_path / name).text == spoken


WORDS = st.text(st.characters(categories=["L", "N"], include_characters="<>&'-"), min_size=1)


@given(st.lists(st.lists(WORDS, min_size=1, max_size=4).map(" ".join), max_size=8), st.booleans())
def test_every_spoken_line_comes_out_once_and_in_order(lines, is_numbered):
    cues = (
        f"{at}\n" * is_numbered + f"00:{at:02}.000 --> 00:{at + 1:02}.000\n{html.escape(line)}"
        for at, line in enumerate(lines)
    )

    assert speech("\n\n".join(["WEBVTT", *cues])) == "\n".join(lines)


@given(st.text(min_size=1, max_size=30), st.integers(0, 3000), st.integers(47_000, 100_000))
def test_a_cut_keeps_one_end_and_uses_the_budget_without_passing_it(word, line_chars, chars):
    line = (word * line_chars)[:line_chars] + "\n"
    text = (line * (chars // len(line) + 1))[:chars]
    newest, first = attach_end("a", text), attach_start("a", text)

    assert text.endswith(newest.sent_text)
    assert text.startswith(first.sent_text)
    for cut in (newest, first):
        assert cut.text == text
        assert cut.is_cut == (chars > 48_000)
        assert 11_700 <= math.ceil(len(cut.sent_text) / 4) <= 12_000


def test_the_budget_is_exact_and_a_cut_falls_between_lines():
    full = "123456789\n" * 4799 + "1234567890"

    assert not attach_end("a", full).is_cut
    assert attach_end("a", "x\n" + full).sent_text == full
    assert attach_end("a", full + "!").sent_text == full[10:] + "!"
