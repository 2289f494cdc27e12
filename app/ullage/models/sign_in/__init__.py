"""Signing in to a provider through the browser, where the provider offers that to any app.

`flow.py` is the way in for front ends. Only `oauth.py` imports the OAuth library, which is slow to
load, and a request whose token is still good does not load it.
"""
