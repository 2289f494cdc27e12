"""Git: reading its index and objects, and making commits and worktrees when the user asks."""
