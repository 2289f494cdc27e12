"""The small files in Ullage's home."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ullage.settings.files import write_private_file


def test_two_threads_can_write_one_file_at_once(tmp_path, monkeypatch):
    both_have_written, write_text = threading.Barrier(2), Path.write_text

    def write_and_wait(*arguments, **keywords):
        write_text(*arguments, **keywords)
        both_have_written.wait(timeout=30)

    folder = tmp_path / "files"
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(Path, "write_text", write_and_wait)
        list(pool.map(write_private_file, [folder / "record"] * 2, ["one", "two"]))

    assert [each.read_text() for each in folder.iterdir()] in (["one"], ["two"])


def test_a_file_is_replaced_though_it_is_being_read(tmp_path):
    """Windows refuses to do so until the reader has closed it."""
    write_private_file(path := tmp_path / "record", "old")

    with path.open() as reader:
        threading.Timer(0.1, reader.close).start()
        write_private_file(path, "new")

    assert path.read_text() == "new"
