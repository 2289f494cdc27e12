"""Everything Qt, one folder a feature. Of the agent, it imports only `agent.api`.

What is needed for the first paint imports only Qt; the agent is loaded afterwards.
"""
