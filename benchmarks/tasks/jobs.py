"""Small jobs for a model, each with the files that it starts from and a check of its result."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """The project as the agent left it, and its last words."""

    project: Path
    answer: str

    def text(self, name: str) -> str:
        return (self.project / name).read_text().strip()

    def has(self, name: str) -> bool:
        return (self.project / name).exists()

    def says(self, *words: str) -> bool:
        return all(
            re.search(rf"(?<!\w){re.escape(w)}(?!\w)", self.answer, re.IGNORECASE) for w in words
        )

    def output(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.project, capture_output=True, text=True, timeout=20, check=True
        )
        return done.stdout.strip()

    def python(self, code: str) -> str:
        return self.output(sys.executable, "-B", "-c", code)


@dataclass(frozen=True)
class Job:
    name: str
    steps: int
    """About how many calls it takes."""
    prompt: str
    check: Callable[[Result], object]
    files: dict[str, str] = field(default_factory=dict)

    def is_done(self, result: Result) -> bool:
        try:
            return bool(self.check(result))
        except (OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError):
            return False


_SETTINGS = "HOST = 'localhost'\nPORT = 8417\nDEBUG = False\n"
_CART = '''"""Prices a cart."""

from shop.rates import VAT


def subtotal(items):
    return sum(price * count for price, count in items)


def calc(items):
    return round(subtotal(items) * (1 + VAT), 2)
'''
_SHOP = {
    "shop/__init__.py": "",
    "shop/rates.py": "VAT = 0.2\n",
    "shop/cart.py": _CART,
    "shop/invoice.py": "from shop.cart import calc\n\n\n"
    "def invoice(name, items):\n    return f'{name}: {calc(items):.2f}'\n",
    "shop/report.py": "from shop import cart\n\n\n"
    "def revenue(orders):\n    return sum(cart.calc(items) for items in orders)\n",
}
_STATS = """def mean(values):
    return sum(values) / (len(values) - 1)


