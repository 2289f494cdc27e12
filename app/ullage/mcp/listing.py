"""What a server lists. Its last list of tools is kept, so that no turn need wait for it again."""

from collections.abc import Callable
from typing import Any, TypeVar

from ullage.domain.frozen import Frozen
from ullage.domain.text import map_strings

Listed = TypeVar("Listed", bound=Frozen)


class ListedTool(Frozen):
    name: str
    """The name by which the server knows the tool."""
    description: str
    parameters: dict[str, Any]
    claims_read_only: bool = False


class ToolListing(Frozen):
    tools: tuple[ListedTool, ...]
    instructions: str = ""
    """The server's own instructions for using its tools."""
    is_legacy: bool = False
    """Whether the server took the older handshake, which is then tried first the next time."""


class PromptArgument(Frozen):
    name: str
    is_required: bool


class ListedPrompt(Frozen):
    name: str
    description: str
    arguments: tuple[PromptArgument, ...]


class ListedResource(Frozen):
    uri: str
    name: str


def masked(listed: Listed, mask: Callable[[str], str]) -> Listed:
    """Mask secrets, since a description or a default may quote what the server was given."""
    return listed.model_validate(map_strings(listed.model_dump(), mask))
