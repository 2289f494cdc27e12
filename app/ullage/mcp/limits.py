"""Limits on the memory that an MCP server can use up, and on how long it can delay a turn."""

# This fits a few of the largest images. A message is parsed whole, so it bounds memory.
MESSAGE_MAX_BYTES = 16 * 2**20

# This is several times the tools of the largest servers, and stops one whose pages never end. It
# holds for a server's prompts and its resources too.
MOST_LISTED = 2_000

# An older server may never answer `server/discover`. One that is only slow to start loses nothing:
# it finds the older handshake waiting as well.
DISCOVER_WAIT_S = 3

# Someone is waiting for the list of prompts or resources, to complete a word.
LIST_WAIT_S = 10

# A turn waits for a server's tools until this long after its start, or for the shorter time if they
# are known from an earlier run. A slower server joins at a later turn.
FIRST_LISTING_WAIT_S = 10
FRESH_LISTING_WAIT_S = 3

SIGN_IN_TIMEOUT_S = 300

PROJECT_FILE = ".mcp.json"

# Real files are a few hundred bytes, and the user has to read all of one before trusting it.
PROJECT_FILE_MAX_BYTES = 65_536
