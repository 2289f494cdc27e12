"""Only a message that is nothing but a verdict counts as one."""

import pytest

from ullage.permissions.typed_answers import starts_with_no, verdict_in


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (" Yes, please. ", "once"),
        ("\N{FULLWIDTH LATIN SMALL LETTER Y}", "once"),
        ("好的。", "once"),
        ("Yes, always", "always"),
        ("NO!", "no"),
        ("ok?", None),
        ("yes but not that file", None),
        ("not ok", None),
        ("", None),
    ],
)
def test_verdicts(text, verdict):
    assert verdict_in(text) == verdict


def test_a_refusal_with_a_reason_starts_with_no_as_a_clause():
    assert starts_with_no("No, use tabs.")
    assert not starts_with_no("No tabs, please.")
