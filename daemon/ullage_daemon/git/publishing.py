"""Pushes the current branch, and opens a pull request for it. Neither ever forces anything."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.hosts import HostedRepository, PullRequest, without_credentials
from ullage_daemon.git.running import Git, GitError
from ullage_daemon.protocol.git import OpenedPullRequest, OpenPullRequest, PushPlan
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.snapshots.versions import readable
from ullage_daemon.workspace import Workspace, real_path

_LISTED_COMMITS = 50
# A first push may hold years of history.
_SEARCHED_COMMITS = 1000
# Each of these would otherwise run a program, or read every blob.
_LOG = ("log", "--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-renames")
_TEMPLATES = (
    *(f"{folder}pull_request_template.md" for folder in (".github/", "", "docs/")),
    ".gitlab/merge_request_templates/default.md",
)
_TEMPLATE_MAX_CHARS = 4000


def plan_push(git: Git, workspace: Workspace) -> PushPlan:
    if (branch := git.branch()) is None:
        raise RefusedError("You are on no branch. Create one first.")
    if (commit := git.commit_id("HEAD")) is None:
        raise RefusedError("There is nothing to push yet. Commit first.")
    remote = _push_remote(git, branch)
    addresses = _push_addresses(git, remote)
    for address in addresses:
        _refuse_if_writable(address, git, workspace)
    pushed = git.commit_id(f"refs/remotes/{remote}/{branch}")
    unpushed = [commit, "--not", pushed or f"--remotes={remote}"]
    target_remote, target = _pull_request_target(git, remote)
    tool = target and target.tool
    return PushPlan(
        branch=readable(branch),
        commit=commit,
        remote=remote,
        addresses=list(map(without_credentials, addresses)),
        is_pushed=pushed == commit,
        new_commits=int(git.query("rev-list", "--count", *unpushed)),
        subjects=_log(git, "%s", *unpushed).splitlines(),
        secret_paths=_secret_files(git, unpushed),
        runs_hook=any(hook.name == "pre-push" for hook in git.hooks()),
        repository=target and target.url,
        base=_default_branch(git, target_remote),
        tool=tool if tool and workspace.find_program(tool, git.env.get("PATH")) else None,
    )


def require_plan(git: Git, workspace: Workspace, shown: PushPlan) -> None:
    """Refuse unless the same commit would go to the same place as the user was shown."""
    plans = (shown, plan_push(git, workspace))
    if len({(p.branch, p.commit, p.remote, *p.addresses, p.repository) for p in plans}) > 1:
        raise RefusedError("The branch or its remote has changed since. Close this, and try again.")


def push(git: Git, plan: PushPlan) -> None:
    ref = f"refs/heads/{plan.branch}"
    try:
        git.run("push", "--recurse-submodules=no", "--", plan.remote, f"{ref}:{ref}", hooks=True)
    except GitError as error:
        who = "Git or your pre-push hook" if plan.runs_hook else "Git"
        said = without_credentials(str(error))
        raise RefusedError(f"{plan.branch} was not pushed. {who} said:\n{said}") from error


def track_if_untracked(git: Git, plan: PushPlan) -> None:
    if git.find("config", f"branch.{plan.branch}.remote") is None:
        git.find("branch", f"--set-upstream-to=refs/remotes/{plan.remote}/{plan.branch}")


def describe_branch(git: Git, plan: PushPlan) -> str:
    """Return what a pull request is drafted from. It has yet to be masked."""
    base = git.commit_id(f"refs/remotes/{_pull_request_target(git, plan.remote)[0]}/{plan.base}")
    start = base or git.commit_id(f"refs/heads/{plan.base}")
    commits = [plan.commit, *([f"^{start}"] if start else [])]
    text = f"The commits, newest first:\n{_log(git, '%n%B', '--stat=100,80,20', *commits)}"
    for name in git.query("ls-tree", "-r", "-z", "--name-only", plan.commit).split("\0"):
        if name.lower() in _TEMPLATES:
            lines = git.query("cat-file", "blob", f"{plan.commit}:{name}")[:_TEMPLATE_MAX_CHARS]
            return f"The project's template:\n{readable(lines)}\n\n{text}"
    return text


def open_pull_request(git: Git, workspace: Workspace, asked: OpenPullRequest) -> OpenedPullRequest:
    plan = asked.plan
    source = HostedRepository.at(_push_addresses(git, plan.remote)[0])
    target = _pull_request_target(git, plan.remote)[1]
    if not (source and target):
        raise RefusedError(f"{plan.remote} is a folder, which takes no pull requests.")
    request = PullRequest(source, plan.branch, target, asked.base, asked.title, asked.body)
    program = target.tool and workspace.find_program(target.tool, git.env.get("PATH"))
    if asked.in_browser or not program:
        page, has_body = request.page()
        return OpenedPullRequest(page, is_created=False, has_body=has_body)
    try:
        said = git.run_tool(program, *request.arguments())
    except GitError as error:
        raise RefusedError(f"No pull request was opened. {target.tool} said:\n{error}") from error
    addresses = re.findall(r"^\s*(https?://\S+)\s*$", said, re.MULTILINE) or [target.url]
    return OpenedPullRequest(addresses[-1], is_created=True)


def _push_remote(git: Git, branch: str) -> str:
    """Choose the remote as `git push` does, but never an address that has no name."""
    remotes = git.query("remote").splitlines()
    keys = f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"
    for name in (*(git.find("config", key) for key in keys), "origin", *remotes):
        if name and name in remotes:
            return name
    raise RefusedError("This repository has no remote. Add one: `git remote add origin ADDRESS`.")


def _push_addresses(git: Git, remote: str) -> list[str]:
    return git.query("remote", "get-url", "--push", "--all", "--", remote).splitlines()


def _refuse_if_writable(address: str, git: Git, workspace: Workspace) -> None:
    """A push to a folder runs that repository's hooks, so commands must not be able to write it."""
    if address.startswith("file://"):
        address = "/" + unquote(address).removeprefix("file://").partition("/")[2]
    elif re.match(r"[^/\\]{2,}:", address):
        return
    repository = workspace.repository()
    assert repository
    writable = [repository.top, repository.shared_dir, *repository.other_checkouts()]
    writable += [*workspace.private, workspace.sandbox_temp_dir]
    if repository.shared_dir.name == ".git":
        writable.append(repository.shared_dir.parent)
    named = address if address.startswith("~") else str(git.top / address)
    # Git tries the name with each of these endings.
    places = [real_path(Path(named.rstrip("/") + ending)) for ending in ("", "/.git", ".git")]
    if not (found := [place for place in places if place.exists()]):
        raise RefusedError(f"The remote is {address}, and there is no repository there.")
    if any(place.is_relative_to(folder) for place in found for folder in writable):
        raise RefusedError(
            f"The remote {address} is in a folder that the model can write to, and a push would "
            "run its hooks outside the sandbox. If you trust it, push from a terminal."
        )


