"""Tells what a command needs that the sandbox withholds: from its words, or from how it failed.

An error message alone proves nothing, so each path in one is checked against the policy and the
real files before the sandbox is blamed.
"""

import contextlib
import glob
import itertools
import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ullage_daemon.git.index import read_index
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access, AccessKind, Denial, NamedPaths
from ullage_daemon.sandbox import git_settings, references
from ullage_daemon.sandbox.connections import ConnectionGate
from ullage_daemon.sandbox.layout import CommandSpec
from ullage_daemon.sandbox.policy import SHOWS_REAL, Exposure, Policy, is_within, is_within_any
from ullage_daemon.sandbox.toolchains import disk_of, installation_of
from ullage_daemon.workspace import Workspace

# Linux says the first two of a mount, and Seatbelt says the last of everything.
_UNWRITABLE = re.compile(
    r"read-?only (file ?system|database)|\berofs\b|resource busy|\bebusy\b|operation not permitted",
    re.IGNORECASE,
)
_MISSING = re.compile(
    r"no such file|\benoent\b|not found|not exist|doesn't exist|does not appear to be|unable to acc"
    r"|(can't|cannot|could not|couldn't|unable to|failed to) (open|find|read|stat|load|change)"
    r"|operation not permitted",
    re.IGNORECASE,
)
_CREATING = re.compile(r"cannot (create|touch|move)|(not|to) (create|write)|mkdir", re.IGNORECASE)
_UNREACHABLE = re.compile(
    r"network is unreachable|enetunreach|name resolution|could not resolve|eai_again"
    r"|nodename nor servname|unknownhostexception|name or service not known",
    re.IGNORECASE,
)
_NOT_CONNECTED = re.compile(r"refused|not permitted|(to|n't|not) connect", re.IGNORECASE)
_NO_LOGIN = r"\b40[13]\b|unauthori[sz]ed|eneedauth|authentication (failed|required)"
# What a tool says, the file in the home whose absence explains it, and the reason to give.
_UNSANDBOXED_CAUSES = (
    (r"no new privileges|sudo: .*(setuid|owned by uid)", "", "the sandbox grants no privileges"),
    (r"failed to sign the data|couldn't load public key", "", "signing keys are hidden"),
    (r"failed to connect to bus", "", "the desktop's and the system's services are hidden"),
    (r"could not read (username|password)", ".gitconfig", "git's credentials are hidden"),
    (r"gh auth login", ".config/gh", "gh's login is hidden"),
    (r"unable to locate credentials", ".aws", "~/.aws is hidden"),
    (r"no active account|default credentials", ".config/gcloud", "gcloud's login is hidden"),
    (r"localhost:8080|no configuration has been provided", ".kube", "~/.kube is hidden"),
    (r"no password supplied", ".pgpass", "~/.pgpass is hidden"),
    (_NO_LOGIN, ".netrc", "~/.netrc is hidden"),
)
_NO_DISPLAY = re.compile(
    r"(can't|cannot|unable to|could not) (open|connect to) (x )?display", re.IGNORECASE
)
_QUOTED = re.compile(r"""['"`‘“]([^'"`‘’“”\n]+)['"`’”]""")  # noqa: RUF001
_MANIFESTS = {"Cargo.toml", "package.json", "go.mod", "pyproject.toml", "pom.xml", "tsconfig.json"}
_REWRITES_CHECKOUT = re.compile(
    r"\bgit\b[^;|&\n]* (checkout(?! -b \S+ *($|[;&|]))|switch(?! -c \S+ *($|[;&|]))|reset --hard"
    r"|stash(?! list| show)|merge|rebase|pull|cherry-pick|revert|am|bisect)(?![\w-])"
)
_PUSHES = re.compile(r"\bgit\b[^;|&\n]* push\b")
_FAILED_REMOTE = re.compile(r"'(.+)' does not appear to be a git|\nTo (.+)\n.*\(unpacker error\)")
_CROSSES_MOUNTS = re.compile(r"cross-device link|\bexdev\b", re.IGNORECASE)
_NOT_CACHED = re.compile(
    r"enotcached|no_offline_(tarball|meta)|in offline mode|network (connectivity is|was) disabled"
    r"|in our cache",
    re.IGNORECASE,
)
_DOTENV_NAMES = (".env", ".env.local", ".env.development", ".env.development.local", ".env.test")
_DEVICES = ("/dev", "/proc")
# A message may name its path a few lines from its cause, as cargo's do.
_NEARBY_LINES = 4
_MAX_MATCHES, _MAX_NAMED, _MAX_LINES = 1000, 3, 200


