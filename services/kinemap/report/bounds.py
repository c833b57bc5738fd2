"""How much of a run a report holds. Each part of the page says what it leaves out."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

ROWS = 20_000  # of a table; a browser still sorts and searches that many at once
POINTS = 600  # of each kind in a figure while nothing is chosen; more only hide each other
NEIGHBOURED = 20_000  # tokens of each kind whose neighbours are listed
CHARACTERS = 1_000_000  # of users' text in one table or figure, since a token may be thousands long

Item = TypeVar("Item")


def leading(items: Iterable[Item], most: int, characters: Callable[[Item], int]) -> list[Item]:
    """The first items: no more than `most`, and no more than fit in CHARACTERS."""
    kept, room = [], CHARACTERS
    for item in islice(items, most):
        room -= characters(item)
        if room < 0:
            break
        kept.append(item)
    return kept
