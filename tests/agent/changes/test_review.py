"""What a review shows, and what reverting does to the files."""

import pytest

from tests.harness import Chat, text_of
from ullage.domain.errors import UllageError

LINES = [f"line {number}\n" for number in range(1, 31)]


async def reviewed(chat, scope=None):
    review = chat.conversation.changes.review()
    await review.compare(scope)
    return review, {file.path: file for file in await review.files()}


async def changed_lines(review, file):
    rows = [row for row in await review.rows(file, 0, is_split=False) if row.kind == "changed"]
    return [f"+{row.new.text}" if row.new else f"-{row.old.text}" for row in rows]


async def test_every_kind_of_change_is_listed_and_reverts(chat, turn, project):
    for name in ("gone", "moved", "script"):
        (project / name).write_text(f"{name}\n")
    await turn(
        "rm gone; mv moved here; chmod 755 script; mkdir d; echo 1 > d/new; touch empty; "
        "printf 'a\\0' > binary; ln -s gone link; head -c 9000000 /dev/zero > large"
    )

    review, files = await reviewed(chat)

    notes = {path: " ".join((await review.outline(f)).notes) for path, f in files.items()}
    assert {f.path: (f.status, f.added, f.removed, notes[f.path][:21]) for f in files.values()} == {
        "binary": ("added", 0, 0, "It is not text, so th"),
        "d/new": ("added", 1, 0, ""),
        "empty": ("added", 0, 0, "It is empty."),
        "gone": ("deleted", 0, 1, ""),
        "here": ("renamed", 0, 0, "It was moved, and its"),
        "large": ("added", 0, 0, "It is larger than 8 M"),
        "link": ("added", 1, 0, "It is a symbolic link"),
        "script": ("modified", 0, 0, "Its permissions went "),
    }
    for file in files.values():
        await review.revert(file)
    assert sorted(path.name for path in project.iterdir()) == ["gone", "moved", "script"]
    assert (await chat.conversation.changes.count()).files == 0


async def test_each_scope_shows_its_own_turns_and_none_of_the_users_edits(chat, turn, project):
    file = project / "a"
    file.write_text("".join(LINES))
    await turn("sed -i 's/^line 1$/one/' a")
    file.write_text(file.read_text().replace("line 15", "mine"))
    await turn("sed -i 's/^one/uno/; s/line 30/last/' a")

    async def lines(scope):
        review, files = await reviewed(chat, scope)
        return await changed_lines(review, files["a"]), (
            await review.outline(files["a"])
        ).can_revert

    assert await lines(None) == (["-line 1", "+uno", "-line 30", "+last"], True)
    assert await lines("last") == (["-one", "+uno", "-line 30", "+last"], True)
    assert await lines(1) == (["-line 1", "+one"], False)
    await chat.command("/undo")
    assert await chat.command("/diff last") == "No changes stand."
    assert (await chat.command("/diff")).splitlines()[:4] == [
        "=== a (modified)",
        "@@ Lines 1–4 @@",
        "-line 1",
        "+one",
    ]


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gbk", "\n")]
)
async def test_a_hunk_reverts_to_the_byte_and_comes_back(
    chat, turn, project, provider, encoding, end
):
    def saved(first, last):
        return end.join([first, *map(str.strip, LINES), last]).encode(encoding)

    file = project / "a"
    file.write_bytes(saved("一", "三"))
    (project.parent / "new").write_bytes(saved("二", "四"))
    await turn("cp ../new a")
    review, files = await reviewed(chat)

    reverted = await review.revert(files["a"], hunk=1)
    assert file.read_bytes() == saved("二", "三")
    await review.bring_back(reverted)
    assert file.read_bytes() == saved("二", "四")

    await turn("true")
    told = text_of(provider.requests[-1])
    assert "The user reverted your changes to: a (lines 29–32)" in told
    assert "The user restored your changes to: a" in told


async def test_the_rest_of_a_turn_can_be_undone_after_a_hunk_is_reverted(chat, turn, project):
    (project / "a").write_text("".join(LINES))
    await turn("sed -i 's/^line 1$/one/; s/line 30/last/' a")
    review, files = await reviewed(chat)
    await review.revert(files["a"], hunk=0)

    assert await chat.command("/undo") == "Turn 1 was undone.\nrestored: a"
    assert (project / "a").read_text() == "".join(LINES)


async def test_nothing_is_reverted_over_a_newer_edit(chat, turn, project):
    file = project / "a"
    file.write_text("".join(LINES))
    await turn("sed -i 's/^line 1$/one/; s/line 30/last/' a")
    review, files = await reviewed(chat)
    file.write_text(mine := file.read_text().replace("one", "mine"))

    with pytest.raises(UllageError, match="changed after"):
        await review.revert(files["a"], hunk=0)
    review, files = await reviewed(chat)
    for hunk in (None, 0):
        with pytest.raises(UllageError, match="includes later edits"):
            await review.revert(files["a"], hunk)
    assert file.read_text() == mine

    await review.revert(files["a"], hunk=1)
    assert file.read_text() == "".join(["mine\n", *LINES[1:]])