@record
class DenialFinder:
    """Finds what one command needs that the sandbox withholds."""

    workspace: Workspace
    policy: Policy
    spec: CommandSpec
    protected: Mapping[Access, str]
    """What is read-only in the project, and why."""
    caches: Sequence[str]
    """The folders in the home in which a write is not expected to reach the user."""
    has_overlays: bool

    @property
    def folder(self) -> str:
        """Where the command starts."""
        return str(self.spec.folder)

    def predict_denial(self, named: NamedPaths) -> Denial | None:
        removed = [self._resolve(p, follow=False) for p in self._expand(named.removed)]
        written = [*map(self._resolve, self._expand(named.written)), *removed]
        if outside := [path for path in written if self._is_written_outside(path)]:
            return Denial((Access("outside"),), self._outside_reason(outside), has_run=False)
        held = [access for access in self.protected if is_within_any(access.target, removed)]
        if denial := self._protected([*held, *self._protecting(written)], has_run=False):
            return denial
        read = (
            path for path in map(self._resolve, self._expand(named.read)) if path not in written
        )
        hidden = map(self._installation_of, filter(self._is_hidden, read))
        return self._hidden(list(hidden), has_run=False)

    def predict_git_denial(self) -> Denial | None:
        """Catch a git command that would skip a read-only file, switch the rest and succeed."""
        uncopied = [access for access in self.protected if access.kind == "uncopied"]
        if not (uncopied and _REWRITES_CHECKOUT.search(self.spec.command)):
            return None
        top = self.workspace.checkout
        index = read_index(top)
        names = {access: os.path.relpath(access.target, top) for access in uncopied}
        tracked = [
            access
            for access, name in names.items()
            if name == "." or index.tracks(name) or index.tracks_under(name)
        ]
        return self._protected(tracked, has_run=False)

    def explain(self, output: str, gate: ConnectionGate, *, failed: bool) -> Denial | str | None:
        """Explain a failure as a denial, or as a note for the model if nothing can be granted."""
        lines = output.splitlines()[-_MAX_LINES:]
        unwritable = self._paths_near(lines, _UNWRITABLE)
        if denial := self._protected(self._protecting(unwritable) or self._named_alone(lines)):
            return denial
        if not failed:
            return None
        if gate.wanted_ssh:
            return _outside_denial("SSH keys are hidden in the sandbox")
        missing = self._paths_near(lines, _MISSING)
        created = self._paths_near(lines, _CREATING, nearby=0)
        outside = [p for p in (*unwritable, *created) if self._is_kept_from_writing(p, missing)]
        if outside:
            return _outside_denial(self._outside_reason(outside[:1]))
        if remotes := self._unwritable_remotes(output):
            return _outside_denial(self._outside_reason(remotes))
        sought = [*missing, *self._referred_to(output, missing)]
        hidden = [path for path in sought if self._is_hidden(path) and not self._holds_mount(path)]
        return (
            self._hidden(list(map(self._project_of, hidden)))
            or self._missing_service(output, gate)
            or self._hint(output, missing)
        )

    def hidden_dotenv_links(self) -> list[str]:
        """Warn of each `.env` link to a hidden file, which programs silently do without."""
        links = filter(os.path.islink, (f"{self.folder}/{name}" for name in _DOTENV_NAMES))
        return [
            f"{self.names([link])} is a link to {target}, which is hidden in the sandbox. "
            f"To ask for it, start a command with `ls {shlex.quote(target)};`"
            for link in links
            if self._is_hidden(target := self._resolve(link))
        ]

    def _referred_to(self, output: str, missing: list[str]) -> Iterator[str]:
        holders = [self.folder, str(self.workspace.checkout), *self.policy.environment_folders()]
        paths = (
            *references.python_sources(output, holders, self.spec.env, self.policy.home),
            *references.node_packages(output, self.folder),
            *references.interpreters(p for p in missing if self.policy.exposure(p) in SHOWS_REAL),
        )
        return map(self._resolve, paths)

    def _unwritable_remotes(self, output: str) -> list[str]:
        """List the folders that a failed push could not write, though its error names no write."""
        if not _PUSHES.search(self.spec.command):
            return []
        remotes = map(self._resolve, map("".join, _FAILED_REMOTE.findall(output)))
        return [path for path in remotes if os.path.isdir(path) and self._is_written_outside(path)]

    def _missing_service(self, output: str, gate: ConnectionGate) -> Denial | None:
        for port in gate.closed_ports if _NOT_CONNECTED.search(output) else ():
            if re.search(rf"([:/]|port ){port}\b", output):
                reason = f"the service on port {port} is outside the sandbox"
                return Denial((Access("port", str(port)),), reason)
        if _UNREACHABLE.search(output) and not gate.has_met_error:
            carried = "what goes through its HTTP proxy" if gate.is_proxy_only else "TCP"
            if gate.is_proxy_only or "unreach" in output.lower():
                return _outside_denial(f"the sandbox's network carries only {carried}")
        if _NO_DISPLAY.search(output) and os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            return _outside_denial("the desktop is hidden in the sandbox")
        for pattern, name, reason in _UNSANDBOXED_CAUSES:
            is_explained = os.path.exists(f"{self.policy.home}/{name}")
            if pattern is _NO_LOGIN and not gate.has_connected:
                continue
            if is_explained and re.search(pattern, output, re.IGNORECASE):
                return _outside_denial(
                    reason if "sandbox" in reason else f"{reason} in the sandbox"
                )
        return None

    def _hint(self, output: str, missing: list[str]) -> str | None:
        for path in missing:
            folder = os.path.dirname(path)
            if self._is_hidden(folder) and not self._holds_mount(folder):
                return f"{self.names([folder])} is hidden in the sandbox"
        disk = disk_of(self.folder) if _CROSSES_MOUNTS.search(output) else None
        if disk is not None and disk == disk_of(tempfile.gettempdir()):
            return (
                "in the sandbox, /tmp and the caches are mounted apart from the project, so a file "
                "can't be renamed or linked between them. Copy it, or set TMPDIR to a folder here"
            )
        if not self.has_overlays and _NOT_CACHED.search(output):
            return (
                "on this system the sandbox can't show the user's package caches, and has its "
                "own. Run it again without the offline option"
            )
        return None

    def _protected(self, needs: list[Access], *, has_run: bool = True) -> Denial | None:
        if not needs:
            return None
        alike = tuple(dict.fromkeys(access for access in needs if access.kind == needs[0].kind))
        names = self.names([access.target for access in alike])
        reason = f"{names} can't be changed in the sandbox, because {self.protected[alike[0]]}"
        return Denial(alike, reason, has_run)

    def _hidden(self, paths: list[str], *, has_run: bool = True) -> Denial | None:
        paths = [p for p in dict.fromkeys(paths) if not is_within_any(os.path.dirname(p), paths)]
        if not paths:
            return None
        is_private = any(self.workspace.is_private(Path(path)) for path in paths)
        kind: AccessKind = "outside" if is_private else "read"
        needs = tuple(Access(kind, path) for path in paths)
        verb = "is" if len(paths) == 1 else "are"
        return Denial(needs, f"{self.names(paths)} {verb} hidden in the sandbox", has_run)

    def _outside_reason(self, paths: list[str]) -> str:
        return (
            f"the sandbox lets nothing outside the project be written, such as {self.names(paths)}"
        )

    def _protecting(self, paths: Sequence[str]) -> list[Access]:
        return [a for a in self.protected if any(is_within(path, a.target) for path in paths)]

    def _named_alone(self, lines: list[str]) -> list[Access]:
        """Find protected files that an error names from another folder, or, as SQLite's, omits."""
        errors = "\n".join(filter(_UNWRITABLE.search, lines))
        if "readonly database" in errors:
            return [access for access in self.protected if access.kind == "uncopied"]
        words = {part for word in _words(errors) if word[0] != "/" for part in word.split("/")}
        # A program that walks a folder names only the last part of the path.
        bare = {name for name in _QUOTED.findall(errors) if "/" not in name and name.strip(".")}
        words |= {"config"} if git_settings.MOUNT_POINT in bare else set()
        return [
            access
            for access in self.protected
            if "/.git/" not in access.target or ".git" in self.spec.command
            if os.path.basename(access.target) in words
            or any(os.path.lexists(f"{access.target}/{name}") for name in bare)
        ]

    def _is_hidden(self, path: str) -> bool:
        if self.policy.exposure(path) not in (Exposure.HIDDEN, Exposure.PRIVATE):
            return False
        is_own = os.path.lexists(self.policy.stand_in(path) or "") or is_within_any(path, _DEVICES)
        is_plain = os.path.isfile(path) or os.path.isdir(path)
        return is_plain and not is_own and path != "/" and os.access(path, os.R_OK)

    def _holds_mount(self, folder: str) -> bool:
        """Whether a folder leads to something visible, and so exists in the sandbox too."""
        return any(is_within(path, folder) for path in (*self.policy.mounts, self.policy.home))

    def _is_written_outside(self, path: str) -> bool:
        top, (exposure, _, _) = self.policy.mount_of(path)
        is_in_project = exposure in (Exposure.WRITE, Exposure.PROTECTED, Exposure.LINK)
        is_scratch = exposure is Exposure.PRIVATE and (
            is_within_any(top, self.caches) or not is_within(top, self.policy.home)
        )
        if is_in_project or is_scratch or exposure is Exposure.CACHE:
            return False
        if is_within_any(path, _DEVICES):
            return False
        # A write that would fail anyway is not the sandbox's doing.
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        return os.access(path, os.W_OK)

    def _is_kept_from_writing(self, path: str, missing: list[str]) -> bool:
        if self.policy.exposure(path) is Exposure.PRIVATE or not self._is_written_outside(path):
            return False
        return path not in missing or self._is_hidden(os.path.dirname(path))

    def _project_of(self, path: str) -> str:
        """Widen a missing file to its project or installation, since all of it will be needed."""
        folder = os.path.dirname(path)
        is_manifest = os.path.basename(path) in _MANIFESTS and not self._holds_mount(folder)
        return folder if is_manifest else self._installation_of(path)

    def _installation_of(self, path: str) -> str:
        tops = installation_of(os.path.dirname(path))
        return next((top for top in tops if not self._holds_mount(top)), path)

    def _paths_near(
        self, lines: list[str], error: re.Pattern[str], nearby: int = _NEARBY_LINES
    ) -> list[str]:
        """The paths that an error's line names, or else the lines around it."""
        paths: dict[str, None] = {}
        for at in (at for at, line in enumerate(lines) if error.search(line)):
            words = list(_words(lines[at]))
            if not any("/" in word for word in words) and not _QUOTED.search(lines[at]):
                around = "\n".join(lines[max(at - nearby, 0) : at + nearby + 1])
                words += (word for word in _words(around) if "/" in word)
            paths |= dict.fromkeys(words)
        return list(dict.fromkeys(map(self._resolve, itertools.islice(paths, _MAX_MATCHES))))

    def _expand(self, patterns: Iterable[str]) -> Iterator[str]:
        for pattern in map(os.path.expanduser, patterns):
            literal = re.sub(r"\[(.)\]", r"\1", pattern)
            if not re.search(r"[*?\[]", re.sub(r"\[.\]", "", pattern)):
                yield literal
            # A pattern that matches all over a hidden folder needs the folder.
            elif self._is_hidden(top := self._resolve(re.split(r"[^/]*[*?\[]", pattern)[0])):
                yield top
            else:
                with contextlib.suppress(OSError, ValueError):
                    matches = glob.iglob(pattern, root_dir=self.folder)
                    yield from itertools.islice(matches, _MAX_MATCHES)

    def _resolve(self, name: str, *, follow: bool = True) -> str:
        name = os.path.expanduser(name.replace("\0", "").removeprefix("file://"))
        path = os.path.join(self.folder, name)
        folder, last = os.path.split(path)
        if is_within_any(path, _DEVICES) and self.policy.exposure(path) is Exposure.HIDDEN:
            return path
        if last in ("", ".", ".."):
            return os.path.realpath(path)
        path = os.path.join(os.path.realpath(folder), last)
        # A command can't follow a link that is hidden, wherever that leads.
        return os.path.realpath(path) if follow and not self._is_hidden(path) else path

    def names(self, paths: Sequence[str]) -> str:
        names = [self.workspace.name(Path(path)) for path in paths[:_MAX_NAMED]]
        home = re.compile(rf"^{re.escape(self.policy.home)}(?=/|$)")
        names = ["the project" if name == "." else home.sub("~", name) for name in names]
        return ", ".join(names) + (" and more" if len(paths) > _MAX_NAMED else "")


def _outside_denial(reason: str) -> Denial:
    return Denial((Access("outside"),), reason)


def _words(text: str) -> Iterator[str]:
    """Whatever may be a path in a message, which may or may not quote one that has spaces."""
    pieces = [*_QUOTED.findall(text), *re.split(r": |\n", text), *re.split(r"""[\s'"`(),]""", text)]
    return filter(None, (piece.strip().rstrip(":") for piece in pieces if len(piece) < 1000))
