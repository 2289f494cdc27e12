"""Recognises a refusal for size, and reads the sizes out of it. All text is in lower case."""

import re

from ullage_daemon.protocol.records import record

# No model's window is outside these, so such a number is something else.
_WINDOWS = range(256, 100_000_001)
_COUNTS = range(1, 10**12)

_N = r"(?<![\w.])(\d{1,3}(?:,\d{3})+|\d{1,12}k?)(?!\w|,\d{3}|\.\d)"
_OUTPUT = (
    r"max[_ -]?(?:new[_ ]?|completion[_ ]?|output[_ ]?)?tokens|num_predict|n_predict|max_gen_len"
)
_OUTPUT_IN_WORDS = (
    r"(?:output|completion|response|generation) (?:tokens?|length|limit)"
    r"|maximum tokens (?:you requested|value)|tokens to (?:generate|sample)"
)
_CONTEXT = (
    r"context[ _-]?(?:length|window|size|limit)|n_ctx|max_(?:model|seq)_len|model length"
    r"|(?:prompt|input|sequence) (?:token )?(?:length|limit)|token limit"
)
_SUBJECT = r"\b(?:prompt|inputs?|messages|conversation|context|request|tokens?)\b"
_EXCESS = (
    r"exceed|too (?:long|large|big|many)|(?:longer|greater|larger|more) than|overflow|surpass"
    r"|\b(?:over|above) the\b|(?:\d|tokens?)\)? ?>|reached|\bfull\b|(?:not|n't) fit"
)
_OVERFLOW = (
    rf"(?:{_CONTEXT}).{{0,100}}(?:{_EXCESS})|(?:{_EXCESS}).{{0,100}}(?:{_CONTEXT})",
    rf"max(?:imum)? (?:allowed )?(?:{_CONTEXT}) (?:is|of)|context length (?:of|is) only",
    rf"context (?:window|length) is (?:only )?{_N}|exceeds? (?:the )?(?:\w+ )?context\b",
    r"\b(?:prompt|inputs?|messages|conversation|context) (?:\S+ ){0,3}too (?:long|large|big)",
    r"(?:prompt|input|context)_too_(?:long|large)|tokens_limit_reached|contextwindowexceeded",
    rf"tokens?\b.{{0,60}}(?:{_EXCESS}).{{0,60}}(?:max|limit|allowed|model)",
    rf"{_SUBJECT}.{{0,60}}(?:{_EXCESS}).{{0,60}}\btokens\b",
    r"(?:context|input|prompt|request has)\b.{0,60}\btokens?\b.{0,60}(?:at most|up to) \d",
    r"context (?:\w+ )?is limited to",
    rf"\b(?:prompt|input|conversation) (?:has|is|of) {_N} tokens.{{0,60}}(?:only|supports|allow)",
    rf"(?:handle|accepts?|supports?) {_N} tokens at most",
    r"\b(?:prompt|input|conversation) is (?:longer|larger|more) than (?:the|this) model",
    r"too many (?:\w+ )?tokens|too large for (?:the )?model|range of input length",
    r"reduce the length of the (?:messages|prompt|input)|prompt exceeds max",
    r"inputs`? (?:tokens \+|must have less than)|max_tokens must be at least 1, got (?:-|0)",
    r"(?:上下文|输入|prompt|tokens?).{0,20}(?:超过|超出|过长|超长|超限)",
    r"(?:超过|超出).{0,20}(?:上下文|最大长度)",
)
_BYTES = (
    r"(?:entity|payload|body|content|request)[ _](?:is |size )?too[ _](?:large|big)|payload size"
    r"|(?:request|body|payload).{0,60}(?:exceed|too large|larger than)"
    r".{0,60}(?:bytes|\d ?[km]i?b\b)"
    r"|request exceeds the maximum (?:allowed )?size"
)
# The most exact patterns come first, because one message often holds several numbers.
_WINDOW = (
    rf"\bn_ctx\W{{1,4}}{_N}",
    rf"> ?{_N} max",
    rf"context limit: [\d +]+> ?{_N}",
    rf"context (?:window|length) limit \({_N}",
    rf"range of input length should be \[\d+, ?{_N}",
    rf"{_N}(?:[ -]tokens?)? (?:max(?:imum)? )?(?:context|token limit)",
    rf"(?:max(?:imum)?|model'?s?|available|allowed) (?:\w+ )?(?:{_CONTEXT})(?: is| of|\W)*{_N}",
    rf"(?:context[ _-]?(?:length|window|size|limit)|max_(?:model|seq)_len|token limit)"
    rf"(?: is| of| only| for this model|[ :=(])*{_N}",
    rf"(?:limit|maximum|allowed|max size|max(?:imum)? (?:\w+ )?(?:length|tokens)"
    r"|at most|up to|limited to)"
    rf"(?: is| of| for this model|[ :=(])+{_N}",
    rf"(?:only supports|supports only|can handle|above the) {_N}",
    rf"(?:must be <=|must have less than|cannot exceed|tokens\)? >) ?{_N}",
)
_PROMPT = (
    rf"n_prompt_tokens: {_N}",
    rf"context limit: {_N} \+",
    rf"{_N} `?(?:inputs?|prompt)`? tokens",
    rf"(?:resulted in|contains(?: at least)?|too long:"
    rf"|token count(?: of)?|input(?: length)?|request|prompt(?: length| has| is)?|length is"
    rf"|n_keep:?) \(?{_N}(?! output)",
)
_TOTAL = (rf"requested:? (?:about |a total of )?{_N}(?! output)",)
_ASKED = (
    rf"{_N} (?:tokens )?(?:in|for) the (?:completion|output)",
    rf"context limit: \d+ \+ {_N}",
    rf"{_N} (?:`?(?:{_OUTPUT})|output tokens)",
    rf"(?:{_OUTPUT})\W* (?:is too large: |of |\()?{_N}",
)
_CAP = (
    rf"> ?{_N}",
    rf"\[\d+, ?{_N}\]",
    rf"(?:between|from) \d+ (?:\(inclusive\) )?(?:and|to) {_N}",
    rf"(?:at most|or equal to|less than|<=|up to|exceeds?|higher than|allows|below)\W{{0,3}}{_N}",
    rf"(?:maximum|limit|allowed)[a-z' ]{{0,30}}\W{{0,3}}{_N}",
)


