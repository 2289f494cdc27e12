"""The list of conversations, their search, and the ways to start one.

`sidebar.py` is in the first paint. Only `search.py` may import the agent's API at the top.
"""
