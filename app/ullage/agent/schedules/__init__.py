"""Scheduled tasks: reading their times, deciding what is due, and running them as conversations."""
