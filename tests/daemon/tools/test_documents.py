"""Notebooks and Word files, which the daemon converts itself."""

import json

import pytest

from tests.fakes.documents import cell, docx, notebook, paragraph

PLOT = {
    "output_type": "display_data",
    "data": {"image/png": "iVBO" * 300_000, "text/plain": ["<Figure size 640x480>"]},
}
LOG = {"output_type": "stream", "text": [f"epoch {n}\n" for n in range(5000)]}
ERROR = {"output_type": "error", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'é'"]}
TITLE, LOAD, DRAW = cell("# Sales", kind="markdown"), cell("x = 1\ny = 'é'"), cell("plot(x)", PLOT)


def sources(path):
    return [(c["cell_type"], "".join(c["source"])) for c in json.loads(path.read_bytes())["cells"]]


async def test_a_notebook_reads_as_cells_with_their_outputs_clipped(harness):
    harness.put("n.ipynb", notebook(TITLE, DRAW, cell("fail()\n", ERROR), cell("train()", LOG)))
    output = await harness.read("n.ipynb")
    assert output.text.startswith(
        "[Cell 1: markdown]\n# Sales\n"
        "[Cell 2: code]\nplot(x)\n[Output]\n<Figure size 640x480> [image/png not shown]\n"
        "[Cell 3: code]\nfail()\n[Output]\nKeyError: 'é'\n"
        "[Cell 4: code]\ntrain()\n[Output]\nepoch 0\n"
    )
    assert output.text.endswith("epoch 4999\n")
    assert "bytes of output not shown" in output.text
    assert len(output.text) < 2500


@pytest.mark.parametrize(
    "content", ["<<<<<<< HEAD\n{}\n", "[]", '{"cells": [1]}', '{"cells": null}']
)
async def test_a_broken_notebook_is_plain_text_that_can_be_mended(harness, content):
    path = harness.put("n.ipynb", content)
    assert (await harness.read("n.ipynb")).text == content
    await harness.edit("n.ipynb", content, notebook(TITLE))
    assert sources(path) == [("markdown", "# Sales")]


@pytest.mark.parametrize(
    "save",
    [
        notebook,
        lambda *cells: notebook(*cells, indent=None),
        lambda *cells: "\ufeff" + notebook(*cells, indent="\t").replace("\n", "\r\n"),
        lambda *cells: notebook(*cells).replace("é", "\\u00e9").replace("<", "\\u003c"),
    ],
    ids=["Jupyter", "one line", "Windows", "escaped"],
)
async def test_an_edit_by_a_cells_text_changes_no_other_byte(harness, save):
    path = harness.put("n.ipynb", save(TITLE, LOAD, DRAW))
    output = await harness.edit("n.ipynb", "x = 1 \ny", 'x = "2"\nz = 3\ny')
    edited = LOAD | {"source": ['x = "2"\n', "z = 3\n", "y = 'é'"]}
    assert output.text == "Edited n.ipynb."
    assert path.read_bytes().decode() == save(TITLE, edited, DRAW)


async def test_cells_are_chosen_added_and_deleted_by_their_headings(harness):
    title, load, draw = ("markdown", "# Sales"), ("code", "x = 1\ny = 'é'"), ("code", "plot(x)")
    for old, new, expected in [
        ("[Cell 2: code]\nx", "[Cell 2: code]\nw", [title, ("code", "w = 1\ny = 'é'"), draw]),
        ("[Cell 3: code]\nplot(x)", "show(x)", [title, load, ("code", "show(x)")]),
        ("[Cell 3: code]", "[Cell 3: raw]", [title, load, ("raw", "plot(x)")]),
        ("plot(x)", "[Cell 3: code]\nshow(x)", [title, load, ("code", "show(x)")]),
        ("[Cell 3: code]\nplot(x)\n", "", [title, load]),
        (
            "plot(x)",
            "plot(x)\n[Cell: markdown]\nDone.\n",
            [title, load, draw, ("markdown", "Done.")],
        ),
        (
            "[Cell 1: markdown]",
            "[Cell: code]\nimport os\n[Cell 1: markdown]",
            [("code", "import os"), title, load, draw],
        ),
        ("[Cell 1: markdown]\n# Sales", "[Cell 1: raw]\nSales", [("raw", "Sales"), load, draw]),
    ]:
        path = harness.put("n.ipynb", notebook(TITLE, LOAD, DRAW))
        assert not (await harness.edit("n.ipynb", old, new)).is_error, old
        assert sources(path) == expected
        ids = [each["id"] for each in json.loads(path.read_text())["cells"]]
        assert len(set(ids)) == len(ids)


async def test_an_edit_never_reaches_a_notebooks_outputs_or_breaks_its_json(harness):
    path = harness.put("n.ipynb", before := notebook(TITLE, LOAD, DRAW))
    page = await harness.read("n.ipynb")
    for output, words in [
        (await harness.edit("n.ipynb", "x", "w"), "is in cells 2, 3"),
        (await harness.edit("n.ipynb", "Figure", "w"), "inside one cell"),
        (await harness.edit("n.ipynb", "plot(y)", "w"), "at line 7:\nplot(x)"),
        (await harness.edit("n.ipynb", "plot(x)", "plot(x)\n[Output]\n1"), "not part of a cell"),
        (await harness.edit("n.ipynb", '"nbformat": 4,', "oops"), "not be a notebook"),
        (await harness.write("n.ipynb", page.text, seen=page.seen), "not be a notebook"),
        (await harness.write("copy.ipynb", page.text), "be a notebook"),
    ]:
        assert output.is_error
        assert words in output.text
    assert path.read_text() == before

    await harness.edit("n.ipynb", "x", "w", replace_all=True)
    await harness.edit("n.ipynb", '"title": "Sales"', '"title": "Costs"')
    expected = before.replace("x = 1", "w = 1").replace("(x)", "(w)").replace('"Sales"', '"Costs"')
    assert path.read_text() == expected


async def test_a_word_file_reads_as_its_text(harness):
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("Oak", "12"))
    body = (
        paragraph("Prüfung", '<w:pStyle w:val="berschrift2"/><w:tabs><w:tab/></w:tabs>')
        + "<w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>ten</w:delText></w:r></w:del>"
        + "<w:ins><w:r><w:t>twelve &amp;</w:t><w:tab/><w:t>more</w:t></w:r></w:ins>"
        + '<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
        + "<w:p><w:e><w:t>10</w:t></w:e><w:sup><w:t>2</w:t></w:sup></w:p>"
        + paragraph("Item", '<w:numPr><w:ilvl w:val="1"/><w:numId w:val="3"/></w:numPr>')
        + f"<w:sdt><w:sdtContent><w:tbl><w:tr>{cells}</w:tr></w:tbl></w:sdtContent></w:sdt>"
    )
    styles = '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
    notes = '<w:footnote w:id="0"><w:p/></w:footnote>'
    notes += f'<w:footnote w:id="2">{paragraph("Net.")}</w:footnote>'
    harness.put("Terms.DOCX", docx(body, styles=styles, footnotes=notes))

    assert (await harness.read("Terms.DOCX")).text == (
        "## Prüfung\nPay twelve &\tmore[^2]\n10^(2)\n  - Item\n| Oak | 12 |\n[^2]: Net.\n"
    )
    assert (await harness.read("Terms.DOCX", offset=3, limit=1)).text.endswith("[Lines 3-3 of 6]")
    assert "binary" in (await harness.edit("Terms.DOCX", "Oak", "Ash")).text


async def test_a_word_file_that_cant_be_read_says_why(harness):
    whole = docx(paragraph("text"))
    for content, words in [
        (whole[:-30], "damaged"),
        (docx("<w:p>"), "damaged"),
        (docx("<w:p>" * 5000 + "</w:p>" * 5000), "damaged"),
        (b"\xd0\xcf\x11\xe0\0\0", "has a password"),
        (docx(" " * 101 * 2**20), "unpacks to over"),
    ]:
        harness.put("a.docx", content)
        output = await harness.read("a.docx")
        assert output.is_error
        assert words in output.text
