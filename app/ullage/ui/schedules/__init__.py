"""Scheduled tasks in the window: the timer that runs them, their page and their form."""
