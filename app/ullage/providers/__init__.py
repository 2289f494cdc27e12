"""Talks to model providers: one module for each protocol, one client, and error classification.

May import settings and domain.
"""
