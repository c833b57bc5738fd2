"""Checksummed files in a folder or an S3 bucket."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from kinemap.core.errors import DISK_FULL, Corrupt, LimitExceeded, Unavailable
from kinemap.core.settings import Settings, reveal

RETRY_SECONDS = 15  # then the request fails as UNAVAILABLE, and a job is attempted again
TRIAL_KEY = "trial"
KEYS_REFUSED = "the object store refused access; check KINEMAP_S3_ACCESS_KEY, KINEMAP_S3_SECRET_KEY and their rights"


@dataclass(frozen=True)
class Blob:
    key: str
    size: int
    sha256: str


class Objects:
    """An object appears whole or not at all, and is checked against its checksum whenever it is opened."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = None if settings.s3_url else settings.home / "artifacts"
        with self._explained():
            self._store = LocalStore(self._folder, mkdir=True) if self._folder else _bucket(settings)

    def check(self) -> None:
        """Writes and deletes a trial object, so that wrong settings show before any run depends on them."""
        with self._explained():
            obstore.put(self._store, TRIAL_KEY, b"")
        self.delete([TRIAL_KEY])

    def put(self, key: str, path: Path) -> Blob:
        with self._explained():
            obstore.put(self._store, key, path)
        if self._folder:
            with (self._folder / key).open("rb") as file:
                os.fsync(file.fileno())  # a row will soon promise that this file exists
        return Blob(key, path.stat().st_size, _sha256(path))

    @contextmanager
    def open(self, blob: Blob) -> Iterator[Path]:
        """A local file that lasts for the block. A memory map of it lasts longer."""
        with self._local(blob.key) as path:
            if not path.is_file() or _sha256(path) != blob.sha256:
                raise Corrupt(f"the stored file {blob.key} is missing or fails its checksum; restore it, or run again")
            yield path

    def list(self, prefix: str) -> dict[str, float]:
        """When each object under the prefix was written, by key."""
        with self._explained():
            found = obstore.list(self._store, prefix).collect()
        return {entry["path"]: entry["last_modified"].timestamp() for entry in found}

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with self._explained(), suppress(FileNotFoundError):
                obstore.delete(self._store, key)
            if self._folder and key.startswith("runs/"):
                for emptied in (self._folder / key).parents[:2]:
                    with suppress(OSError):
                        emptied.rmdir()

    @contextmanager
    def _local(self, key: str) -> Iterator[Path]:
        if self._folder:
            yield self._folder / key
            return
        with scratch(self._settings) as folder:
            path = folder / "download"
            with self._explained(), suppress(FileNotFoundError), path.open("wb") as file:
                file.writelines(obstore.get(self._store, key))
            yield path

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            # obstore passes on the operating system's words, not its number.
            if "No space left" in str(error) or "quota exceeded" in str(error):
                raise LimitExceeded(DISK_FULL) from error
            if "403 Forbidden" in str(error):
                raise Unavailable(KEYS_REFUSED) from None  # some stores' replies repeat the key
            cause = self._settings.redact(str(error)).partition("\n")[0].partition(": <?xml")[0]
            raise Unavailable(f"the object store is not available: {cause}") from error


@contextmanager
def scratch(settings: Settings) -> Iterator[Path]:
    """A folder for one piece of work. It is in the home, because /tmp is often small and held in memory."""
    parent = settings.home / "scratch"
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _bucket(settings: Settings) -> S3Store:
    config: Any = {
        "endpoint": settings.s3_endpoint,
        "region": settings.s3_region,
        "access_key_id": reveal(settings.s3_access_key),
        "secret_access_key": reveal(settings.s3_secret_key),
    }
    return S3Store.from_url(
        str(settings.s3_url),
        config={key: value for key, value in config.items() if value},  # type: ignore[arg-type]
        client_options={"allow_http": (settings.s3_endpoint or "").startswith("http://"), "timeout": "10m"},
        retry_config={"max_retries": 10, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
    )
