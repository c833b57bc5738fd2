"""Refusals. Each class stands for one gRPC status, and each message gives the cause and the fix."""

import errno
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar

DISK_FULL = "the disk is full; free some space (`kinemap runs delete`, `kinemap gc`) and try again"


class KinemapError(Exception):
    """The base of every error that kinemap raises on purpose."""

    status: ClassVar[str] = "INTERNAL"


class InvalidInput(KinemapError):
    """A request or a file is wrong in itself."""

    status = "INVALID_ARGUMENT"


class NoEvents(InvalidInput):
    """A log holds none, which is no fault in the export of a quiet day."""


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


class Outage(Unavailable):
    """The database or the object store is away, as opposed to refusing, so work waits for it."""


class Corrupt(KinemapError):
    """Stored data is missing or fails its checksum."""

    status = "DATA_LOSS"


def error_for(status: str, message: str) -> KinemapError:
    """The error that a gRPC status name stands for."""
    classes = {error.status: error for error in KinemapError.__subclasses__()}
    return classes.get(status, KinemapError)(message)


def unknown(what: str, spelling: str, known: Iterable[str]) -> NotFound:
    """Says that there is no such `what`, and offers the closest spellings."""
    folded: dict[str, list[str]] = {}
    for name in dict.fromkeys(known):  # a state `Billed` and an action `BILLED` are equally close
        folded.setdefault(name.casefold(), []).append(name)
    matches = get_close_matches(spelling.casefold(), folded, n=3, cutoff=0.5)
    closest = [repr(name) for match in matches for name in folded[match]][:3]
    return NotFound(f"no {what} {spelling!r}" + (f"; closest: {', '.join(closest)}" if closest else ""))


def newer_format(what: str, found: int, known: int) -> WrongState:
    return WrongState(f"{what} has format version {found}, and this kinemap reads up to {known}; upgrade kinemap")


def frames_of(error: BaseException) -> str:
    """A traceback for a log. It leaves out the error's message, which may quote a user's data."""
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


def explain(error: BaseException) -> KinemapError | None:
    """The refusal that an exception amounts to, or None if it is a fault of the program."""
    if isinstance(error, KinemapError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return LimitExceeded(DISK_FULL)
    if isinstance(error, MemoryError):
        return LimitExceeded("there is not enough memory for this request")
    return None
