"""The Help menu, and what the user sees of a fault in Ullage itself.

It loads before the agent, so it may import the agent's API only inside functions.
"""
