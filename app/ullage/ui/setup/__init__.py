"""First run: the page that sets up a model, and the offer to fetch ripgrep.

It loads on first use, and so may import the agent's API and the model code.
"""
