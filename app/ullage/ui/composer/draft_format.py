"""The form in which a draft's attachments and queue are stored. It imports pydantic."""

from ullage.domain.frozen import Frozen
from ullage.domain.messages import Attachment, UserMessage


class StoredExtras(Frozen):
    attachments: tuple[Attachment, ...] = ()
    queued: tuple[UserMessage, ...] = ()
