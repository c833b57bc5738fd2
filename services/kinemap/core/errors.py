"""Refusals. Each class stands for one gRPC status, and each message gives the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar


class KinemapError(Exception):
    """The base of every error that kinemap raises on purpose."""

    status: ClassVar[str] = "INTERNAL"


class InvalidInput(KinemapError):
    """A request or a file is wrong in itself."""

    status = "INVALID_ARGUMENT"


class NotFound(KinemapError):
    """A run, token or upload does not exist."""

    status = "NOT_FOUND"


class WrongState(KinemapError):
    """The request is sound, but what it names is not in a state to serve it."""

    status = "FAILED_PRECONDITION"


class LimitExceeded(KinemapError):
    """Input or work is past a stated limit, or the disk is full."""

    status = "RESOURCE_EXHAUSTED"


class Cancelled(KinemapError):
    """The run was cancelled."""

    status = "CANCELLED"


class Unauthenticated(KinemapError):
    """The access token is missing or wrong."""

    status = "UNAUTHENTICATED"


class Unavailable(KinemapError):
    """A server, the database or the object store cannot be reached. Trying again may work."""

    status = "UNAVAILABLE"


class Corrupt(KinemapError):
    """Stored data is missing or fails its checksum."""

    status = "DATA_LOSS"


def error_for(status: str, message: str) -> KinemapError:
    """The error that a gRPC status name stands for."""
    classes = {error.status: error for error in KinemapError.__subclasses__()}
    return classes.get(status, KinemapError)(message)


def unknown(what: str, spelling: str, known: Iterable[str]) -> NotFound:
    """Says that there is no such `what`, and offers the closest spellings."""
    folded = {name.casefold(): name for name in known}
    closest = [repr(folded[name]) for name in get_close_matches(spelling.casefold(), folded, n=3, cutoff=0.5)]
    return NotFound(f"no {what} {spelling!r}" + (f"; closest: {', '.join(closest)}" if closest else ""))
