"""Makes one text of the files of rules, in the room that a window has for them."""

from collections.abc import Sequence

from ullage.context.calibration import Calibration
from ullage.context.token_features import measure_preamble
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Notice
from ullage.domain.rewrites import Instructions
from ullage_daemon.protocol.workspace import Document

# This is about 16,000 tokens in every request, and several times what projects write.
FILE_MAX_BYTES = 65_536
_ALL_MAX_BYTES = 2 * FILE_MAX_BYTES

# With more than this fixed, a window has no room for a message, a result and a reply.
_FIXED_PERCENT = 70


def rules_text(
    documents: Sequence[Document], room: WindowBudget, fixed: Instructions
) -> tuple[str, list[Notice]]:
    encoded = [document.text.encode() for document in documents]
    max_bytes = FILE_MAX_BYTES
    if not _fit_whole(encoded, room, fixed):
        # What must be cut anyway is cut to leave most of a small window for the work.
        max_bytes = _share_bytes(encoded, min(_ALL_MAX_BYTES, room.window_tokens))
    has_headings = len(documents) > 1 or any("/" in document.name for document in documents)
    texts, cut = [], []
    for document, data in zip(documents, encoded, strict=True):
        text = document.text
        if len(data) > max_bytes:
            text = f"{data[:max_bytes].decode(errors='ignore')}\n[The rest is in {document.name}]"
            cut.append(document.name)
        texts.append(f"## From {document.name}\n{text.strip()}" if has_headings else text)
    message = f"{', '.join(cut)} " + (
        f"are too long: only the first {max_bytes:,} bytes of each are used."
        if cut[1:]
        else f"is too long: only its first {max_bytes:,} bytes are used."
    )
    return "\n\n".join(texts), [Notice(kind="rules", message=message)] if cut else []


def _fit_whole(encoded: list[bytes], room: WindowBudget, fixed: Instructions) -> bool:
    sizes_bytes = [*map(len, encoded)]
    if sum(sizes_bytes) > _ALL_MAX_BYTES or any(size > FILE_MAX_BYTES for size in sizes_bytes):
        return False
    if sum(sizes_bytes) <= room.window_tokens:
        return True
    # The default calibration is used, since a learned one drifts and would move the cut.
    measure = measure_preamble(fixed.system + b"".join(encoded).decode(), fixed.tools)
    return Calibration().tokens(measure) * 100 <= room.window_tokens * _FIXED_PERCENT


def _share_bytes(encoded: list[bytes], room_bytes: int) -> int:
    """The most that any one file gets. Short ones stay whole, and the rest share what is left."""
    for done, size_bytes in enumerate(sorted(map(len, encoded))):
        share_bytes = min(FILE_MAX_BYTES, room_bytes // (len(encoded) - done))
        if size_bytes > share_bytes:
            return share_bytes
        room_bytes -= size_bytes
    return FILE_MAX_BYTES
