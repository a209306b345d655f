"""How much a tracker may hand over. docs/trackers.md states each of these."""

MEGABYTE = 1 << 20
TICKET_BYTES = MEGABYTE
BOARD_BYTES = 128 * MEGABYTE  # A file that holds a whole board, or one answer of a program.
LIST_BYTES = 16 * MEGABYTE
TICKETS = 100_000
EPIC_DEPTH = 32
SCOPE_GLOBS = 200
GLOB_LENGTH = 300
CALL_SECONDS = 60
LOCK_SECONDS = 15
