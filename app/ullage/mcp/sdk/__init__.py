"""All that touches the MCP SDK. Importing it takes most of a second, so do that on a thread."""

import logging

# The SDK's failures also reach us as exceptions. Its log would print tracebacks with tokens.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False
