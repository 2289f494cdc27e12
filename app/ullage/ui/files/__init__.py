"""The Files pane: a tree, quick open, and a viewer that never changes a file.

Every file is read through the project's daemon. Nothing here is imported until the pane is opened.
"""
