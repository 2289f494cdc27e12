import re

import pytest

from tests.fakes.pictures import picture
from tests.fakes.prompts import BACKENDS
from tests.fakes.provider import call, error
from tests.harness import is_summary, text_of
from tests.store.logs import files_with
from ullage.agent.attachments.images import image_attachment
from ullage.agent.attachments.texts import attach_end, attach_start
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice, Usage
from ullage.domain.messages import Attachment, ToolResult, UserMessage

SHOT = image_attachment("shot.png", picture())
NOTES = Attachment(name="notes.txt", text="The button is off.")
BOTH = UserMessage(text="Why?", attachments=(SHOT, NOTES))
LINES = "\n".join(f"Line {number} of the call." for number in range(5000))


@pytest.fixture
async def chat(start, provider, home):
    provider.configure(home, context_window=100_000)
    return await start()


@pytest.mark.parametrize("backend", BACKENDS)
async def test_images_and_texts_cross_every_protocol(start, provider, home, backend):
    provider.configure(home, api_backend=backend, context_window=100_000)
    provider.script("A square.", "Because.")
    chat = await start()

    first = await chat.ask(UserMessage(text="", attachments=(SHOT,)))
    second = await chat.ask(BOTH)

    assert (first.outcome, second.outcome) == ("completed", "completed")
    assert chat.conversation.title == "shot.png"
    sent = text_of(provider.requests[-1])
    assert sent.count(SHOT.image.base64) == 2
    assert 'Why?\n\n<attachment name="notes.txt">\nThe button is off.\n</attachment>' in sent
    assert chat.conversation.context.current.measure.images == 2
    assert first.last(Usage).estimated_input > 1400


async def test_a_model_that_takes_no_images_goes_on_without_them(chat, start, provider):
    refusal = "messages[1]: unknown variant `image_url`, expected `text`"
    provider.script(error(400, refusal), "I can't see it.", "No.")

    seen = await chat.ask(BOTH)
    await (await start(chat.conversation.id)).ask("Still?")

    assert "refused the images" in seen.last(Notice).message
    for sent in map(text_of, provider.requests[1:]):
        assert SHOT.image.base64 not in sent
        assert "The image is no longer sent" in sent
        assert NOTES.text in sent


@pytest.mark.parametrize("cut", [attach_end, attach_start])
async def test_the_model_is_told_of_a_cut_and_can_recall_the_rest(chat, provider, cut):
    attachment = cut("call.vtt", LINES)
    provider.script("Read.")
    await chat.ask(UserMessage(text="Sum up.", attachments=(NOTES, SHOT, attachment)))
    sent = text_of(provider.requests[0])
    seq, offset = map(int, re.search(r"recall with id=(\d+) and offset=(\d+)", sent).groups())

    provider.script(call("recall", id=seq, offset=offset), call("recall", query="2500"), "Done.")
    rest, found = (await chat.ask("And the rest?")).all(ToolResult)

    assert attachment.extent in sent
    assert attachment.sent_text in sent
    assert "Line 2500 " not in sent
    assert rest.text.startswith(LINES.replace(attachment.sent_text, "")[:1000])
    assert re.search(rf"^{seq} \(offset=\d+\) .*Line 2500 of", found.text, re.MULTILINE)


async def test_a_message_that_is_left_out_takes_its_attachments_with_it(chat, provider):
    provider.script("Seen.", "Gone.")
    await chat.ask(BOTH)

    await chat.conversation.context.mark(chat.seq_of(BOTH), "left_out")
    await chat.ask()

    assert not re.search("shot.png|notes.txt", text_of(provider.requests[-1]))


async def test_a_summary_reads_the_texts_and_only_the_names_of_images(chat, provider):
    provider.respond_with(lambda _: "Noted.")
    await chat.ask(BOTH.model_copy(update={"attachments": (SHOT, attach_end("call.vtt", LINES))}))
    await chat.ask("Next.")

    await chat.conversation.context.compact()
    await chat.ask("Go on.")

    history = "".join(text_of(request) for request in provider.requests if is_summary(request))
    assert "[An image: shot.png]" in history
    assert "Line 4999 " in history
    assert "Line 1 " not in history
    assert SHOT.image.base64 not in history + text_of(provider.requests[-1])


def test_the_command_line_attaches_files_and_tells_of_a_cut(ullage, provider, home, project):
    provider.configure(home)
    provider.script("Seen.")
    (project / "a.png").write_bytes(picture())
    (project / "long.txt").write_text(LINES)

    refused = ullage("--print", "Look.", "--attach", "a.png", "--attach", "gone.txt")
    run = ullage("--print", "Look.", "--attach", "a.png", "--attach", "long.txt")

    assert (refused.status, run.status) == (2, 0)
    assert "gone.txt was not attached" in refused.err
    assert "long.txt: Cut to the first" in run.err
    [sent] = map(text_of, provider.requests)
    assert SHOT.image.base64 in sent
    assert "Line 1 of" in sent


@pytest.mark.parametrize("cut", [attach_end, attach_start])
async def test_secrets_in_an_attached_text_are_neither_sent_nor_stored(
    start, provider, home, project, cut
):
    secret, key = "sk_live_51Hx9QpZ7", "sk-provider-8Jd02kLm"
    (project / ".env").write_text(f"STRIPE_SECRET={secret}\n")
    provider.configure(home, context_window=100_000, api_key=key)
    provider.script("A log.", "Again.")
    chat = await start()
    line = f"used {secret} and {key}"
    message = UserMessage(text="", attachments=(cut("app.log", f"{line}\n{LINES}\n{line}"),))

    await chat.conversation.submit(message)
    await chat.conversation.submit(message)
    await chat.conversation.wait()

    sent = text_of(provider.requests[-1])
    assert sent.count("used ~masked~ and ~masked~") == sent.count("For the rest, call") == 2
    assert files_with(home.data_dir, line) == []


async def test_a_message_with_too_many_attachments_is_refused_whatever_they_are(chat, provider):
    with pytest.raises(UllageError, match="at most 20"):
        await chat.ask(UserMessage(text="", attachments=(NOTES,) * 21))

    assert provider.requests == []
