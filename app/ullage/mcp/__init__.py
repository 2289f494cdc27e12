"""MCP servers: where they are defined, whether they are trusted, and the connections to them.

Only `sdk` imports the MCP SDK, which is slow to load. May import `models` and what is below it.
"""
