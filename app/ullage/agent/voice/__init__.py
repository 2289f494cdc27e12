"""Joins `ullage.voice` to the settings, the budgets and a conversation."""
