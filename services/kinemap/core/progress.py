"""How long computations say where they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]  # the share done, and what is being done

WAITING_FOR_STORE = "waiting for the object store"

# Called before each kernel that is not in the cache is compiled, which takes a second or so.
on_compiling: list[Callable[[], None]] = []


def silent(share: float, step: str) -> None:
    """The progress callback of a caller that does not care."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Reports a part's own 0 to 1 as `start` to `end` of the whole."""
    return lambda share, step: progress(start + share * (end - start), step)


class Stretch:
    """The progress of an attempt that may be given up, so that what follows can go on from there."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._reached = progress, 0.0

    def __call__(self, share: float, step: str) -> None:
        self._reached = max(self._reached, share)
        self._progress(self._reached, step)

    @property
    def rest(self) -> Progress:
        return portion(self._progress, self._reached, 1)
