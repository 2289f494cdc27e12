import shutil

import pytest

from ullage_daemon.language_servers.sources import changed_names, files_using


@pytest.mark.parametrize(
    ("before", "old", "new", "names"),
    [
        ("async def f(x):\n    return 1\n", "x", "x, y", ["f"]),
        ("def f(\r\n    x,\r\n) -> int:\r\n    return 1\r\n", "int", "str", ["f"]),
        ("def f(x):\n    return 1\n", "1", "2", []),
        ("LIMIT = 1\n", "LIMIT", "MOST", ["LIMIT"]),
        ("LIMIT = 1\n", "1", "2", []),
        ("export default async function f(x) {\n}\n", "x)", "y)", ["f"]),
        ("export const f = (x) => 1;\n", "(x)", "()", ["f"]),
        ("func (c *Cart) Total() int {\n}\n", "int", "string", ["Total"]),
        ("pub(crate) fn total() {\n}\n", "total", "sum", ["total"]),
    ],
)
def test_a_definition_counts_as_changed_if_its_header_does(before, old, new, names):
    assert changed_names(before, before.replace(old, new)) == names


def test_users_name_both_the_definition_and_its_module_and_the_nearest_come_first(tmp_path):
    for name, text in {
        "shop/cart.py": "cart total",
        "a.py": "cart total",
        "shop/z.py": "cart total",
        "shop/other_total.py": "total",
        "shop/longer.py": "cart subtotal",
        "shop/notes.md": "cart total",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    found = files_using(["total"], tmp_path / "shop/cart.py", tmp_path, [".py"], shutil.which("rg"))

    assert [path.name for path, _ in found] == ["z.py", "a.py"]
