"""Dictation, calls and attached recordings. Only `controls` is loaded before one is used."""
