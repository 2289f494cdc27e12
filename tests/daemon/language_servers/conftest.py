import pytest

from tests.daemon.language_servers.checked_project import CheckedProject


@pytest.fixture
def checked(harness):
    return CheckedProject(harness)


@pytest.fixture
async def faked(checked):
    await checked.harness.use_sandbox()
    checked.use_fake()
    return checked
