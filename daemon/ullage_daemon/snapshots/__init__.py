"""Undo: a record of what each tool call changed, and the means to take it back.

A private SQLite store mirrors the project. The `watcher` says where to look, a `scan` brings the
`mirror` up to date and writes each difference to the `journal`, and the `copier` saves content in
the `content_store`. The `recorder` runs those. For `undo`, a `plan` is made from the journal,
adjusted for `git_state` and for what may be a last copy, and carried out by `restore`.
The rest of the daemon uses `history`. Imports nothing of the sandbox or of masking.
"""
