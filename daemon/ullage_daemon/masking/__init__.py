"""Keeps the project's secrets out of results, and leaves its source as it is.

`discovery` finds the files of secrets, and `parsing` takes the secrets from them.
`detection` finds secrets in a text, and `source` clears what is only source. `project` joins these
parts and applies them to the tools' answers.
"""
