"""Names to runs without SQL on the query path."""

import threading
import time
from collections.abc import Container

from kinemap.core.errors import KinemapError, Unavailable
from kinemap.store import lookup
from kinemap.store.database import Database
from kinemap.store.run import RunRecord

REFRESH_SECONDS = 0.4  # so that a moved name is noticed within a second
IDLE_SECONDS = 300
MOST_REFERENCES = 256


class Resolver:
    """Remembers the references in use, and looks them up again in the background."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._records: dict[str, RunRecord] = {}
        self._used: dict[str, float] = {}
        self._closed = threading.Event()
        self._refresher: threading.Thread | None = None

    def resolve(self, reference: str) -> RunRecord:
        """The successful run that a name or id stands for."""
        record = self._records.get(reference) or self._look_up(reference)
        self._used[reference] = time.monotonic()
        if self._refresher is None:
            self._refresher = threading.Thread(target=self._refresh, name="resolver", daemon=True)
            self._refresher.start()
        return record

    def forget(self, stale: Container[str | None]) -> None:
        """Drops these names and runs, so that a caller that has just seen one finish or go gets the new state."""
        records = self._records.copy().items()
        self._records = {known: run for known, run in records if known not in stale and run.id not in stale}

    def close(self) -> None:
        self._closed.set()

    def _look_up(self, reference: str) -> RunRecord:
        # Writing to the dictionary that was current beforehand keeps a stale answer from outliving `forget`.
        records = self._records
        with self._database.asking() as ask:
            record = lookup.find(ask, reference)
        record.require_success()
        if reference in records or len(records) < MOST_REFERENCES:
            records[reference] = record
        return record

    def _refresh(self) -> None:
        while not self._closed.wait(REFRESH_SECONDS):
            for reference, used in list(self._used.items()):
                if reference not in self._records or time.monotonic() - used > IDLE_SECONDS:
                    self._drop(reference)
                    continue
                try:
                    self._look_up(reference)
                except Unavailable:
                    break  # queries go on with what is known
                except KinemapError:
                    self._drop(reference)

    def _drop(self, reference: str) -> None:
        self._used.pop(reference, None)
        self._records.pop(reference, None)
