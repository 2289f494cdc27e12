import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.store.logs import store
from ullage.agent.library.library import MAX_HITS, ConversationLibrary
from ullage.domain.errors import UllageError
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult
from ullage.domain.rewrites import Rewound
from ullage.store.database import Database
from ullage.store.search import index_some

TEXTS = {
    "chinese": "请修复API登录页面的错误",
    "japanese": "データベースを検索する",
    "korean": "데이터베이스를 검색합니다",
    "german": "Die STRASSE zum Café",
    "russian": "Привет, Мир",
    "cpp": 'Port it to C++ and say "NEAR" OR NOT',
    "c": "Port it to C, with read_file() at 100% -> done 🎉",
}
FOUND = {
    "错": "chinese",
    "登录": "chinese",
    "api登": "chinese",
    "录登": "",
    "検": "japanese",
    "ベース": "japanese",
    "ﾍﾞｰｽ": "japanese",
    "검색": "korean",
    "straße cafe": "german",
    "МИР": "russian",
    "c++": "cpp",
    "port": "c cpp",
    "POR": "c cpp",
    "port café": "",
    '"near"': "cpp",
    '"': "cpp",
    "OR NOT": "cpp",
    "file()": "c",
    "%": "c",
    "->": "c",
    "🎉": "c",
    "*": "",
    "terms:port": "",
    " \x00\ud800": "",
}


async def found(library, query):
    return " ".join(sorted(hit.row.id for hit in await library.search(query)))


async def test_any_script_case_and_punctuation_is_found_as_written(database, library):
    for name, text in TEXTS.items():
        await store(database, name, text)

    assert {query: await found(library, query) for query in FOUND} == FOUND


@settings(max_examples=30)
@given(st.lists(st.text(min_size=1, max_size=12), min_size=1, max_size=4), st.data())
def test_any_word_of_any_message_finds_it(tmp_path_factory, words, data):
    async def search(query):
        database = Database(tmp_path_factory.mktemp("data") / "ullage.db")
        await store(database, "it", " ".join(["start", *words]))
        ids = await found(ConversationLibrary(database), query)
        await database.close()
        return ids

    assert asyncio.run(search(f"{data.draw(st.sampled_from(words))} start")) == "it"


async def test_a_hit_has_the_latest_message_and_the_match_in_its_excerpt(database, library):
    await store(database, "a", "A bung.", "Größe " * 30 + "the\nBung hole " + "x " * 200, "Other.")

    [hit] = await library.search("bung")

    assert (hit.seq, hit.excerpt.match) == (2, "Bung")
    assert str(hit.excerpt).startswith("…Größe Größe Größe the Bung hole x")
    assert str(hit.excerpt).endswith("…")


async def test_titles_come_first_and_then_the_newest(database, library):
    await store(database, "titled", "Nothing.", title="The bung")
    for number in range(MAX_HITS + 5):
        await store(database, str(number), "bung")

    hits = await library.search("bung")

    assert [(hit.row.id, hit.seq) for hit in hits[:2]] == [("titled", None), ("54", 1)]
    assert len(hits) == MAX_HITS


async def test_commands_are_found_but_not_output_reasoning_or_sub_agents(database, library):
    call = ToolCall(id="1", name="terminal", arguments='{"command": "make hoops"}')
    reply = AssistantMessage(text="", reasoning="noise", tool_calls=(call,))
    await store(database, "a", reply, ToolResult(call_id="1", name="terminal", text="noise"))
    await store(database, "sub", "noise", parent="a")

    assert (await found(library, "hoops"), await found(library, "noise")) == ("a", "")
    assert [row.id for row in await library.everything()] == ["a"]


async def test_what_is_rewound_is_no_longer_found(database, library):
    await store(database, "a", "oak", "pine")
    assert await found(library, "pine") == "a"

    await store(database, "a", "elm", Rewound(to_seq=1), "ash")

    woods = [wood for wood in ("oak", "pine", "elm", "ash") if await found(library, wood)]
    assert woods == ["oak", "ash"]


async def test_a_long_conversation_is_indexed_in_steps_that_miss_nothing(database, library):
    await store(database, "a", *(f"Word{number}x " * 200 for number in range(1, 1001)))
    await store(database, "a", Rewound(to_seq=900))

    assert await database.run(index_some)
    assert await found(library, "word900x") == "a"

    passages = await database.select("SELECT seq FROM passages ORDER BY id")
    assert [seq for (seq,) in passages] == list(range(1, 901))


async def test_a_turn_is_indexed_when_it_ends(start, provider, home):
    provider.configure(home)
    provider.script("Of oak.")
    chat = await start()

    await chat.ask("Staves?")

    rows = await chat.conversation._state.log.database.select("SELECT terms FROM passages")
    assert [row["terms"] for row in rows] == ["staves ?", "of oak ."]


async def test_a_query_over_the_limit_is_refused(library):
    with pytest.raises(UllageError, match="200 characters"):
        await library.search("a" * 201)
