"""The model's tools, and the way from a call to its result.

`base` says what a tool is, `builtin` has a file for each, `registry` knows which of them a
conversation offers, and `runner` carries out a step's calls.
"""