def _pull_request_target(git: Git, remote: str) -> tuple[str, HostedRepository | None]:
    """Return the remote that takes the pull request, which for a fork is `upstream`."""
    own = HostedRepository.at(_push_addresses(git, remote)[0])
    upstream = HostedRepository.at(git.find("remote", "get-url", "upstream") or "")
    is_fork = own and upstream and own.site == upstream.site
    return ("upstream", upstream) if is_fork else (remote, own)


def _default_branch(git: Git, remote: str) -> str:
    prefix = f"refs/remotes/{remote}/"
    if head := git.find("symbolic-ref", f"{prefix}HEAD"):
        return readable(head.removeprefix(prefix))
    usual = ((at, name) for at in (prefix, "refs/heads/") for name in ("main", "master"))
    return next((name for at, name in usual if git.commit_id(at + name)), "main")


def _secret_files(git: Git, commits: list[str]) -> list[str]:
    options = "--format=", "-z", "--name-only", "--diff-filter=AM"
    listing = git.query(*_LOG, *options, f"--max-count={_SEARCHED_COMMITS}", *commits, "--")
    names = set(filter(None, listing.split("\0")))
    return sorted(readable(n) for n in names if has_secret_name(PurePosixPath(n)))


def _log(git: Git, layout: str, *arguments: str) -> str:
    limit = f"--max-count={_LISTED_COMMITS}"
    return readable(git.query(*_LOG, f"--format={layout}", limit, *arguments, "--"))
