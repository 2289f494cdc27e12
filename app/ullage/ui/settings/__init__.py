"""The Settings page, and the code that saves, watches and reloads config.toml.

`config_sync` and `launcher` load before the agent. The rest may import its API.
"""
