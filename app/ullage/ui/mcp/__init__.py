"""MCP servers in Settings, and the sheet that asks whether to trust a project's.

It loads on first use, and so may import the agent's API.
"""
