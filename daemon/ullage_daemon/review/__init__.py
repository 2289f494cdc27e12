"""Review: what change sets did to files, as diffs to page through and to revert parts of.

A turn is read from the snapshots, and the working tree from git. None of this is imported until a
request needs it.
"""
