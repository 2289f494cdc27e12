"""`ullage acp`: the front end for editors, which speaks the Agent Client Protocol.

`server.py` answers the editor's requests, and `session.py` runs one conversation for it. May import
`agent.api` and `domain`. It alone imports the protocol's SDK, which is slow to load.
"""
