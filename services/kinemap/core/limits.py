"""Limits on input, set well above real use. docs/limits.md states each one."""

from kinemap.core.errors import InvalidInput, LimitExceeded

FILE_BYTES = 4 << 30  # also after gunzip
FILES = 10_000  # of one log
UPLOAD_BYTES = 32 << 30  # of a log for windows. An upload to S3 has at most 10,000 parts, of 5 MiB here
EVENTS = 200_000_000
WINDOWED_EVENTS = 2_000_000_000
WINDOW_EVENTS = 1000, 100_000_000
VOCABULARY = 5_000_000
TOKEN_CHARACTERS = 4096
ACTION_LOGS = 16  # of one alignment
DIMENSIONS = 4096
STATES = 1_000_000
CASE_STATES = 1000  # in a space of cases
CASE_LAWS = 10_000
BATCH = 1024
NEIGHBOURS = 1000
NESTING = 64  # of XML elements, and of objects inside a JSON event
QUEUED_RUNS = 10_000
NAME_CHARACTERS = 128
PAGE_SIZE = 1000
WAIT_GROUPS = 1000
WAIT_ROWS = 30_000
REPLY_BYTES = 3 << 20  # gRPC clients refuse a message over 4 MiB unless told otherwise
CHUNK_BYTES = 1 << 20  # of a streamed file, in either direction


def at_most(field: str, value: float, limit: float) -> None:
    """Refuses a size that is past its limit."""
    if value > limit:
        raise LimitExceeded(f"{field} is {value:,}, past the limit of {limit:,}")


def within(field: str, value: float, low: float, high: float) -> None:
    """Refuses a setting outside its range, NaN included."""
    if not low <= value <= high:
        raise InvalidInput(f"{field} must be from {low:,} to {high:,}, not {value:,}")
