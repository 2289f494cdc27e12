"""A project's location, which is an absolute folder or `ssh://[user@]host[:port]/path`."""

from urllib.parse import quote, unquote, urlsplit

from ullage.domain.errors import SetupError

SSH = "ssh://"


def is_remote(location: str) -> bool:
    return location.startswith(SSH)


def authority_of(location: str) -> str:
    """The `[user@]host[:port]` of a remote location, as it is written."""
    return location.removeprefix(SSH).partition("/")[0]


def folder_of(location: str) -> str:
    """The folder as its own machine names it, which may start with `~`."""
    if not is_remote(location):
        return location
    path = unquote(location.removeprefix(SSH).partition("/")[2])
    return path if path.startswith("~") else f"/{path}"


def on_same_machine(location: str, folder: str) -> str:
    """The location of another absolute folder there."""
    return SSH + authority_of(location) + quote(folder) if is_remote(location) else folder


def ssh_destination(location: str) -> tuple[str, int | None]:
    """The destination and the port to give `ssh`, or a `SetupError` that shows the right form."""
    authority = authority_of(location)
    try:
        parts = urlsplit(f"//{authority}")
        port = parts.port
    except ValueError:
        parts = None
    if not (parts and parts.hostname) or location == SSH + authority or authority.startswith("-"):
        raise SetupError(
            "bad_location",
            f"{location} names no folder on another machine. "
            "Write it as ssh://[user@]host[:port]/path, or ssh://host/~/path from the home folder.",
        )
    # `hostname` is in lower case, and names in ssh's configuration need not be.
    user, at, address = authority.rpartition("@")
    host = address.rpartition(":")[0] if port is not None else address
    return unquote(user) + at + host.strip("[]"), port
