"""Writes the undo store that `test_migration.py` opens, with whichever version is installed.

Run it with the Python of a release: python tests/daemon/snapshots/write_fixture.py FILE
"""

import shutil
import subprocess
import sys
from pathlib import Path

from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.snapshots.history import History

# A store holds whole paths, so the test moves this one to its own folder.
ROOT = Path("/tmp/ullage-fixture/project")
START = """
seq 9 >edited; echo old >deleted; chmod 750 deleted; : >empty; ln -s edited link
mkdir folder; yes line | head -n 100000 >folder/long; echo old >undone
echo .env >.gitignore; echo old >.env; echo old >$'caf\\351'
"""
FIRST_TURN = "rm -r deleted empty link folder caf*; echo new >created"
SECOND_TURN = "rm .env; echo new >archive"


def shell(root, command):
    subprocess.run(["bash", "-ec", command], cwd=root, check=True)


def main(target):
    ROOT.mkdir(parents=True)
    shell(ROOT, START)
    history = History(ROOT, ROOT.with_name("state"))
    with history.editing("first", ROOT / "edited"):
        shell(ROOT, "sed -i s/2/agent/ edited")
    with history.running("first"):
        shell(ROOT, FIRST_TURN)
    with history.running("second"):
        shell(ROOT, SECOND_TURN)
    with history.running("third"):
        shell(ROOT, "echo new >undone")
    history.undo([ChangeSetState("third")], ["undo third"], [])
    history.close()
    shutil.copy(next(ROOT.with_name("state").glob("undo-*.sqlite")), target)
    shutil.rmtree(ROOT.parent)


if __name__ == "__main__":
    main(sys.argv[1])
