"""A job waits out an outage of the object store, and so keeps what it has computed."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from kinemap.core.errors import Outage
from kinemap.store.location import Location
from kinemap.store.objects import Blob, Objects

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 8.0
PATIENCE_SECONDS = 600.0  # then the run goes back to its queue, as another machine may be able to reach the store

Result = TypeVar("Result")


class PatientObjects(Objects):
    def __init__(self, location: Location, on_outage: Callable[[Outage | None], None]) -> None:
        """`on_outage` hears of each failure, and gets None when the wait is over."""
        super().__init__(location)
        self._on_outage = on_outage

    def put(self, key: str, path: Path) -> Blob:
        return self._with_backoff(partial(super().put, key, path))

    def download(self, key: str, path: Path) -> None:
        self._with_backoff(partial(super().download, key, path))

    def list(self, prefix: str) -> dict[str, float]:
        return self._with_backoff(partial(super().list, prefix))

    def _with_backoff(self, transfer: Callable[[], Result]) -> Result:
        deadline, pause, has_waited = time.monotonic() + PATIENCE_SECONDS, FIRST_PAUSE_SECONDS, False
        while True:
            try:
                result = transfer()
            except Outage as outage:
                if time.monotonic() > deadline:
                    raise
                self._on_outage(outage)
                time.sleep(pause)
                pause, has_waited = min(2 * pause, LONGEST_PAUSE_SECONDS), True
            else:
                if has_waited:
                    self._on_outage(None)
                return result
