"""What a remote's address says of its host, and how a pull request is opened there. Pure."""

import re
from typing import NamedTuple
from urllib.parse import quote, urlencode

_URL = re.compile(r"(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>[^/:]+)(?P<port>:\d+)?/(?P<path>.+)")
_SCP_STYLE = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]{2,}):(?!//)(?P<path>.+)")
# These serve ssh on port 443, for networks that block port 22.
_WEB_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
# Servers commonly refuse an address of more than 8 KB.
_ADDRESS_MAX_CHARS = 7500


class HostedRepository(NamedTuple):
    site: str
    """The scheme, the host and any port of its web pages."""
    path: str

    @classmethod
    def at(cls, address: str) -> "HostedRepository | None":
        if not (found := _URL.fullmatch(address) or _SCP_STYLE.fullmatch(address)):
            return None
        scheme, host = found.groupdict().get("scheme"), found["host"].lower()
        if scheme == "file":
            return None
        is_web = scheme in ("http", "https")
        site = f"{scheme}://{host}{found['port'] or ''}" if is_web else ""
        path = found["path"].strip("/").removesuffix(".git")
        return cls(site or f"https://{_WEB_HOSTS.get(host, host)}", path)

    @property
    def url(self) -> str:
        return f"{self.site}/{self.path}"

    @property
    def tool(self) -> str | None:
        """The name of the host's own command-line program."""
        return "gh" if "github" in self.site else "glab" if "gitlab" in self.site else None


class PullRequest(NamedTuple):
    source: HostedRepository
    branch: str
    target: HostedRepository
    """This differs from the source if that is a fork."""
    base: str
    title: str
    body: str

    def arguments(self) -> list[str]:
        """The arguments for the host's tool. With these it asks nothing and pushes nothing."""
        shared = [f"--repo={self.target.url}", f"--title={self.title}"]
        if self.target.tool == "gh":
            branches = [f"--base={self.base}", f"--head={self._head}"]
            return ["pr", "create", *shared, *branches, f"--body={self.body}"]
        branches = [f"--target-branch={self.base}", f"--source-branch={self.branch}"]
        fork = [f"--head={self.source.url}"] * (self.source != self.target)
        description = f"--description={self.body or self.title}"
        return ["mr", "create", *shared, *branches, *fork, description, "--yes"]

    def page(self) -> tuple[str, bool]:
        """Return the address of the host's form, and whether the body is filled in there."""
        if self.source.tool == "glab":
            page, body_key = f"{self.source.url}/-/merge_requests/new", "merge_request[description]"
            named = {"source_branch": self.branch, "target_branch": self.base, "title": self.title}
            fields = {f"merge_request[{key}]": value for key, value in named.items()}
        elif "bitbucket" in self.source.site:
            query = urlencode({"source": self.branch, "dest": self.base})
            return f"{self.source.url}/pull-requests/new?{query}", False
        else:  # Gitea and Forgejo follow GitHub.
            page = f"{self.target.url}/compare/{quote(self.base)}...{quote(self._head, '/:')}"
            body_key, fields = "body", {"expand": "1", "title": self.title}
        whole = f"{page}?{urlencode(fields | {body_key: self.body}, quote_via=quote)}"
        if len(whole) <= _ADDRESS_MAX_CHARS:
            return whole, True
        return f"{page}?{urlencode(fields, quote_via=quote)}", False

    @property
    def _head(self) -> str:
        owner = self.source.path.partition("/")[0]
        return self.branch if self.source == self.target else f"{owner}:{self.branch}"


def without_credentials(address: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", address)
