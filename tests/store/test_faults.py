"""Damaged and newer databases, full and read-only disks, and two processes on one file."""

import asyncio
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.fakes.provider import reply
from tests.harness import ULLAGE, Run, text_of, until
from tests.store.logs import damage_table, select, store
from ullage.domain.errors import UllageError
from ullage.store.database import Database

GARBAGE = b"not a database" * 500


def kept_files(home):
    return {path.name: path.read_bytes() for path in home.data_dir.glob("damaged-*/*")}


def test_a_damaged_database_is_kept_aside_and_the_turn_goes_on(ullage, provider, home):
    provider.configure(home)
    provider.script("Hello.")
    home.database.write_bytes(GARBAGE)

    run = ullage("--print", "Hi")

    [folder] = home.data_dir.glob("damaged-*")
    assert (run.status, run.out.strip(), kept_files(home)) == (0, "Hello.", {"ullage.db": GARBAGE})
    assert str(folder) in run.err


@pytest.mark.parametrize("damage", ["emptied", "header", "table"])
async def test_it_is_kept_byte_for_byte_with_its_wal(home, database, library, tmp_path, damage):
    source = Database(tmp_path / "ullage.db")
    await store(source, "a", "Merged.")
    await source.close()
    await source.execute("INSERT INTO calibrations VALUES ('only', 'in the -wal')")
    wal = (tmp_path / "ullage.db-wal").read_bytes()
    await source.close()
    if damage == "table":
        damage_table(source.path, "conversations")
    data = source.path.read_bytes()
    files = {
        "ullage.db": {"emptied": b"", "header": GARBAGE[:100] + data[100:], "table": data}[damage],
        "ullage.db-wal": wal,
    }
    for name, content in files.items():
        (home.data_dir / name).write_bytes(content)

    assert await library.everything() == []
    assert kept_files(home) == files
    assert "damaged-" in database.notice


async def test_a_second_damaged_one_does_not_overwrite_the_first(home, database):
    for content in (GARBAGE, GARBAGE * 2):
        home.database.write_bytes(content)
        await database.open()
        await database.close()

    kept = sorted(path.read_bytes() for path in home.data_dir.glob("damaged-*/ullage.db"))
    assert kept == [GARBAGE, GARBAGE * 2]


async def test_damage_found_later_is_kept_aside_once_no_one_has_it_open(home, database, ullage):
    await store(database, "a", "Hello")
    await database.close()
    damage_table(home.database, "events")
    with pytest.raises(UllageError, match="restart Ullage"):
        await database.select("SELECT * FROM events")

    refused = ullage("conversations")
    assert (refused.status, kept_files(home)) == (1, {})
    assert "another Ullage window or command has it open" in refused.err

    await database.close()
    assert "is kept as it was in" in ullage("conversations").err
    assert "ullage.db" in kept_files(home)


async def test_a_database_from_a_newer_version_is_left_as_it_is(home, database, ullage):
    await store(database, "a", "Hello")
    await database.close()
    select(home.database, "PRAGMA user_version = 99")
    before = home.database.read_bytes()

    run = ullage("--print", "Hi")

    assert (run.status, home.database.read_bytes()) == (1, before)
    assert "newer version of Ullage" in run.err


async def test_processes_that_start_together_lose_nothing(provider, home, ullage, library):
    provider.configure(home)
    provider.respond_with(lambda _: "Done.")
    home.database.write_bytes(GARBAGE)

    runs = await asyncio.gather(*(asyncio.to_thread(ullage, "-p", f"Cask {n}") for n in range(3)))

    assert [run.status for run in runs] == [0, 0, 0]
    assert sum("damaged" in run.err for run in runs) == 1
    assert len(await library.search("done")) == 3
    assert select(home.database, "SELECT sum(requests) FROM spend_by_day") == [(3,)]


async def test_a_conversation_at_work_in_one_process_is_refused_to_another(
    start, provider, home, ullage
):
    provider.configure(home)
    provider.script(reply("Slowly.").stalled())
    chat = await start()
    await chat.conversation.submit("First")
    await until(provider.stalling.is_set)

    for arguments in (["-p", "Second", "--resume"], ["conversations", "delete", "--yes"]):
        run = await asyncio.to_thread(ullage, *arguments, chat.conversation.id)
        assert (run.status, "is at work" in run.err) == (1, True)

    provider.release()
    await chat.conversation.wait()
    assert chat.seen.outcome == "completed"


class SmallDisk:
    """A tmpfs over the home folder, which only the commands that are run here can see."""

    def __init__(self, keeper, home, project):
        self.folder = Path(f"/proc/{keeper.pid}/root{home.data_dir}")
        self._enter = ["nsenter", f"-t{keeper.pid}", "-U", "-m", "--preserve-credentials"]
        self._enter.append(f"--wd={project}")

    def run(self, *command):
        done = subprocess.run([*self._enter, *command], capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    def fill(self):
        with suppress(OSError), (self.folder / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))


@pytest.fixture
def small_disk(home, project, provider):
    if not shutil.which("unshare"):
        pytest.skip("A tmpfs needs Linux.")
    provider.configure(home)
    script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec cat'
    command = ["unshare", "-rm", "sh", "-c", script, home.data_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("This system allows no user namespaces.")
        disk = SmallDisk(keeper, home, project)
        shutil.copy(home.config_file, disk.folder)
        yield disk


def test_a_full_disk_is_named_and_nothing_is_lost(small_disk, provider):
    def fill_and_reply(_):
        small_disk.fill()
        return "More than there is room for. " * 500

    provider.script("Saved.")
    provider.respond_with(fill_and_reply)
    assert small_disk.run(*ULLAGE, "-p", "First").status == 0

    for prompt in ("Second", "Not even stored"):
        run = small_disk.run(*ULLAGE, "-p", "--continue", prompt)
        assert (run.status, "is full" in run.err) == (1, True), run.err
        small_disk.fill()

    (small_disk.folder / "filler").unlink()
    provider.script("Again.")
    assert small_disk.run(*ULLAGE, "-p", "--continue", "Third").status == 0
    assert all(word in text_of(provider.requests[-1]) for word in ("Saved.", "Second"))
    assert json.loads(small_disk.run(*ULLAGE, "usage", "--json").out)["total"]["requests"] == 3
    assert provider.refusals == []


@pytest.mark.parametrize("was_used", [False, True])
def test_a_read_only_home_is_named(small_disk, home, was_used):
    if was_used:
        small_disk.run(*ULLAGE, "conversations")
    small_disk.run("mount", "-o", "remount,bind,ro", home.data_dir)

    run = small_disk.run(*ULLAGE, "-p", "Hi")

    assert run.status == 1
    assert f"{home.data_dir} is read-only" in run.err
