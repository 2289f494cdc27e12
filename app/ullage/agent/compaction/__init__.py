"""Keeps a conversation within its window, by carrying out what `ullage.context` decides."""