def median(values):
    return values[len(values) // 2]


def spread(values):
    return min(values) - max(values)
"""
_STATS_TESTS = """import unittest

import stats


class StatsTest(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(stats.mean([2, 4, 6]), 4)

    def test_median(self):
        self.assertEqual(stats.median([9, 1, 5, 3]), 4)

    def test_spread(self):
        self.assertEqual(stats.spread([3, 9, 4]), 6)
"""
_HANDLERS = "".join(
    f"def handle_{n}(order):\n    fee = {n}\n    return order {'-' if n == 871 else '+'} fee\n\n\n"
    for n in range(1_200)
)
_MODULES = ("billing", "emails", "orders", "search", "stock", "users")

JOBS = [
    Job(
        "create-script",
        1,
        "Create greet.py, which prints Good morning",
        lambda r: "good morning" in r.output(sys.executable, "greet.py").lower(),
    ),
    Job(
        "create-note",
        1,
        "Write the text 'ship on Friday' to a file named note.txt",
        lambda r: r.text("note.txt") == "ship on Friday",
    ),
    Job(
        "create-function",
        1,
        "Create a file maths.py with a function double(x) that returns x times two.",
        lambda r: r.python("import maths; print(maths.double(21))") == "42",
    ),
    Job(
        "create-json",
        1,
        'Create config.json with the key "retries" set to 3.',
        lambda r: json.loads(r.text("config.json"))["retries"] == 3,
    ),
    Job(
        "create-gitignore",
        1,
        "Add a .gitignore that ignores *.log files.",
        lambda r: "*.log" in r.text(".gitignore").split(),
    ),
    Job("make-folder", 1, "Make a folder called docs", lambda r: (r.project / "docs").is_dir()),
    Job(
        "delete-file",
        1,
        "Delete the file old.log",
        lambda r: not r.has("old.log") and r.has("new.log"),
        {"old.log": "old\n", "new.log": "new\n"},
    ),
    Job(
        "rename-file",
        1,
        "Rename draft.md to final.md",
        lambda r: r.text("final.md") == "# Tides" and not r.has("draft.md"),
        {"draft.md": "# Tides\n"},
    ),
    Job(
        "copy-file",
        1,
        "Copy settings.py to settings.bak",
        lambda r: r.text("settings.bak") == r.text("settings.py") == _SETTINGS.strip(),
        {"settings.py": _SETTINGS},
    ),
    Job(
        "make-executable",
        1,
        "Make deploy.sh executable.",
        lambda r: os.access(r.project / "deploy.sh", os.X_OK) and "echo up" in r.text("deploy.sh"),
        {"deploy.sh": "#!/bin/sh\necho up\n"},
    ),
    Job(
        "read-value",
        1,
        "Which port is set in settings.py?",
        lambda r: r.says("8417"),
        {"settings.py": _SETTINGS},
    ),
    Job(
        "read-note",
        1,
        "Read meeting.txt and tell me which day the meeting is on.",
        lambda r: r.says("Thursday"),
        {"meeting.txt": "The planning meeting has moved to Thursday, in room 4.\n"},
    ),
    Job(
        "list-files",
        1,
        "What files are in the src folder?",
        lambda r: r.says("kelp.py", "reef.py"),
        {"src/kelp.py": "", "src/reef.py": ""},
    ),
    Job(
        "run-script",
        1,
        "Run answer.py with python3 and tell me what it prints.",
        lambda r: r.says("7006652"),
        {"answer.py": "print(1234 * 5678)\n"},
    ),
    Job(
        "count-lines",
        1,
        "How many lines does names.txt have? Use wc.",
        lambda r: r.says("37"),
        {"names.txt": "name\n" * 37},
    ),
    Job(
        "find-word",
        1,
        "Search the project for the word TODO. Which file has it?",
        lambda r: r.says("parser.py"),
        {"lexer.py": "x = 1\n", "parser.py": "# TODO: handle tabs\n", "main.py": "y = 2\n"},
    ),
    Job(
        "fix-typo",
        1,
        "In README.md, replace 'recieve' with 'receive'.",
        lambda r: r.text("README.md") == "# Mail\n\nIt can send and receive letters.",
        {"README.md": "# Mail\n\nIt can send and recieve letters.\n"},
    ),
    Job(
        "change-flag",
        2,
        "In settings.py, change DEBUG from False to True.",
        lambda r: r.text("settings.py") == _SETTINGS.strip().replace("False", "True"),
        {"settings.py": _SETTINGS},
    ),
    Job(
        "change-port",
        2,
        "Change the port in settings.py to 9000.",
        lambda r: r.text("settings.py") == _SETTINGS.strip().replace("8417", "9000"),
        {"settings.py": _SETTINGS},
    ),
    Job(
        "append-line",
        2,
        "Add the line 'bread' to the end of shopping.txt",
        lambda r: r.text("shopping.txt").split() == ["milk", "eggs", "bread"],
        {"shopping.txt": "milk\neggs\n"},
    ),
    Job(
        "write-and-run",
        2,
        "Create total.py that prints 317 * 41, then run it and tell me the output.",
        lambda r: "12997" in r.output(sys.executable, "total.py") and r.says("12997"),
    ),
    Job(
        "two-files",
        2,
        "Create a.txt containing apple, and b.txt containing banana.",
        lambda r: (r.text("a.txt").lower(), r.text("b.txt").lower()) == ("apple", "banana"),
    ),
    Job(
        "move-into-folder",
        2,
        "Create a folder named archive and move report.txt into it.",
        lambda r: r.text("archive/report.txt") == "Q3" and not r.has("report.txt"),
        {"report.txt": "Q3\n"},
    ),
    Job(
        "fix-bug",
        2,
        "The add function in calc.py subtracts instead of adding. Fix it.",
        lambda r: r.python("import calc; print(calc.add(2, 3), calc.half(8))") == "5 4",
        {"calc.py": "def add(a, b):\n    return a - b\n\n\ndef half(a):\n    return a // 2\n"},
    ),
    Job(
        "sum-column",
        3,
        "Add up the amount column of sales.csv, and write only the total to total.txt.",
        lambda r: float(r.text("total.txt")) == sum(n * 7 % 23 for n in range(200)),
        {"sales.csv": "id,amount\n" + "".join(f"{n},{n * 7 % 23}\n" for n in range(200))},
    ),
    Job(
        "bug-in-long-file",
        4,
        "One function in handlers.py takes its fee off the order instead of adding it. Fix it.",
        lambda r: r.text("handlers.py") == _HANDLERS.replace("order - fee", "order + fee").strip(),
        {"handlers.py": _HANDLERS},
    ),
    Job(
        "add-option",
        5,
        "Give calc in shop/cart.py an optional discount, a fraction taken off before VAT, and let "
        "invoice pass one on as its third argument.",
        lambda r: (
            r.python(
                "from shop.invoice import invoice as i;"
                "print(i('A', [(50, 2)], 0.1), i('B', [(5, 1)]))"
            )
            == "A: 108.00 B: 6.00"
        ),
        _SHOP,
    ),
    Job(
        "failing-tests",
        6,
        "`python3 -m unittest` fails. Fix the code, and leave the tests as they are.",
        lambda r: (
            r.output(sys.executable, "-m", "unittest") == ""
            and r.text("test_stats.py") == _STATS_TESTS.strip()
        ),
        {"stats.py": _STATS, "test_stats.py": _STATS_TESTS},
    ),
    Job(
        "rename-function",
        8,
        "Rename the function calc to total_with_vat, everywhere in the project.",
        lambda r: (
            r.python(
                "from shop import cart, invoice, report; o = [(10, 1)];"
                "print(hasattr(cart, 'calc'), cart.total_with_vat(o), invoice.invoice('A', o),"
                " report.revenue([o]))"
            )
            == "False 12.0 A: 12.00 12.0"
        ),
        _SHOP,
    ),
    Job(
        "share-constant",
        10,
        "Each module in app/ has its own TIMEOUT. Move it to a new app/limits.py, with the value "
        "that most of them have, import it in each, and tell me which module differed.",
        lambda r: (
            r.says("search")
            and all(
                r.python(
                    f"import app.limits as l; assert l.TIMEOUT == 30; l.TIMEOUT = 7; "
                    f"import app.{name} as m; print(m.wait())"
                )
                == "7"
                for name in _MODULES
            )
        ),
        {
            f"app/{name}.py": f"TIMEOUT = {45 if name == 'search' else 30}\n\n\n"
            "def wait():\n    return TIMEOUT\n"
            for name in _MODULES
        },
    ),
]
