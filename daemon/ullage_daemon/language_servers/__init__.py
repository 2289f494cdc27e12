"""Tells the model of the errors that its edits introduce, with the language servers at hand.

`checker` is the way in. It picks servers from the `table` and gives each a `worker`, which runs it
as a sandboxed `process`, asks through one of the `clients` for a file's errors before and after an
edit, and keeps those that `diagnostics` finds to be new. `sources` picks the other files that the
edit may have broken. The first edit loads this package.
"""
