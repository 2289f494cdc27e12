"""`write_file` replaces only what the model has seen, and an edit needs no more than a match."""

import re

from tests.agent.scripts import printing, work
from tests.fakes.provider import call, calls
from tests.harness import is_summary
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, Fold

TEN_LINES = "".join(f"line {n}\n" for n in range(1, 11))
WRITE = call("write_file", path="a", content="new\n")
EDIT = call("edit_file", path="a", old_text="line 2", new_text="two")


def read(**more):
    return call("read_file", path="a", **more)


async def test_a_write_needs_all_of_the_file_as_it_is_now(start, chat, results, project):
    sed = call("terminal", command="sed -i s/9/nine/ a")
    for steps, refusal in [
        ([], "you have not read it"),
        ([EDIT], "you have not read it"),
        ([call("ripgrep", pattern="line")], "you have not read it"),
        ([read(limit=5)], "parts that you have not read"),
        ([read(offset=6)], "parts that you have not read"),
        ([read(byte=1)], "parts that you have not read"),
        ([read(limit=4), read(offset=6)], "parts that you have not read"),
        ([read(limit=5), EDIT], "Read it again"),
        ([read(), sed], "has changed since you read it"),
        ([read(), sed, EDIT], "has changed since you read it"),
        ([read(limit=5), sed, read(offset=6)], "parts that you have not read"),
        ([read()], None),
        ([read(), EDIT], None),
        ([read(), read(limit=1)], None),
        ([read(offset=4), read(limit=5)], None),
        ([calls(read(limit=5), read(offset=6))], None),
        ([read(), call("write_file", path="a", content="mine")], None),
        ([call("terminal", command=": > a")], None),
    ]:
        (project / "a").write_text(TEN_LINES)
        *before, written = await results(await start(mode=Mode.FULL), *steps, WRITE)

        assert not any(result.is_error for result in before)
        assert (refusal or "Wrote a.") in written.text, steps
        assert ((project / "a").read_text() == "new\n") == (refusal is None)


async def test_a_write_beside_its_read_was_made_without_it(chat, results, project):
    (project / "a").write_text(TEN_LINES)

    _, blind, informed = await results(chat, calls(read(), WRITE), WRITE)

    assert (blind.is_error, informed.is_error) == (True, False)


async def test_a_file_that_the_model_wrote_is_its_own_at_once(chat, results, project):
    await results(chat, calls(call("write_file", path="a", content=TEN_LINES), EDIT, WRITE))

    assert (project / "a").read_text() == "new\n"


async def test_a_cut_page_is_not_written_back(in_window, results, project):
    (project / "a").write_text(text := "".join(f"value_{n} = {n}\n" for n in range(6000)))
    chat = await in_window(32_000)
    (page,) = await results(chat, read())
    assert page.truncated

    for content in (page.text, page.text.rpartition("\n[")[0]):
        (refused,) = await results(chat, call("write_file", path="a", content=content))
        assert refused.is_error
    assert (project / "a").read_text() == text


async def test_pages_that_were_cut_to_fit_add_up_to_the_whole(in_window, provider, project):
    (project / "a").write_text("".join(f"{n:x}{n * 7919:x}\n" for n in range(6000)) + "z9" * 9000)
    chat = await in_window(16_000)

    def respond(request):
        if is_summary(request):
            return "A summary."
        last = chat.seen.all(ToolResult)[-1:]
        if last and last[0].name == "write_file":
            return "Done."
        place = re.findall(r"(offset|byte)=(\d+)", last[0].text) if last else [("offset", 1)]
        return read(**{name: int(value) for name, value in place}) if place else WRITE

    provider.respond_with(respond)
    seen = await chat.ask()

    assert len(seen.all(ToolResult)) > 5
    assert seen.all(Fold)
    assert (project / "a").read_text() == "new\n"


async def test_the_record_outlives_a_compaction_and_a_restart(chat, start, results, project):
    for name in ("whole", "part", "halves"):
        (project / name).write_text(TEN_LINES)
    await results(
        chat,
        call("read_file", path="whole"),
        call("read_file", path="part", limit=5),
        call("read_file", path="halves", limit=5),
        *(printing(2000, f"mark{n}") for n in range(3)),
    )
    await chat.ask()
    await chat.command("/compact")
    await chat.conversation.wait()
    assert chat.seen.all(Compaction)
    await chat.agent.close()

    _, *written = await results(
        await start(chat.conversation.id, mode=Mode.FULL),
        call("read_file", path="halves", offset=6),
        *(call("write_file", path=name, content="new") for name in ("whole", "part", "halves")),
    )

    assert [result.is_error for result in written] == [False, True, False]


async def test_a_matching_edit_is_made_after_a_command_changed_the_file(chat, results, project):
    (project / "a").write_text("def f():\n  return 1\nx = 2\n")
    formatter = call("terminal", command="sed -i 's/^  /    /; s/x/y/' a")
    edit = call(
        "edit_file", path="a", old_text="def f():\n  return 1", new_text="def f():\n  return 3"
    )

    await results(chat, read(), formatter, edit)

    assert (project / "a").read_text() == "def f():\n    return 3\ny = 2\n"


async def test_an_approved_edit_is_not_made_on_other_text(chat, start, provider, project):
    (project / "a").write_text(TEN_LINES)
    chat = await start(mode=Mode.ASK)
    work(provider, EDIT)
    await chat.conversation.submit("Edit.")
    request = await chat.until_seen(ApprovalRequest)

    (project / "a").write_text("another line 2\n")
    chat.conversation.answer(request.call_id, Answer(Verdict.ONCE))
    await chat.conversation.wait()

    assert chat.seen.last(ToolResult).is_error
    assert (project / "a").read_text() == "another line 2\n"


async def test_the_unlisted_arguments_are_taken(chat, results, provider, project):
    (project / "a").write_bytes(b"a b b\r\n")
    edits = [
        {"old_text": "a", "new_text": "c"},
        {"old_text": "b", "new_text": "d", "replace_all": True},
    ]
    stray = [{"old_text": "c", "new_text": "e", "path": "b"}]

    *made, refused, found = await results(
        chat,
        call("edit_file", path="a", edits=edits),
        call("edit_file", path="a", old_text="d", new_text="D", expected_count=2),
        call("write_file", path="a", content="c D D\n", line_ends="LF"),
        call("edit_file", path="a", edits=stray),
        call("ripgrep", pattern="d", ignore_case=True, count=True, context=2, limit=0),
    )

    assert [result.is_error for result in (*made, refused)] == [False, False, False, True]
    assert (project / "a").read_bytes() == b"c D D\n"
    assert found.text == "a:1"
    listed = str(provider.requests[0].body["tools"])
    assert not re.search("edits|expected_count|line_ends|'pages'|file_type|apply_patch", listed)
