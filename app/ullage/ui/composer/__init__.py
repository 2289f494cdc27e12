"""The box in which a message is written, with its drafts, attachments, pickers and queue.

`composer.py` is in the first paint. Only `suggestions.py` may import the agent's API at the top.
"""
