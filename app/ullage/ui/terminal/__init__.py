"""The terminal pane: the user's own shell in the project, through its daemon.

`lines.py`, `screen.py` and `emulator.py` turn output into a grid of cells, and have no Qt in them.
None of its modules is imported until the pane is first opened.
"""

TERMINAL_KEYS = "Ctrl+`"
