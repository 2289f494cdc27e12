"""A model on this computer: its installation, and the llama.cpp that serves it.

May import the rest of `models`, providers, settings and domain.
"""
