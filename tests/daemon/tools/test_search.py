import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from ullage.executor.launch import env_rules, local_launch
from ullage.settings.programs import program_path
from ullage_daemon import limits
from ullage_daemon.environment import Environment
from ullage_daemon.protocol.tools import Ripgrep
from ullage_daemon.tools.search import RipgrepSearch
from ullage_daemon.workspace import Workspace


async def test_results_are_grouped_by_file(harness):
    harness.put("b 文件.py", "hit\r\nno\r\nhit\r\n")
    harness.put("a/x.txt", "a hit\n")
    assert (await harness.search("hit$")).text == "a/x.txt\n1:a hit\nb 文件.py\n1:hit\n3:hit"
    assert (await harness.search("hit", path="a")).text == "a/x.txt\n1:a hit"
    assert (await harness.search(glob="*.py")).text == "b 文件.py"
    assert (await harness.search("hit", glob="*.rs")).text.startswith("No matches.")


@pytest.mark.parametrize(("pattern", "max_bytes"), [("hit", 65_536), ("hit", 700), (None, 700)])
async def test_pages_hold_every_result_once(harness, pattern, max_bytes):
    for n in range(150):
        harness.put(f"d{n % 9}/f{n}", "".join(f"hit-{n}-{line}\n" for line in range(3)))
    found, offset = [], 0
    while True:
        page = await harness.search(pattern, offset=offset, max_bytes=max_bytes)
        results = re.findall(r"hit-\S+" if pattern else r"d\d/\S+", page.text)
        assert 0 < len(results) <= limits.SEARCH_MAX_RESULTS
        assert len(page.text.encode()) <= max_bytes
        found += results
        if not page.truncated:
            break
        offset = int(re.search(r"truncated: true. Next: offset=(\d+)", page.text)[1])
    assert len(found) == len(set(found)) == (450 if pattern else 150)


async def test_a_match_deep_in_a_minified_line_is_shown(harness):
    harness.put("min.js", "é=1;" * 300_000 + "NEEDLE" + ";é=2" * 300_000 + "\nNEEDLE again\n")
    harness.put("other.js", "NEEDLE\n")
    lines = (await harness.search("NEEDLE")).text.splitlines()
    assert re.fullmatch("1:….{50,100}NEEDLE.{100,200}…", lines[1])
    assert "\ufffd" not in lines[1]
    assert lines[2:] == ["2:NEEDLE again", "other.js", "1:NEEDLE"]
    small = await harness.search("NEEDLE", path="min.js", max_bytes=250)
    assert "NEEDLE" in small.text
    assert len(small.text.encode()) <= 250


async def test_hidden_files_are_searched_and_ignored_ones_can_be(harness):
    harness.put(".github/ci.yml", "marker\n")
    harness.put(".git/packed", "marker built\n")
    harness.put(".gitignore", "build/\n")
    harness.put("build/deep/out.js", "built\n")
    assert (await harness.search("marker")).text == ".github/ci.yml\n1:marker"
    assert (await harness.search("built")).text == (
        "No matches.\nSkipped build/deep/out.js, which matches but is ignored. "
        'Give it as path, or use glob="*".'
    )
    for way in ({"glob": "*"}, {"path": "build"}, {"path": "build/deep/out.js"}):
        assert (await harness.search("built", **way)).text == "build/deep/out.js\n1:built"


async def test_awkward_patterns_and_names(harness):
    harness.put("-", "push --force a->b\n")
    for pattern in ("--force", "->"):
        assert (await harness.search(pattern, path="-")).text == "-\n1:push --force a->b"
    for bad in (await harness.search("("), await harness.search("a", glob="[")):
        assert bad.is_error
        assert "unclosed" in bad.text
    harness.put(os.fsdecode(b"odd\n\xff"), "strange\n")
    harness.put("blob", b"strange\0")
    assert (await harness.search("strange")).text == "odd\n\ufffd\n1:strange"
    assert (await harness.search("strange", path="blob")).text == "blob\n[binary file matches]"


async def test_files_that_hold_secrets_are_left_out_unless_asked_for(harness):
    harness.put(".env", "DB=hunter2\n")
    harness.put(".env.example", "DB=\n")
    assert (await harness.search("DB=")).text == (
        ".env.example\n1:DB=\n[Skipped files that usually hold secrets, such as .env]"
    )
    assert "hunter2" in (await harness.search("DB=", include_secrets=True)).text
    (harness.user_home / ".aws").mkdir()
    (harness.user_home / ".aws/config").write_text("DB=hunter2\n")
    assert (await harness.search("DB=", path="~")).text.startswith("No matches.")


