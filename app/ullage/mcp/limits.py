"""What a server can make Ullage hold, and how long it can make a turn wait."""

# Room for a few of the largest images. A message is parsed whole, so this bounds memory.
MESSAGE_MAX_BYTES = 16 * 2**20

# Several times what the largest servers list, and an end to one whose pages never stop.
MOST_TOOLS = 2_000

# How long after a server's start a turn still waits for it. A slower one joins at a later turn,
# unless its tools are known from last time.
FIRST_LISTING_WAIT_S = 10
FRESH_LISTING_WAIT_S = 3

SIGN_IN_TIMEOUT_S = 300

PROJECT_FILE = ".mcp.json"

# Real ones are a few hundred bytes, and all of it has to be read before it is trusted.
PROJECT_FILE_MAX_BYTES = 65_536
