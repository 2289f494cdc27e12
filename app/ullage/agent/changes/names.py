"""What the daemon calls things: a turn's changes, and the folder of a project's location."""

from urllib.parse import unquote


def change_set_name(conversation_id: str, turn: int, reversals: int = 0) -> str:
    """The name of what a turn changed, or of what an undo of it did."""
    return f"{conversation_id}:{turn}:{reversals}"


def host_of_location(location: str) -> str:
    """Such as `ssh://host`, or nothing for this machine."""
    return "/".join(location.split("/")[:3]) if location.startswith("ssh://") else ""


def folder_of_location(location: str) -> str:
    if not (host := host_of_location(location)):
        return location
    path = unquote(location.removeprefix(host))
    return path[1:] if path.startswith("/~") else path