async def test_a_rename_is_reverted_whole_or_not_at_all(chat, turn, project):
    (project / "old").write_text("text")
    await turn("mv old new")
    review, files = await reviewed(chat)
    (project / "old").write_text("mine")

    with pytest.raises(UllageError, match="changed since"):
        await review.revert(files["new"])

    assert {path.name: path.read_text() for path in project.iterdir()} == {
        "old": "mine",
        "new": "text",
    }


async def test_a_file_that_was_moved_and_edited_is_one_file(chat, turn, project):
    (project / "old").write_text("".join(LINES))
    (project / "other").write_text("unlike\n")
    await turn("sed 's/^line 1$/one/; s/line 30/last/' old > new; rm old other; echo x > made")
    review, files = await reviewed(chat)
    assert {path: (f.status, f.old_path, f.added, f.removed) for path, f in files.items()} == {
        "made": ("added", None, 1, 0),
        "new": ("renamed", "old", 2, 2),
        "other": ("deleted", None, 0, 1),
    }

    await review.revert(files["new"], hunk=0)
    assert (project / "new").read_text() == "".join([*LINES[:-1], "last\n"])
    review, files = await reviewed(chat)
    await review.revert(files["new"])
    assert (project / "old").read_text() == "".join(LINES)
    assert not (project / "new").exists()


async def test_a_moved_file_is_not_reverted_over_the_users_edit(chat, turn, project):
    (project / "old").write_text("".join(LINES))
    await turn("sed 's/line 30/last/' old > new; rm old")
    (project / "new").write_text(mine := "".join(["mine\n", *LINES[1:-1], "last\n"]))
    review, files = await reviewed(chat)

    with pytest.raises(UllageError, match="includes later edits"):
        await review.revert(files["new"])
    assert (project / "new").read_text() == mine


async def test_any_revert_can_be_brought_back_after_a_restart(chat, turn, project, start):
    await turn("printf 1 > a; printf 2 > b")
    review, files = await reviewed(chat)
    first, second = [await review.revert(file) for file in files.values()]

    later = (await start(chat.conversation.id)).conversation.changes.review()
    assert await later.reverts() == [second, first]
    await later.bring_back(first)

    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "1"}
    assert await later.reverts() == [second]


async def test_a_fork_reviews_and_reverts_the_turns_that_it_inherited(chat, turn, project):
    await turn("echo 1 > a")
    fork = Chat(chat.agent, await chat.agent.fork(chat.conversation))
    await turn("echo 2 > parents")
    await turn("echo 3 > forks", fork)

    assert list((await reviewed(fork))[1]) == ["a", "forks"]
    assert list((await reviewed(fork, 2))[1]) == ["forks"]
    review, files = await reviewed(fork, 1)
    await review.revert(files["a"])
    assert list((await reviewed(chat))[1]) == ["parents"]


async def test_many_files_and_rows_come_in_pages(chat, turn):
    await turn("seq 100000 > big; for n in $(seq 300); do echo $n > f$n; done")
    review, files = await reviewed(chat)

    pages = [p async for p in review.pages(files["big"], range(99_851, 100_001), is_split=False)]

    assert len(files) == 301
    assert [len(page) for page in pages] == [100, 50]
    assert pages[-1][-1].new.text == "100000"


async def test_a_file_of_secrets_stays_out_under_its_new_name(chat, turn, project):
    (project / ".env").write_text("A=private\nB=1\nC=1\n")
    await turn("sed s/C=1/C=2/ .env > settings; rm .env")
    review, files = await reviewed(chat)

    rows = await review.rows(files["settings"], 0, is_split=False)

    assert (await review.start_comment(files["settings"], rows)).code == ""
    assert "private" not in await chat.command("/diff")


async def test_secrets_are_kept_out_of_quotes_and_patches(chat, turn, project):
    (project.parent / "key").write_text("API_KEY=hunter2-hunter2-1234\n")
    await turn("cp ../key .env; cp ../key settings.py")
    review, files = await reviewed(chat)

    quotes = [
        await review.start_comment(f, await review.rows(f, 0, is_split=False))
        for f in files.values()
    ]

    assert [quote.for_model for quote in quotes] == [
        "On .env:1:\n",
        "On settings.py:1:\n```diff\n+API_KEY=~masked~\n```\n",
    ]
    patch = await chat.command("/diff")
    assert "+API_KEY=~masked~" in patch
    assert "hunter2" not in patch


async def test_a_comparison_is_not_reused_once_a_file_has_changed(chat, turn, project):
    await turn("echo 1 > a")
    assert (await reviewed(chat))[1]["a"].added == 1

    (project / "a").write_text("1\n2\n")
    assert (await reviewed(chat))[1]["a"].added == 2
    (project / ".gitignore").write_text("a\n")
    assert (await reviewed(chat))[1] == {}
