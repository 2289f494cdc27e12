"""Hooks: commands that the user or a project has Ullage run at points of a conversation.

The format is the one that Claude Code, Codex and Grok Build share. Nothing here is imported until a
file mentions hooks.
"""
