import pytest

from ullage.agent.library.library import ConversationLibrary
from ullage.store.database import Database


@pytest.fixture
async def database(home):
    database = Database(home.database)
    yield database
    await database.close()


@pytest.fixture
def library(database):
    return ConversationLibrary(database)
