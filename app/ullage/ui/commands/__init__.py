"""The ways to reach every action: the menus, the command palette and the standard actions.

It loads after the first paint, and may import the agent's API only for types or lazily.
"""
