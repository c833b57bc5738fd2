"""One home: its database and its objects."""

import os
from collections.abc import Callable
from contextlib import suppress

from kinemap.core import home
from kinemap.core.errors import Corrupt, InvalidInput, Unavailable
from kinemap.core.settings import Settings
from kinemap.store import lookup, ownership, sqlite
from kinemap.store.cache import Cache, Loaded
from kinemap.store.database import Database
from kinemap.store.location import Location
from kinemap.store.objects import Objects
from kinemap.store.resolver import Resolver
from kinemap.store.run import RunRecord, StoredRun


class Store:
    def __init__(self, settings: Settings, *, migrate: bool = False, restoring: bool = False) -> None:
        """Only while `restoring` may the files be there before the database knows of them."""
        home.prepare(settings.home)
        if not settings.database_url and not os.access(settings.home, os.W_OK | os.X_OK):
            raise InvalidInput(f"cannot use {settings.home} as the home: it is not writable; set KINEMAP_HOME")
        self.settings = settings
        self.database = Database(settings)
        self.objects = Objects(Location.of(settings))
        try:
            version = self.database.version()  # first, as a later format may keep its files differently
            if not restoring:
                with suppress(Unavailable):  # a server may start during an outage; `gc` checks for itself
                    ownership.require_some_known(self.database, self.objects)
            self.database.choose_journal(is_new=not version)
            if migrate:
                self.database.migrate()
            self.database.check_version()
        except Exception as error:
            if not (cause := sqlite.cause_of(error)):
                raise
            fix = "restore a backup into a new home, or set KINEMAP_HOME to another folder"
            raise Corrupt(f"{settings.home / home.DATABASE} is damaged ({cause}); {fix}") from None
        self.resolver = Resolver(self.database)
        self.cache = Cache(settings.cache_mb << 20)

    def find(self, reference: str, *, prefer_unfinished: bool = False) -> RunRecord:
        """A run in any state, read afresh."""
        with self.database.asking() as ask:
            return lookup.find(ask, reference, prefer_unfinished=prefer_unfinished)

    def resolve(self, reference: str) -> StoredRun:
        """A successful run. Touches no SQL once the reference is in use."""
        return StoredRun(self.resolver.resolve(reference), self.objects)

    def loaded(self, reference: str, load: Callable[[StoredRun], Loaded]) -> Loaded:
        """What `load` makes of a successful run, cached under the run and `load` itself, so pass no lambda."""
        run = self.resolve(reference)
        blobs = run.record.artifacts.values()
        return self.cache.get((run.record.id, load), lambda: sum(blob.size for blob in blobs), lambda: load(run))

    def close(self) -> None:
        self.resolver.close()
        self.database.close()
