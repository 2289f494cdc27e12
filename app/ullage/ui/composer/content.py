"""A message while it is being written. Unlike a `UserMessage`, it needs no slow import."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment, UserMessage

# Qt takes about half a second to lay out a megabyte, so a longer text is attached instead.
MAX_EDITED_CHARS = 50_000

_OPENING_CHARS = 2_000
_GAP = "\n\n"


@dataclass(frozen=True)
class DraftContent:
    text: str = ""
    attachments: tuple["Attachment", ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text.strip() or self.attachments)

    def __add__(self, more: "DraftContent") -> "DraftContent":
        text = _GAP.join(filter(None, [self.text, more.text]))
        return DraftContent(text, self.attachments + more.attachments)

    def editable(self) -> "DraftContent":
        """A text that is too long for the editor becomes a paste, but for its opening words."""
        if len(self.text) <= MAX_EDITED_CHARS:
            return self
        from ullage.agent.api import pasted

        opening = self.text[:_OPENING_CHARS].rpartition(_GAP)[0]
        rest = self.text.removeprefix(opening + _GAP) if opening else self.text
        return DraftContent(opening, (pasted(rest, None), *self.attachments))

    def message(self) -> "UserMessage":
        from ullage.domain.messages import as_message

        return as_message(self.text, self.attachments)
