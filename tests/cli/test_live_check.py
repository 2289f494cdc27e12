import base64
import io
import json
import re

import pytest
from PIL import Image, ImageColor

from tests.fakes.provider import Usage, call, error, reply
from tests.harness import text_of


def levels(run):
    return {line.split()[1]: line.split()[0] for line in run.out.splitlines()}


def colours_in(request):
    data = re.search(rb"(iVBOR[A-Za-z0-9+/=]+)", request.raw)[1]
    used = {
        rgb for _, rgb in Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB").getcolors()
    }
    return [name for name in ImageColor.colormap if ImageColor.getrgb(name) in used]


def sound_model(request):
    if b"iVBOR" in request.raw:
        text = " or ".join(colours_in(request))
    else:
        text = f"The file has one word. It is {json.dumps(request.messages[-1])}."
    return reply(text, reasoning="Hm.", usage=Usage(request.tokens, 20, cached=4_096))


@pytest.mark.parametrize("backend", ["chat_completions", "responses", "messages"])
def test_a_sound_provider_passes_and_only_the_spend_is_kept(ullage, provider, home, backend):
    provider.listed_window = 64_000
    provider.configure(home, api_backend=backend)
    provider.script(reply("", call("read_file", path="word.txt"), reasoning="Hm."))
    provider.respond_with(sound_model)

    run = ullage("doctor", "--live", "fake")

    subjects = ["streaming", "tools", "usage", "caching", "fold", "image", "window", "spent"]
    assert (run.status, levels(run)) == (0, dict.fromkeys(subjects, "ok"))
    assert "64,000 tokens; source: listed" in run.out
    assert 4_096 < provider.requests[0].tokens < 7_000
    assert ["Folded calls" in text_of(r) for r in provider.requests] == [False, False, True, True]
    assert provider.refusals == []
    assert json.loads(ullage("conversations", "--json").out) == []
    assert "fake" in ullage("usage").out


def test_each_lack_is_named(ullage, provider, home):
    provider.configure(home)
    provider.script(reply("No.", usage=None), "I see nothing.")

    run = ullage("doctor", "--live", "fake")

    lacks = dict.fromkeys(["streaming", "usage", "caching", "fold", "image", "window"], "warning")
    assert (run.status, levels(run)) == (1, lacks | {"tools": "problem", "spent": "ok"})


@pytest.mark.parametrize(
    ("disliked", "found"),
    [
        (b"Folded calls", {"fold": "problem", "image": "warning"}),
        (b"iVBOR", {"fold": "ok", "image": "warning"}),
    ],
)
def test_a_refused_fold_or_image_is_named(ullage, provider, home, disliked, found):
    provider.configure(home)
    provider.script(call("read_file", path="word.txt"))
    provider.respond_with(lambda sent: error(400) if disliked in sent.raw else sound_model(sent))

    assert levels(ullage("doctor", "--live", "fake")).items() >= found.items()


def test_a_model_that_never_ends_is_stopped(ullage, provider, home):
    provider.configure(home)
    provider.respond_with(lambda sent: call("read_file", path="word.txt", limit=len(sent.raw)))

    assert levels(ullage("doctor", "--live", "fake"))["tools"] == "warning"
    assert len(provider.requests) <= 6


def test_a_refusal_is_passed_on_and_an_unknown_model_is_a_mistake(ullage, provider, home):
    provider.configure(home)
    provider.script(error(401, "Incorrect API key provided."))

    assert levels(ullage("doctor", "--live", "fake"))["request"] == "problem"
    assert ullage("doctor", "--live", "other").status == 2
