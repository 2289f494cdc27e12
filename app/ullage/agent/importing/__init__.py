"""Imports the conversations of Claude Code and Codex. Their logs are only ever read.

A reader for each turns a log into a `ForeignConversation`. `entries.py` makes that into our events,
`costs.py` and `replay.py` price it, and `importer.py` stores it. `config_files.py` reads their
settings, for `agent/config_import.py`.
"""
