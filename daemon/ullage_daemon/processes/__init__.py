"""Runs commands: their shells, their output, and every process that they start.

Imports `protocol` and the daemon's top-level modules, and nothing of the tools or the sandbox.
"""
