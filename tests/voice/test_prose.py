from hypothesis import given
from hypothesis import strategies as st

from ullage.voice.prose import ProseSplitter
from ullage.voice.vocabulary import MAX_CHARS, vocabulary_of

REPLY = """\
## What I found

The **cause** is in `load_config.py`, e.g. at version 1.5. Run `rm -rf a. b | c` first!

````python
secret = 1. Not this.
```
still = "code"
````

| File | Notes. More |
|---|---|
| a.py | Broken. Badly |

    indented = code. Too
1. See [the guide](https://example.com/a.b) or https://example.com/x
   - Is it **done?** Yes.
<tool_call>{"name": "ls. now"}</tool_call>
好了。完成"""
SPOKEN = [
    "What I found",
    "The cause is in load config.py, e.g. at version 1.5.",
    "Run some code first!",
    "See the guide or a link",
    "Is it done?",
    "Yes.",
    "好了。",
    "完成",
]


@given(st.integers(1, len(REPLY)))
def test_only_prose_is_spoken_however_the_reply_is_split(size):
    splitter = ProseSplitter()
    pieces = [REPLY[at : at + size] for at in range(0, len(REPLY), size)]

    spoken = [sentence for piece in pieces for sentence in splitter.feed(piece)]

    assert [*spoken, *splitter.end_line()] == SPOKEN


def test_a_sentence_is_ready_as_soon_as_the_next_begins():
    assert list(ProseSplitter().feed("It works. N")) == ["It works."]


def test_text_with_no_end_is_spoken_in_parts_and_whole():
    splitter = ProseSplitter()

    parts = [*splitter.feed("word " * 2_000), *splitter.end_line()]

    assert max(map(len, parts)) <= 800
    assert " ".join(parts).split() == ["word"] * 2_000


def test_priming_has_identifiers_and_then_file_names_but_no_keys():
    texts = ["Call parseHeader in net_io.py.", "parseHeader got sk_live_51Hx9Q27ab and plain words"]

    names = vocabulary_of(texts, ["src/", "src/net_io.py", "src/cart.ts", ".env", "src/tax.ts"])

    assert names == "parseHeader, net_io.py, src, cart.ts, tax."


NAMES = st.lists(st.text("aB_./1 é\n", max_size=40))


@given(NAMES, NAMES)
def test_priming_fits_the_model_and_keeps_room_for_files(texts, paths):
    many = " ".join(f"name_{a}{b}" for a in "abcdefghij" for b in "abcdefghij")

    names = vocabulary_of([*texts, many], ["main.rs", *paths])

    assert len(names) <= MAX_CHARS
    assert "main.rs" in names
