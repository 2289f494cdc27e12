"""The meter of how full the context window is. `meter` is painted before the agent loads,
so only `gauge` may import `agent.api`.
"""