@record
class OverflowSizes:
    window_tokens: int | None
    prompt_tokens: int | None
    output_counted: bool
    """Whether the requested output was counted against the window."""


def is_overflow(text: str) -> bool:
    """Whether the context overflowed. A limit on one field, in characters, does not count."""
    if re.search(r"\b(?:characters|chars)\b", text) and not re.search(r"token|context", text):
        return False
    return any(re.search(pattern, text) for pattern in _OVERFLOW)


def states_a_window(text: str) -> bool:
    """Whether the text states an overflow and a window, whatever advice on plans comes with it."""
    named = re.search(r"context[ _](?:length|window)", text)
    return bool(named) and is_overflow(text) and sizes_in(text).window_tokens is not None


def is_byte_limit(text: str) -> bool:
    return bool(re.search(_BYTES, text)) and not re.search(r"\btokens\b|context", text)


def blames_output_limit(text: str) -> bool:
    """Whether the output limit is above what the model ever writes, whatever the prompt."""
    too_high = (
        rf"{_EXCESS}|less than|at most|range|between|<=|above|maximum|limited to|higher than|allows"
        r"|too high|lower than|below|up to|> ?\d"
    )
    with_prompt = r"\b(?:inputs?|prompt|messages)\b|at least|below (?:the )?min|budget_tokens"
    words = "\n".join(
        line for line in text.splitlines() if re.search(f"{_OUTPUT}|{_OUTPUT_IN_WORDS}", line)
    )
    return bool(re.search(too_high, text) and words) and not re.search(with_prompt, words)


def output_cap(text: str) -> int | None:
    cap = _first(_CAP, text, _COUNTS)
    return cap - 1 if cap and f"{cap} (exclusive)" in text else cap


def sizes_in(text: str) -> OverflowSizes:
    # MiniMax ends each message with its code for a bad parameter.
    text = text.replace("(2013)", "")
    prompt, asked, total = (_first(each, text, _COUNTS) for each in (_PROMPT, _ASKED, _TOTAL))
    if total and total > (asked or 0):
        prompt = total - (asked or 0)
    counted = bool(asked or re.search(r"messages or completion", text))
    return OverflowSizes(_first(_WINDOW, text, _WINDOWS), prompt, counted)


def _first(patterns: tuple[str, ...], text: str, plausible: range) -> int | None:
    found = (digits for pattern in patterns for digits in re.findall(pattern, text))
    numbers = (int(digits.replace(",", "").replace("k", "000")) for digits in found)
    return next((number for number in numbers if number in plausible), None)
