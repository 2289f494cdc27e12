"""The Context page: what the next request holds, how the context grew, and the window's size.

It loads when the page is opened, so it may import `agent.api`.
"""