async def test_a_link_out_of_the_workspace_is_not_followed(harness):
    (harness.user_home / "note").write_text("marker\n")
    (harness.root / "out").symlink_to(harness.user_home)
    assert (await harness.search("marker", glob="*")).text.startswith("No matches.")


def fake_ripgrep(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_a_slow_search_ends_with_what_it_found(harness, tmp_path):
    fake_ripgrep(tmp_path / "rg", r"printf 'f\0001:1:found\n'; exec sleep 60")
    hello = local_launch(str(harness.root), harness.home, env_rules([], [], [])).initialize
    search = RipgrepSearch(Workspace(hello, tmp_path), Environment(hello), str(tmp_path / "rg"), 1)
    output = search.run(Ripgrep(pattern="found"), threading.Event())
    assert output.text == "f\n1:found\n[truncated: true. Stopped after 1 s: narrow the path]"
    assert output.truncated


async def test_a_ripgrep_in_the_workspace_is_never_run(harness, monkeypatch):
    fake_ripgrep(harness.root / ".venv/bin/rg", "echo planted >&2")
    monkeypatch.setenv("PATH", f"{harness.root}/.venv/bin:{os.environ['PATH']}")
    harness.put("f", "marker\n")
    assert (await harness.search("marker")).text == "f\n1:marker"


async def test_a_missing_ripgrep_is_found_once_it_is_fetched(harness, monkeypatch, tmp_path):
    real = Path(shutil.which("rg"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/false")
    harness.put("f", "marker\n")
    assert not (await harness.executor.initialize()).has_ripgrep
    missing = await harness.search("marker")
    assert missing.is_error
    assert "not installed" in missing.text
    fake_ripgrep(program_path(harness.home, "ripgrep", "rg"), f'exec {real} "$@"')
    assert (await harness.search("marker")).text == "f\n1:marker"


async def test_a_glob_starts_at_the_path_and_leaves_ignored_files_out(harness):
    harness.put(".gitignore", "node_modules/\n*.min.js\n!kept.txt\n")
    for name in ("a.js", "a.min.js", "lib/b.ts", "node_modules/c.js"):
        harness.put(f"src/{name}", "hit\n")
    harness.put("kept.txt", "hit\n")
    a, b = "src/a.js", "src/lib/b.ts"
    for path, glob, expected in [
        (".", "src/**", [a, b]),
        (".", "./src/", [a, b]),
        (".", "*.js", [a]),
        (".", "**/*.{js,ts}", [a, b]),
        (".", "{src/lib/*,*.txt}", ["kept.txt", b]),
        ("src", "lib/*.ts", [b]),
        ("src", "src/*.js", [a]),
        ("src", "!lib", [a]),
        (str(harness.root / "src"), "!lib/**", [a]),
    ]:
        assert (await harness.search(path=path, glob=glob)).text.split() == expected, glob
        found = await harness.search("hit", path=path, glob=glob)
        assert found.text.split()[::2] == expected, glob


async def test_context_is_printed_as_ripgrep_prints_it(harness):
    harness.put("f", "".join(f"{'hit' if n in (2, 4, 12) else 'no'} {n}\n" for n in range(1, 14)))
    for before, after in [(1, 1), (0, 2), (3, 0), (20, 20)]:
        program = ["rg", "--no-config", "-n", f"-B{before}", f"-A{after}", "hit", "f"]
        printed = subprocess.check_output(program, cwd=harness.root, text=True)
        output = await harness.search("hit", before=before, after=after)
        assert output.text == f"f\n{printed.rstrip()}"


async def test_pages_with_context_hold_every_match_once_within_their_cap(harness):
    for name in "abc":
        harness.put(
            name, "".join(f"{'hit' if n % 5 == 0 else 'no'}-{name}{n}\n" for n in range(100))
        )
    found = []
    while len(found) < 60:
        page = await harness.search("hit", before=2, after=1, offset=len(found), max_bytes=400)
        assert len(page.text.encode()) <= 400
        for number, name in re.findall(r"(\d+):hit-(\w)", page.text):
            assert f"-no-{name}{number}" in page.text
        found += re.findall(r"hit-\w+", page.text)
        assert page.truncated == (len(found) < 60)
    assert len(set(found)) == 60

    wide = await harness.search("hit-a50", before=50, after=50, max_bytes=300)
    assert "50-no-a49\n51:hit-a50\n52-no-a51" in wide.text
    assert wide.truncated
    assert len(wide.text.encode()) <= 300


async def test_case_names_counts_types_and_literal_text(harness):
    harness.put("a.py", "Total(1)\ntotal(2)\n")
    harness.put("b.js", "ÉTÉ total (3)\n")
    harness.put(".env", "total=4\n")
    secrets = "\n[Skipped files that usually hold secrets, such as .env]"
    for pattern, more, expected in [
        ("été", {"ignore_case": True}, "b.js\n1:ÉTÉ total (3)"),
        ("total", {"output": "names"}, "a.py\nb.js" + secrets),
        ("total", {"output": "counts", "ignore_case": True}, "a.py:2\nb.js:1" + secrets),
        ("total (", {"literal": True}, "b.js\n1:ÉTÉ total (3)"),
        ("total", {"file_type": "py"}, "a.py\n2:total(2)"),
        ("total", {"file_type": "py", "glob": "*"}, "a.py\n2:total(2)"),
        (None, {"file_type": "js", "glob": "*.{js,py}"}, "b.js"),
        (None, {"glob": "A.PY", "ignore_case": True}, "a.py"),
        (r"(?<=T)otal", {}, "a.py\n1:Total(1)"),
    ]:
        assert (await harness.search(pattern, **more)).text == expected


async def test_a_limit_that_was_asked_for_is_no_truncation(harness):
    harness.put("f", "hit\n" * 3)
    output = await harness.search("hit", limit=2)
    assert (output.text, output.truncated) == ("f\n1:hit\n2:hit\n[More. Next: offset=2]", False)
    assert (await harness.search("hit", offset=2)).text == "f\n3:hit"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_pattern_can_span_lines(harness, end):
    harness.put("f", end.join(["x", " " * 700 + "def a():", "    pass", "y", ""]))
    for pattern, more in [
        (r"a\(\):\n\s+pass", {}),
        ("a():\n    pass", {"literal": True}),
        ("def.*pass", {"multiline": True}),
        (r"a\(\):\n[^\n]*pass", {}),
    ]:
        lines = (await harness.search(pattern, **more)).text.splitlines()
        assert (lines[1][:2], lines[1][-8:], lines[2:]) == ("2:", "def a():", ["3:    pass"])
    assert (await harness.search("def.*pass")).text == "No matches."


async def test_an_empty_result_names_only_what_hid_a_result(harness):
    harness.put(".gitignore", "build/\n.env\n")
    harness.put("build/out.js", "built\n")
    harness.put("a.py", "source\n")
    harness.put("blob", b"\0packed")
    harness.put(".env", "NAME=hidden\n")
    for pattern, glob, hint in [
        ("absent", None, ""),
        ("source", "*.js", "\nSkipped a.py, which matches but is outside the glob."),
        ("packed", None, "\nSkipped blob, which matches but is binary."),
        ("hidden", None, "\n[Skipped files that usually hold secrets, such as .env]"),
    ]:
        assert (await harness.search(pattern, glob=glob)).text == f"No matches.{hint}"
    assert "build/out.js, which matches but is ignored" in (await harness.search(glob="*.js")).text
    assert (await harness.search(glob="*.rs")).text == "No files."

    harness.put("docs/spec.pdf", "%PDF-1.4")
    (harness.root / "shared").symlink_to(harness.user_home)
    (harness.root / "alias").symlink_to("docs")
    assert (await harness.search("absent")).text.splitlines()[1:] == [
        "Links were not followed, such as shared. Give one as path.",
        "PDF and Word files were not searched, such as docs/spec.pdf. Use read_file.",
    ]


async def test_in_a_large_folder_an_empty_result_names_what_is_ignored(harness):
    for n in range(2000):
        harness.put(f"node_modules/{n}", "")
    assert (await harness.search("absent")).text == "No matches."

    harness.put(".gitignore", "node_modules/\n*.log\n")
    harness.put("src/a.log", "")
    assert (await harness.search("absent")).text == (
        "No matches.\nSkipped what is ignored: node_modules, src/a.log. "
        'Give it as path, or use glob="*".'
    )
    assert (await harness.search("absent", glob="*")).text == "No matches."


async def test_an_error_offers_only_what_the_tool_takes(harness):
    harness.put("f", "text\n")
    for pattern, more, advice in [
        ("total(", {}, "unclosed group"),
        ("(?<=a)(", {}, "not a valid regex"),
        ("*.py", {}, "give glob and no pattern"),
        (r"a\x0Ab", {}, "multiline"),
        ("a", {"file_type": "nonesuch"}, "Use glob"),
        ("a", {"before": 5000}, "context can be"),
    ]:
        output = await harness.search(pattern, **more)
        assert output.is_error
        assert advice in output.text
        assert not re.search(r"\s-+[a-zA-Z]|flag", output.text)
