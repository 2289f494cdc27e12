"""Runs conversations: the turn loop, tools, compaction and budgets. Front ends use `api` alone.

Plain asyncio. May import everything but the two front ends.
"""
