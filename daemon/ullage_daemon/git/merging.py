"""Brings a worktree's commits back into the branch of the project that it was made from.

The merge is worked out in git's object store, and the project is only ever moved forward to the
result. So a conflict leaves both checkouts as they were.
"""

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.branches import guarded_changes
from ullage_daemon.git.running import Git, GitError
from ullage_daemon.protocol.git import MergeOutcome
from ullage_daemon.snapshots.versions import readable

_CONFLICT_STATUS, _USAGE_STATUS = 1, 129


def merge_back(worktree: Git, project: Git, accepted: list[str]) -> MergeOutcome:
    if (target := project.branch()) is None:
        raise RefusedError(f"{project.top} is on no branch. Switch to one there, and try again.")
    ours, theirs = (git.query("rev-parse", "HEAD").strip() for git in (project, worktree))
    behind, ahead = worktree.divergence(ours, theirs)
    if not ahead:
        return MergeOutcome(readable(target))
    result = theirs
    if behind:
        result, conflicts = _merged_tree(worktree, ours, theirs)
        if conflicts is not None:
            return MergeOutcome(readable(target), conflicts=conflicts)
    if (guarded := guarded_changes(worktree, ours, result)) and guarded != accepted:
        return MergeOutcome(readable(target), guarded=guarded)
    try:
        if behind:
            signs = project.find("config", "--type=bool", "commit.gpgSign") == "true"
            result = project.run(
                *("commit-tree", *["--gpg-sign"] * signs, "-p", ours, "-p", theirs, result),
                stdin_text=f"Merge branch '{worktree.branch() or theirs}' into {target}\n",
            ).strip()
        project.run("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", result)
    except GitError as error:
        raise RefusedError(
            f"Nothing was brought back, and both sides are as they were. In {project.top}, git "
            f"said:\n{error}"
        ) from error
    return MergeOutcome(readable(target), commits=ahead)


def _merged_tree(git: Git, ours: str, theirs: str) -> tuple[str, list[str] | None]:
    """Return the merged tree's id, and the files that conflict or None if the merge is clean."""
    options = "--write-tree", "--name-only", "--no-messages", "-z"
    try:
        return git.run("merge-tree", *options, ours, theirs).rstrip("\0"), None
    except GitError as error:
        if error.status == _USAGE_STATUS:
            raise RefusedError(
                "Both branches have new commits, and merging them here needs git 2.38. Update "
                "git, or have the model merge the project's branch into this one first."
            ) from error
        if error.status != _CONFLICT_STATUS or not error.output:
            raise
        tree, *names = error.output.rstrip("\0").split("\0")
        return tree, list(map(readable, names))
