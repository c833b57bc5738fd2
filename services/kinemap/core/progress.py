"""How long computations say where they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]  # the share done, and what is being done


def silent(share: float, step: str) -> None:
    """The progress callback of a caller that does not care."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Reports a part's own 0 to 1 as `start` to `end` of the whole."""
    return lambda share, step: progress(start + share * (end - start), step)
