import pytest

from tests.daemon.snapshots.project import Project


@pytest.fixture(params=["inotify", "scan"])
def project(request, tmp_path):
    with Project(tmp_path, watch=request.param == "inotify") as opened:
        yield opened
