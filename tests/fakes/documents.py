"""Small PDF, Word and notebook files for tests."""

import io
import json
import zipfile
import zlib

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def pdf(*pages):
    """Each page is its lines of text. One with none is filled with blue."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 600 800] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        shown = " ".join(f"({line}) '" for line in page.splitlines())
        drawing = f"BT /F 9 Tf 12 TL 40 780 Td {shown} ET" if page else "0 0 1 rg 0 0 600 800 re f"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R "
            "/Resources << /Font << /F 3 0 R >> >> >>",
            f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        ]
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF"
    return (text + table + trailer).encode("cp1252")


def docx(body, **other_parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, inner in {"document": f"<w:body>{body}</w:body>", **other_parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {_WORD}>{inner}</w:{name}>")
    return data.getvalue()


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def cell(source, *outputs, kind="code"):
    fields = {"cell_type": kind, "id": f"{zlib.crc32(source.encode()):x}", "metadata": {}}
    if kind == "code":
        fields |= {"execution_count": 1, "outputs": list(outputs)}
    return fields | {"source": source.splitlines(keepends=True)}


def notebook(*cells, indent=1):
    fields = {"cells": cells, "metadata": {"title": "Sales"}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(fields, indent=indent, ensure_ascii=False) + "\n"
