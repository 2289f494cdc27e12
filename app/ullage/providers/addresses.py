"""What a server's address says about it."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit


def host_of(url: str) -> str:
    """Host and port, for messages: never the user name, password or query."""
    return urlsplit(url).netloc.rpartition("@")[2]


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def root_of(base_url: str) -> str:
    """Where a server's own routes begin, beside its OpenAI-style ones."""
    return base_url.rstrip("/").removesuffix("/v1").removesuffix("/api")


def versioned(base_url: str) -> str:
    """Anthropic's own clients add the version to an address, so people often leave it out."""
    bare = urlsplit(base_url).path == "" or base_url.endswith("/anthropic")
    return f"{base_url}/v1" if bare else base_url


@lru_cache
def is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        address = ip_address(name)
    except ValueError:
        return f".{name}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified


@lru_cache
def is_nearby(url: str) -> bool:
    """Whether the host is on this computer or a private network, so probably the user's own."""
    name = urlsplit(url).hostname or ""
    try:
        return not ip_address(name).is_global
    except ValueError:
        return "." not in name or name.endswith((".localhost", ".local", ".lan", ".internal"))
