"""What lasts from one run of the command to the next."""

import shutil
import subprocess

import pytest

from tests.fakes.provider import call
from tests.harness import ULLAGE, text_of
from tests.systems import IS_WINE

WRITE = call("write_file", path="a.txt", content="oak\n")


@pytest.fixture(autouse=True)
def configured(provider, home):
    provider.configure(home, context_window=32_000)


def run_in(folder, *arguments):
    command = [*ULLAGE, "--print", *arguments]
    return subprocess.run(command, cwd=folder, input="", capture_output=True, text=True)


def test_plan_mode_lasts(ullage, provider, project):
    provider.script("A plan.", WRITE, "Refused.")
    ullage("-p", "--permissions", "plan", "Plan it.")

    assert ullage("-p", "--continue", "Write it.").status == 0

    assert not (project / "a.txt").exists()


def test_a_window_is_written_as_the_meter_takes_it(ullage, provider):
    provider.script("Hello.")

    run = ullage("-p", "--json", "--context-window", "128k", "Hi.")

    assert run.events("usage")[0]["window"] == 128_000


@pytest.mark.parametrize("way", ["continue", "resume", "copy"])
def test_a_renamed_project_keeps_its_conversations_and_undo(ullage, provider, project, way):
    # Wine 8 gives a folder's last change as its time of birth, so there the top must not change.
    name = "src/a.txt" if IS_WINE else "a.txt"
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text("pine\n")
    provider.script(call("edit_file", path=name, old_text="pine", new_text="oak"), "Done.", "Hi.")
    conversation_id = ullage("-p", "--json", "Use oak.").events()[-1]["conversation"]
    moved = project.with_name("renamed")
    if way == "copy":  # As to another disk, where only the user can say that it is the same.
        shutil.copytree(project, moved)
        shutil.rmtree(project)
    else:
        project.rename(moved)
    arguments = {
        "continue": ["--continue"],
        "resume": ["--resume", conversation_id],
        "copy": ["--resume", conversation_id, "--folder", "."],
    }[way]

    undone = run_in(moved, *arguments, "/undo")

    assert (moved / name).read_text() == "pine\n", undone.stderr
    assert run_in(moved, "--continue", "Go on.").stdout == "Hi.\n"
    assert "Use oak." in text_of(provider.requests[-1])


def test_another_folder_takes_over_nothing(ullage, provider, project):
    provider.script("Done.")
    conversation_id = ullage("-p", "--json", "Hi.").events()[-1]["conversation"]
    project.rmdir()
    (other := project.with_name("other")).mkdir()

    assert "no conversation in" in run_in(other, "--continue", "Go on.").stderr
    assert run_in(other, "--resume", conversation_id, "Go on.").returncode != 0
    assert len(provider.requests) == 1


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize(("encoding", "is_read"), [("utf-16", True), ("cp1252", False)])
def test_rules_in_another_encoding_are_read_or_named(
    ullage, provider, project, home, encoding, is_read, is_own
):
    provider.script("Hello.")
    ((home.config_dir if is_own else project) / "AGENTS.md").write_text("Größe zuerst.", encoding)

    run = ullage("-p", "Hi.")

    assert ("zuerst" in text_of(provider.requests[0])) == is_read
    assert ("Größe" in text_of(provider.requests[0])) == is_read
    assert ("AGENTS.md is not UTF-8" in run.err) != is_read
