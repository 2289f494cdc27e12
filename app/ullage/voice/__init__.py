"""Speech to text and back. It has no Qt, and knows nothing of conversations.

The microphone and the recogniser are in `worker`, which runs only as a process of its own.
"""
