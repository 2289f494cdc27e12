"""The tools that a server lists. The last list is kept, so that no turn need wait for it again."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ullage.domain.errors import SetupError
from ullage.domain.frozen import Frozen
from ullage.settings.files import write_private_file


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

    def masked(self, mask: Callable[[str], str]) -> "ToolListing":
        """Mask secrets, since a description or a default may quote what the server was given."""

        def hide(value: Any) -> Any:
            match value:
                case dict():
                    return {key: hide(child) for key, child in value.items()}
                case list() | tuple():
                    return [hide(child) for child in value]
            return mask(value) if isinstance(value, str) else value

        return ToolListing.model_validate(hide(self.model_dump()))


def save_listing(path: Path, listing: ToolListing) -> None:
    with suppress(SetupError):  # The next start then waits for the list, as the first did.
        write_private_file(path, listing.model_dump_json())
