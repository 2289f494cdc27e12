"""The model's tools. Each takes a request and gives a `ToolOutput`, or raises `RefusedError`.

`read`, `change`, `patch`, `search` and `terminal` hold the tools, and the rest are their parts.
They may import any other package of the daemon.
"""
