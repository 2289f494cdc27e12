"""Images and PDFs, which the app converts, on their way from the disk to the provider."""

import base64
import re

import pytest

from tests.fakes.documents import cell, docx, notebook, paragraph, pdf
from tests.fakes.pictures import noise, opened, picture
from tests.fakes.provider import call
from tests.harness import text_of
from ullage.agent.tools import pdf as pdf_module
from ullage.domain.modes import Mode


def read(path, **more):
    return call("read_file", path=path, **more)


async def test_a_pdf_reads_as_text_by_page(chat, results, project):
    (project / "a.pdf").write_bytes(pdf("Café one\nand more", "Two", "Three"))
    pages = [
        "[Page 1 of 3]\nCafé one\nand more\n",
        "[Page 2 of 3]\nTwo\n",
        "[Page 3 of 3]\nThree\n",
    ]
    asked = {None: pages, 2: pages[1:2], "2-9": pages[1:], "2-": pages[1:], "1, 3": pages[::2]}

    found = await results(chat, *(read("a.pdf", pages=each) for each in asked))

    assert [result.text for result in found] == ["".join(each) for each in asked.values()]
    for result in await results(chat, *(read("a.pdf", pages=p) for p in ("4", "0", "3-1", "x"))):
        assert result.text == 'pages must be like "3" or "1-5", and this PDF has 3.'


async def test_a_long_pdf_is_paged_like_any_text(in_window, results, project, monkeypatch):
    monkeypatch.setattr(pdf_module, "MOST_PAGES", 40)
    pages = ["\n".join(f"page {p} line {n}" for n in range(50)) for p in range(1, 61)]
    (project / "a.pdf").write_bytes(pdf(*pages))
    chat, text, offset = await in_window(16_000), "", 1

    while offset:
        (page,) = await results(chat, read("a.pdf", offset=offset))
        text += page.text
        offset = page.truncated and int(re.search(r"offset=(\d+)", page.text)[1])

    assert re.findall(r"page \d+ line \d+", text) == "\n".join(pages[:40]).splitlines()
    assert "truncated" in text
    assert 'Next: pages="41-60"' in text


async def test_a_page_without_text_is_shown_as_an_image(chat, results, project):
    (project / "a.pdf").write_bytes(pdf("Cover", ""))

    whole, scan = await results(chat, read("a.pdf"), read("a.pdf", pages="2"))

    assert (whole.image, whole.text.splitlines()[-1]) == (None, '[No text. pages="2" shows it.]')
    assert opened(scan.image).getpixel((500, 700)) == (0, 0, 255)


async def test_a_pdf_that_changes_is_read_anew(chat, results, project):
    for word in ("one", "two"):
        (project / "a.pdf").write_bytes(pdf(word))
        assert (await results(chat, read("a.pdf")))[0].text.endswith(f"{word}\n")


async def test_secrets_are_masked_in_every_kind_of_document(chat, results, provider, project):
    secret = "sk-live-4f9a8b7c6d5e4f3a"
    (project / ".env").write_text(f"API_KEY={secret}\n")
    (project / "a.pdf").write_bytes(pdf(f"key {secret}"))
    (project / "a.docx").write_bytes(docx(paragraph(f"key {secret}")))
    (project / "a.ipynb").write_text(notebook(cell("key", {"text": f"key {secret}"})))

    found = await results(chat, read("a.pdf"), read("a.docx"), read("a.ipynb"))

    assert ["key ~masked~" in result.text for result in found] == [True] * 3
    assert secret not in text_of(provider.requests[-1])


async def test_a_large_image_is_scaled_down_and_a_small_one_is_left(chat, results, project):
    files = {
        "big.png": noise((1800, 1200)),
        "tall.png": picture((90, 9000)),
        "small.png": picture(),
    }
    for name, content in (files | {"old.bmp": picture(kind="BMP")}).items():
        (project / name).write_bytes(content)
    assert len(files["big.png"]) > 6_400_000

    big, tall, small, old = await results(chat, *map(read, [*files, "old.bmp"]))

    assert big.text == "Image: 1800x1200, scaled down to 1568x1045."
    assert opened(big.image).size == (1568, 1045)
    assert len(big.image.base64) < 3_000_000
    assert opened(tall.image).height == 1568
    assert base64.b64decode(small.image.base64) == files["small.png"]
    assert (old.text, old.image.media_type) == ("Image: 40x30.", "image/png")


@pytest.mark.parametrize("content", [picture((4000, 300))[:80], b"%PDF-1.7\nand no more"])
async def test_a_damaged_file_says_so(chat, results, project, content):
    (project / "a").write_bytes(content)

    (result,) = await results(chat, read("a"))

    assert (result.is_error, result.image) == (True, None)
    assert "damaged" in result.text


async def test_a_screenshot_is_found_by_the_name_that_people_type(chat, results, project):
    (project / "Screenshot at 9.41\u202fPM.png").write_bytes(picture())

    assert (await results(chat, read("Screenshot at 9.41 PM.png")))[0].image


async def test_a_lookalike_name_is_judged_as_the_file_that_it_leads_to(
    chat, start, results, project, tmp_path
):
    (tmp_path / "outside").write_text("private")
    (project / "a\u00a0b").symlink_to(tmp_path / "outside")

    (result,) = await results(await start(attended=False, mode=Mode.AUTO), read("a b"))

    assert "needs the user's approval" in result.text
