"""Runs conversations: the turn loop, tools, compaction and budgets. Front ends use `api` alone.

It is plain asyncio, and may import everything but the front ends.
"""
