import asyncio
import dataclasses
import random

import pytest

from tests.models.local.hosts import FileHost
from ullage.domain.errors import UllageError
from ullage.models.local.install import download_model, saved_bytes

MIB = 2**20
CONTENT = random.Random(1).randbytes(5 * MIB + 17)


@pytest.fixture
def hub():
    with FileHost() as hub:
        yield hub


@pytest.fixture
def model(hub):
    return hub.add_model(CONTENT)


@pytest.fixture
def download(home, hub):
    return lambda model, on_progress=int: download_model(home, model, on_progress, hub_url=hub.url)


@pytest.fixture
async def stalled(hub, model, download):
    """A download that has saved 2 MiB and hears no more."""
    hub.stall_after_bytes = 2 * MIB
    counts = asyncio.Queue()
    task = asyncio.create_task(download(model, counts.put_nowait))
    while await counts.get() < 2 * MIB:
        pass
    hub.stall_after_bytes = None
    yield task
    await cancel(task)


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])


async def test_a_model_arrives_whole_with_progress_and_only_once(hub, model, download):
    counts = []
    path = await download(model, counts.append)

    assert path.read_bytes() == CONTENT
    assert counts == [*range(MIB, 6 * MIB, MIB), len(CONTENT)]
    assert await download(model) == path
    assert hub.starts == [0]


async def test_a_cancelled_download_goes_on_from_where_it_was(home, hub, model, download, stalled):
    await cancel(stalled)
    assert not model.path(home).exists()
    assert saved_bytes(home, model) == 2 * MIB

    assert (await download(model)).read_bytes() == CONTENT
    assert hub.starts == [0, 2 * MIB]


async def test_a_server_without_ranges_still_gives_the_right_file(hub, model, download, stalled):
    await cancel(stalled)
    hub.honours_ranges = False

    assert (await download(model)).read_bytes() == CONTENT


async def test_two_downloads_never_write_to_one_file(model, download, stalled):
    with pytest.raises(UllageError, match="Another Ullage"):
        await download(model)


async def test_dropped_connections_are_picked_up_again(hub, model, download):
    hub.drop_after_bytes = 2 * MIB

    assert (await download(model)).read_bytes() == CONTENT
    assert hub.starts == [0, 2 * MIB, 4 * MIB]


async def test_a_file_that_is_too_long_is_not_read_to_its_end(model, download):
    counts = []
    with pytest.raises(UllageError, match="arrived damaged"):
        await download(dataclasses.replace(model, size_bytes=MIB + 1), counts.append)
    assert counts == [MIB, 2 * MIB]


async def test_a_connection_that_brings_nothing_new_ends_the_attempt(home, hub, model, download):
    hub.drop_after_bytes, hub.honours_ranges = 2 * MIB, False

    with pytest.raises(UllageError, match="Check your connection"):
        await download(model)
    assert saved_bytes(home, model) == 2 * MIB


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sha256": "0" * 64}, "arrived damaged"),
        ({"revision": "b" * 40}, "status 404"),
        ({"size_bytes": 10**16}, r"does not fit.*Free [\d.]+ GB"),
    ],
)
async def test_a_failure_is_named_and_leaves_no_model(home, model, download, change, message):
    with pytest.raises(UllageError, match=message):
        await download(dataclasses.replace(model, **change))
    assert saved_bytes(home, model) == 0
