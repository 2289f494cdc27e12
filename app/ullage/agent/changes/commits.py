"""Chooses the files to commit, with a message that the model can draft."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from ullage.agent.changes.git import GitActions
from ullage.agent.changes.review import Review, Scope
from ullage.domain.errors import UllageError
from ullage_daemon.protocol.git import CommitPlan
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.review import ChangedFile

# This is about 6,000 tokens. More of a diff makes a message cost more, and no better.
_PATCH_MAX_CHARS = 24_000


@record
class Committer:
    review: Review
    git: GitActions
    files: Sequence[ChangedFile]
    """All that differ from the last commit."""
    plan: CommitPlan
    offered: list[str]
    """The plan's paths that were reviewed or, if none of them was, all of its paths."""
    possible_user_edits: list[str]
    """The offered paths that changed only while a background command ran."""

    @property
    def chosen(self) -> list[str]:
        """The paths that are committed unless the user chooses others."""
        left_out = {*self.plan.secret_paths, *self.possible_user_edits}
        return [path for path in self.offered if path not in left_out]

    async def draft(self, paths: Sequence[str]) -> str:
        patch = await self.review.patch(paths, _PATCH_MAX_CHARS)
        return await self.git.draft_commit(patch, self.review.turns)


async def prepare_commit(review: Review, git: GitActions, scope: Scope) -> Committer:
    """Find what is uncommitted, and which of it belongs to `scope`."""
    await review.compare(scope)
    reviewed = files = await review.files()
    if scope != "uncommitted":
        await review.compare("uncommitted")
        files = await review.files()
    plan = await git.plan_commit([path for file in files for path in file.paths]) if files else None
    if not (plan and plan.paths):
        message = "There is nothing to commit: any changes are committed, or git ignores them."
        raise UllageError("nothing_to_commit", message)
    is_doubtful = {path: file.may_be_the_users for file in reviewed for path in file.paths}
    # A reviewed file in a submodule stands for the submodule.
    folders = {str(folder) for path in is_doubtful for folder in PurePosixPath(path).parents}
    offered = [path for path in plan.paths if path in is_doubtful or path in folders] or plan.paths
    return Committer(review, git, files, plan, offered, list(filter(is_doubtful.get, offered)))
