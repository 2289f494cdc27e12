"""The pane in which changes to files are reviewed, and everything that the window does with git.

`title_bar` and `branch_button` load before the agent, so they import `agent.api` and the rest of
this package only when that is used.
"""
