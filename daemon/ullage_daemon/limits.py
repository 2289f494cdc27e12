"""Every cap that the daemon enforces. A request may ask for less, and never gets more."""

# About 35,000 tokens: a large source file in one read, and still a sixth of a common window.
READ_MAX_BYTES = 131_072

# A command's output gets half of a read's limit, since a long log's middle rarely matters.
TERMINAL_MAX_BYTES = 65_536

# Past this many results, a narrower pattern helps more than further ones.
SEARCH_MAX_RESULTS = 200
SEARCH_TIMEOUT_S = 20

# This is enough of a matching line to recognise it. Minified code has lines of megabytes.
SEARCH_LINE_MAX_BYTES = 300

# Past this many lines either side of a match, reading the file is the better way.
SEARCH_MAX_CONTEXT_LINES = 1000

# Under this, the note that says how to go on would leave no room for a result.
RESULT_MIN_BYTES = 200

# A change holds the file in memory several times over. No source file comes near this.
CHANGE_MAX_BYTES = 8 * 2**20

# Nobody reviews more than this on a card.
DIFF_MAX_BYTES = 262_144

# An edit waits this long for language servers, so that it is answered within 0.3 s in all.
EDIT_CHECK_WAIT_S = 0.25

# The first few errors say what went wrong, and the others mostly follow from them.
EDIT_ERRORS_SHOWN = 5
EDIT_ERROR_MAX_CHARS = 240

# A larger file or change is most likely generated, and would keep a server busy for long.
EDIT_CHECK_MAX_BYTES = 2**20
EDIT_CHECK_MAX_FILES = 20

# These are enough to show that a changed definition has users, and each is checked twice.
EDIT_CHECK_MAX_DEPENDENTS = 5

# Each server may take hundreds of megabytes, and a monorepo could have one for each package.
LANGUAGE_SERVERS_AT_ONCE = 6
LANGUAGE_SERVER_MESSAGE_MAX_BYTES = 8 * 2**20

# rust-analyzer answers only when it has built a project's macros, which can take minutes.
LANGUAGE_SERVER_TIMEOUT_S = 600

# 5 MiB once in base64, which is the most that the strictest provider takes.
IMAGE_MAX_BYTES = 3_932_160

# An image, PDF, Word file or notebook is held whole while it is converted.
DOCUMENT_MAX_BYTES = 100 * 2**20

# The largest change, even if JSON spells its every character as an escape.
MESSAGE_MAX_BYTES = 64 * 2**20

# The default suits most builds and test suites. Work beyond the maximum runs in the background.
COMMAND_DEFAULT_TIMEOUT_S = 120
COMMAND_MAX_TIMEOUT_S = 3600

# A command is stopped when it leaves a disk less than this. It is half of what undo's store leaves.
COMMAND_DISK_RESERVE_BYTES = 512 * 2**20

# Linux takes no single argument or variable over 128 KiB.
COMMAND_MAX_BYTES = 120_000

# A hook's answer may hold a whole file that it has rewritten.
HOOK_OUTPUT_MAX_BYTES = 2**20

# What `read_terminal` can go back to: the latest output of the latest commands that were cut.
SPOOL_MAX_BYTES = 16 * 2**20
SPOOLS_KEPT = 16

# Profiles that load version managers take a second or two; one that takes longer is stuck.
PROFILE_TIMEOUT_S = 4

# Undo's copies leave this much of the disk free, since a full disk stops everything else.
DISK_RESERVE_BYTES = 2**30

# The viewer reads a text through once to number its lines, which at this size takes seconds.
VIEW_MAX_BYTES = 1024 * 2**20
