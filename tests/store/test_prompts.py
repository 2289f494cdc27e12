from tests.store.logs import store
from ullage.store.records import add_worktree, recent_prompts


async def test_a_project_shares_the_users_own_prompts_with_its_worktrees(database):
    await add_worktree(database, "/worktree", "/project")
    await store(database, "a", "In the project")
    await store(database, "sub", "A task that the model wrote", parent="a")
    await store(database, "b", "In a worktree", workspace="/worktree")
    await store(database, "c", "Elsewhere", workspace="/other")

    for workspace in ("/project", "/worktree"):
        assert await recent_prompts(database, workspace) == ["In a worktree", "In the project"]
