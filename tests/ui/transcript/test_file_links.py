"""File references, and the editor that they open in."""

import sys

import pytest
import tomlkit
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.fakes.provider import call
from tests.ui.driver import LEFT
from ullage.domain.errors import UllageError
from ullage.ui.file_opening import detected_editor, editor_command, start_editor
from ullage.ui.transcript.links import file_at, links_in, safe_to_open


@pytest.fixture
def editor(tmp_path, home):
    """A program that writes down its arguments, set as the editor. Gives what it was asked."""
    program, record = tmp_path / "my editor", tmp_path / "asked"
    program.write_text(f'#!/bin/sh\necho "$#: $*" >> "{record}"\n')
    program.chmod(0o755)
    record.touch()
    table = {"appearance": {"editor": f'"{program}" +{{line}} {{path}}'}}
    home.config_file.write_text(tomlkit.dumps(table))
    return lambda: record.read_text().splitlines()


async def test_a_click_opens_the_file_at_its_line_and_never_runs_it(editor, app, provider, project):
    script = project / "a b;.sh"
    script.write_text("#!/bin/sh\ntouch ran\n")
    script.chmod(0o755)
    (project / "calc.py").write_text("a\nb\nneedle\n")
    provider.script(
        call("ripgrep", pattern="needle"),
        call("read_file", path="calc.py", offset=2),
        "`calc.py:12` is it.\n\n[The script](a%20b;.sh#L2)\n\nsrc/gone.py:1",
    )
    await app.ask("Where?")
    await app.click("Explored 1 file")
    await app.click("Search needle")
    assert editor() == []

    async def click_start_of(name, left=8, down=14):
        point = (await app.ready(name)).pos() + QPoint(left, down)
        QTest.mouseClick(app.transcript.viewport(), LEFT, pos=point)

    def place():
        source = app.find("File contents")
        return source and (source.textCursor().block().text(), source.line)

    for count, (click, expected) in enumerate(
        [
            (click_start_of("calc.py:12"), ("needle", 3)),
            (click_start_of("The script"), ("touch ran", 2)),
            (click_start_of("calc.py\n3:needle", left=16, down=34), ("needle", 3)),
            (app.click("Open the file"), ("b", 2)),
        ]
    ):
        await click
        await app.until(lambda expected=expected: place() == expected)
        await app.click("Open in editor")
        await app.until(lambda count=count: len(editor()) > count)
    await click_start_of("src/gone.py")

    await app.sees("There is no file")
    calc = project / "calc.py"
    assert editor() == [f"2: +3 {calc}", f"2: +2 {script}", f"2: +3 {calc}", f"2: +2 {calc}"]
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("text", "is_code", "expected"),
    [
        ("See src/a.py:12, or (b.rs:3:9).", False, ["src/a.py:12", "b.rs:3"]),
        ("Node.js and/or e.g. example.com:80/a.html 1.2/3.4", False, []),
        ("见src/a.py:5的内容", False, ["src/a.py:5"]),
        ("README.MD", True, ["README.MD"]),
        ("文档/说明.md:2", True, ["文档/说明.md:2"]),
        ("self.name + response.json()", True, []),
        ('  File "/x/my app.py", line 7, in f', True, ["/x/my app.py:7"]),
        ("smb://host/share/a.py", True, []),
    ],
)
def test_what_counts_as_a_file_in_text(text, is_code, expected):
    assert [str(file_at(address)) for *_, address in links_in(text, is_code=is_code)] == expected


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"See src\a.py, or .\b.rs:3:9.", [r"src\a.py", r".\b.rs:3"]),
        (r"At C:\work\run.ps1:4 char:1, in d:/x/a.py", [r"C:\work\run.ps1:4", "d:/x/a.py"]),
        (r"\\host\share\a.py:1 and HKCU\Software\Ullage", []),
    ],
)
def test_on_windows_a_file_may_have_a_drive_and_backslashes(text, expected):
    assert [str(file_at(address)) for *_, address in links_in(text, is_code=False)] == expected


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("src/a.py#L3-L9", ("src/a.py", 3)),
        ("a.py:3", ("a.py", 3)),
        ("file:///x/a%20b.md#usage", ("/x/a b.md", None)),
        ("file://host/share/a.py", None),
        ("%5C%5Chost%5Cshare", None),
        ("javascript:alert(1)", None),
        ("#top", None),
        ("~%00/a.py", None),
    ],
)
def test_what_counts_as_a_file_in_a_link(address, expected):
    assert file_at(address) == expected


def test_a_name_stays_one_argument():
    path = "/p/$(x) {line}'.py"
    assert editor_command("ed -g {path}:{line}", path, 4) == ["ed", "-g", f"{path}:4"]
    assert editor_command("sh -c 'vi {path}'", "/p/a b", 4)[-1] == "vi '/p/a b'"
    assert editor_command("""sh -c 'vi "{path}"' """, "/p/a b", 4)[-1] == 'vi "/p/a b"'


@pytest.mark.parametrize("command", ["vi {path}", 'vi "{path}"', '(find-file "{path}")'])
@pytest.mark.parametrize("name", ["$(x)", "`x`", "a;x", "a'b", 'a"b', "a|x", "a\nx"])
def test_a_name_that_could_be_run_is_never_put_inside_a_command(command, name):
    with pytest.raises(UllageError, match="could be run as a command"):
        editor_command(f"ed -c '{command}'", f"/p/{name}", 1)


def install(folder, name):
    (folder / (f"{name}.exe" if sys.platform == "win32" else name)).touch(0o755)


def test_an_editor_is_never_taken_from_the_current_folder(tmp_path, monkeypatch):
    install(tmp_path, "code")
    monkeypatch.chdir(tmp_path)

    assert detected_editor({"PATH": "."}) in (None, "open -t {path}")


def test_a_mail_link_attaches_nothing():
    address = "MAILTO:a@b.test?attach=/home/me/key&Subject=Hi&%61ttachment=x"
    assert safe_to_open(address) == "MAILTO:a@b.test?Subject=Hi"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(See https://a.test/b_(c)).", "https://a.test/b_(c)"),
        ("At https://a.test/?b=1, then", "https://a.test/?b=1"),
        ("见https://a.test/文档。然后", "https://a.test/文档"),
    ],
)
def test_where_an_address_in_text_ends(text, expected):
    assert [address for *_, address in links_in(text, is_code=False)] == [expected]


@pytest.mark.parametrize(
    "template", ["{path}", "xdg-open {path}", "/usr/bin/open {path}", "gio open {path}", "'{path}"]
)
def test_a_command_that_could_run_the_file_is_refused(template):
    with pytest.raises(UllageError, match="Set the editor's command"):
        editor_command(template, "/p/a.desktop", 1)


def test_the_users_own_editor_is_preferred_if_it_has_a_window(tmp_path):
    for name in ("code", "kate", "vim"):
        install(tmp_path, name)

    assert detected_editor({"PATH": str(tmp_path), "EDITOR": "kate -b"}).startswith("kate ")
    assert detected_editor({"PATH": str(tmp_path), "EDITOR": "vim"}).startswith("code ")


def test_a_remote_file_and_a_missing_editor_are_explained(tmp_path):
    (tmp_path / "a.py").touch()

    with pytest.raises(UllageError, match=r"a\.py is on me@box"):
        start_editor("ed {path}", "ssh://me@box/srv", "a.py", 1)
    with pytest.raises(UllageError, match="“nonesuch” could not be started"):
        start_editor("nonesuch {path}", str(tmp_path), "a.py", 1)
