"""The pane in which changes to files are reviewed and committed, and its title bar buttons.

`title_bar` loads before the agent, so it imports `agent.api` and the pane only when they are used.
"""
