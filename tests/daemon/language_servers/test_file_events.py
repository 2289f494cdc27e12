import pytest

from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.scope import Limits


@pytest.mark.parametrize("is_watching", [True, False])
def test_snapshots_report_the_files_that_a_command_deleted(is_watching, tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "gone.py").write_text("x")
    history, reported = (
        History(root, tmp_path / "state", limits=Limits(watch=is_watching, disk_reserve_bytes=0)),
        [],
    )
    try:
        with history.running("t"):
            history.subscribe(lambda _, names: reported.extend(names))
            (root / "gone.py").unlink()
    finally:
        history.close()

    assert "gone.py" in reported
