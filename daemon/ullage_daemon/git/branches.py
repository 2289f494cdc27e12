"""Lists, creates and switches branches, without losing a commit or an ignored file."""

from pathlib import PurePosixPath

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git, GitError
from ullage_daemon.protocol.git import Branch, Head, SwitchBranch
from ullage_daemon.protocol.sensitive import is_control_path
from ullage_daemon.snapshots.versions import readable

_HEADS, _REMOTES = "refs/heads/", "refs/remotes/"
_LISTED_MAX_BRANCHES = 5000


def read_head(git: Git) -> Head:
    if branch := git.branch():
        return Head(readable(branch))
    return Head(None, git.query("rev-parse", "--short", "HEAD").strip())


def list_branches(git: Git) -> list[Branch]:
    """List the local branches, and then those that only a remote has, each newest first."""
    listing = git.query(
        *("for-each-ref", "--sort=-committerdate", f"--count={_LISTED_MAX_BRANCHES}"),
        *("--format=%(refname)%00%(symref)%00%(worktreepath)%00", _HEADS, _REMOTES),
    )
    refs = [entry.split("\0") for entry in readable(listing).split("\0\n") if entry]
    local = {
        name: Branch(name, is_in_use=bool(checkout))
        for ref, _, checkout in refs
        if (name := ref.removeprefix(_HEADS)) != ref
    }
    remote = [
        ref.removeprefix(_REMOTES).partition("/")
        for ref, target, _ in refs
        if ref.startswith(_REMOTES) and not target
    ]
    return [*local.values(), *(Branch(name, at) for at, _, name in remote if name not in local)]


def switch_branch(git: Git, request: SwitchBranch) -> list[str]:
    name = request.name
    if name.startswith("-") or git.find("check-ref-format", _HEADS + name) is None:
        raise RefusedError(
            f"{name} can't be a branch's name. Use letters, digits, hyphens and slashes."
        )
    arguments = ["--create", name]
    if not request.is_new:
        ref = f"{_REMOTES}{request.remote}/{name}" if request.remote else _HEADS + name
        arguments = [*arguments, "--track", ref] if request.remote else ["--no-guess", name]
        if git.branch() is None and not git.find("for-each-ref", "--count=1", "--contains=HEAD"):
            raise RefusedError(
                "Your latest commit is on no branch, and would be left behind. Create a branch "
                "for it first."
            )
        if (guarded := guarded_changes(git, "HEAD", ref)) and guarded != request.accepted:
            return guarded
    try:
        git.run("switch", "--no-overwrite-ignore", "--no-recurse-submodules", *arguments)
    except GitError as error:
        raise RefusedError(f"The branch was not switched. Git said:\n{error}") from error
    return []


def guarded_changes(git: Git, old: str, new: str) -> list[str]:
    """List the files that run later, and that going from one commit to another would write.

    The sandbox guards them on disk, but a command can put any content into a commit.
    """
    start = git.commit_id(old) or git.query("hash-object", "-t", "tree", "--stdin").strip()
    names = git.query("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", start, new)
    return [readable(name) for name in names.split("\0") if is_control_path(PurePosixPath(name))]
