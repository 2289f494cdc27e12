"""The made-up project that the screenshots show, with the work and the spend in it."""

import random
import sqlite3
import time
from pathlib import Path

from tests.fakes.provider import call, reply
from ullage.domain.events import Usage
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Source, Window
from ullage.store import ledger

WINDOW_TOKENS = 64_000
PRICE = {"input": 3.0, "cached_input": 0.3, "output": 15.0}
BUDGETS = {("budget", "cost_budget_per_user"): 5.0, ("budget", "cost_budget_per_user_7d"): 25.0}
EARLIER = {
    "blog": ["Why is the feed out of order?", "Add a dark theme to the archive"],
    "shop": ["Explain how checkout handles tax", "Rename Basket to Cart"],
}
READING = {
    "Review the checkout": ["checkout", "basket", "payment"],
    "And the tax rules": ["tax", "regions", "invoices"],
    "Now the shipping code": ["shipping", "couriers", "rates"],
    "Where are refunds handled?": ["refunds", "ledger", "notifications"],
}
FILES = {
    "AGENTS.md": "Keep amounts in whole cents.\n" * 400,
    "cart.py": '''\
def total(prices, discount_percent=0):
    """The amount to pay, in cents."""
    subtotal = sum(prices)
    return subtotal - discount_percent
''',
    "test_cart.py": """\
import unittest

from cart import total


class Totals(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(total([1500, 500], 10), 1800)
""",
} | {
    f"orders/{name}.py": "".join(
        f"def {name}_{n}(order): return order.total * {n}\n" for n in range(25 * len(name))
    )
    for names in READING.values()
    for name in names
}

ANSWER = """\
Fixed. `total` took the discount off as **cents** instead of as a percentage. The tests now pass.

| Basket | Discount | Before | Now |
|---|---|---|---|
| $20.00 | 10% | $19.90 | $18.00 |
| $9.99 | 10% | $9.89 | $9.00 |
"""
_FIX = "subtotal - subtotal * discount_percent // 100"
FIXING = [
    call("ripgrep", pattern="discount"),
    call("read_file", path="cart.py"),
    call("read_file", path="test_cart.py"),
    call("edit_file", path="cart.py", old_text="subtotal - discount_percent", new_text=_FIX),
    call("terminal", command="python3 -B -m unittest"),
    ANSWER,
]

_COUPONS = '''\
"""The codes that take a share off the total."""

PERCENT_OFF = {"WELCOME": 10, "SPRING": 15}


def percent_off(code):
    return PERCENT_OFF.get(code.strip().upper(), 0)
'''
_CART = '''\
from coupons import percent_off


def total(prices, discount_percent=0, coupon=""):
    """The amount to pay, in cents. The better offer applies."""
    percent = max(discount_percent, percent_off(coupon))
    subtotal = sum(prices)
    return subtotal - subtotal * percent // 100
'''
_STEPS = ["Look up a coupon's code", "Apply it to the total", "Test it with random baskets"]
ADDING_COUPONS = [
    call("plan", steps=_STEPS, done=0),
    call("write_file", path="coupons.py", content=_COUPONS),
    call("read_file", path="cart.py"),
    call("write_file", path="cart.py", content=_CART),
    call("plan", done=2),
    reply(
        "Coupons apply now, and the better offer wins. Testing them needs Hypothesis.",
        call("terminal", command="pip install --user hypothesis", unsandboxed=True),
        chunk_chars=45,
    ).stalled(after=1),
]
COMMENTED_ROW = 7
COMMIT_MESSAGE = "Take discounts as a percentage, and add coupons"
PULL_REQUEST = """\
Fix discounts, and add coupon codes

`total` took a discount off as cents. It now takes a percentage.

It also accepts a coupon's code, in any letter case. When there is both a discount and a coupon, \
the better offer applies.
"""
TASK = {"Prompt": "Fix any failing test.", "When": "every weekday at 9", "Limit": "0.50"}


def enter_a_month(connection: sqlite3.Connection) -> None:
    """The spend page has little to show of one minute."""
    chance = random.Random(1)
    for days_ago in range(1, 30):
        for _ in range(chance.randrange(20, 160) if days_ago % 7 > 1 else 0):
            [model] = chance.choices(["fake", "small", "large"], [6, 3, 1])
            [project] = chance.choices(["shop", "blog", "dotfiles"], [6, 3, 1])
            usage = Usage(
                model=model,
                reported=TokenCounts(fresh_input=4_000, cache_read=26_000, output=500),
                estimated_input=30_000,
                estimated_output=500,
                window=Window(WINDOW_TOKENS, Source.CONFIG),
                cost={"fake": 0.027, "small": 0.009, "large": 0.08}[model],
            )
            place = {"conversation": "", "turn": 1, "workspace": str(Path.home() / project)}
            ledger.enter(
                connection, ledger.SpendOrigin(time.time() - days_ago * 86_400, **place), usage
            )
