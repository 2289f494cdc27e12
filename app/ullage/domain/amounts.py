"""Reads amounts of money as people write them."""

import re


def parse_dollars(text: str) -> float | None:
    """An amount as people write it, such as `5`, `$1,200` or `2,50`."""
    plain = re.sub(r"(?<!^0)(?<!^\$0),(?=[0-9]{3}\b)", "", text.strip()).replace(",", ".")
    amount = re.fullmatch(r"\$? *([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)", plain)
    return float(amount[1]) if amount else None
