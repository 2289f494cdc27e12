"""Finds and reads the rules, and the other files, that have been written for models."""
