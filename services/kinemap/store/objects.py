"""Checksummed files in a folder or an S3 bucket."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import BaseError

from kinemap.core.errors import DISK_FULL, Corrupt, LimitExceeded, Outage, Unavailable
from kinemap.core.home import PRIVATE_FILE, PRIVATE_FOLDER
from kinemap.core.parallel import together
from kinemap.store.location import Location

if TYPE_CHECKING:
    from kinemap.core.settings import Settings

TRIAL_KEY = "trial"
KEYS_REFUSED = "the object store refused access; check KINEMAP_S3_ACCESS_KEY, KINEMAP_S3_SECRET_KEY and their rights"
HASH_BYTES = 4 << 20  # at a time. With the small blocks of `file_digest`, it would keep waiting for the GIL.
PARTS_AT_ONCE = 2  # of 5 MiB each. The time that a part takes to send counts as the store's silence.
# Errors that waiting does not mend: a request that cannot be made, the statuses 3xx and 4xx but for two that ask for
# patience, and a certificate that is not trusted.
_REFUSAL = re.compile(r"builder error|Received redirect|status code: (?!408|429)[34]\d\d|InvalidCertificate")


@dataclass(frozen=True)
class Blob:
    key: str
    size: int
    sha256: str


class Objects:
    """An object is whole before any row names it, and is checked against its checksum whenever it is opened."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._folder = location.folder
        with self._explained():
            self._store = location.connect()

    def check(self) -> None:
        """Writes and deletes a trial object, so that wrong settings show before any run depends on them."""
        with self._explained():
            obstore.put(self._store, TRIAL_KEY, b"")
        self.delete([TRIAL_KEY])

    def put(self, key: str, path: Path) -> Blob:
        with self._explained():
            stored = self._make_room(key)
            obstore.put(self._store, key, path, max_concurrency=PARTS_AT_ONCE)
            if stored:
                stored.chmod(PRIVATE_FILE)
        return _sealed(key, stored or path, flush=bool(stored))

    def move(self, key: str, path: Path, *, flush: bool = True) -> Blob:
        """As `put`, for a scratch file, which a folder takes without a copy. With `flush`, waits for the disk."""
        if not self._folder:
            return self.put(key, path)
        with self._explained():
            self._make_room(key)
            path.chmod(PRIVATE_FILE)
            shutil.move(path, self._folder / key)
        return _sealed(key, self._folder / key, flush=flush)

    @contextmanager
    def open(self, blob: Blob) -> Iterator[Path]:
        """A local file that lasts for the block. A memory map of it lasts longer."""
        with self._local(blob.key) as path:
            try:
                is_sound = _sha256(path) == blob.sha256
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.EIO, errno.EISDIR, errno.ENOTDIR):
                    raise
                is_sound = False
            if not is_sound:
                raise Corrupt(f"the stored file {blob.key} is missing or fails its checksum; restore it, or run again")
            yield path

    def download(self, key: str, path: Path) -> None:
        """Unchecked, and empty if the object is missing."""
        with self._explained(), suppress(FileNotFoundError), path.open("wb") as file:
            file.writelines(obstore.get(self._store, key))

    def list(self, prefix: str) -> dict[str, float]:
        """When each object under the prefix was written, by key. In a folder, half-written ones are included."""
        found = {key: written for page in self.pages(prefix) for key, written in page.items()}
        if self._folder:
            for path in (self._folder / prefix).rglob("*#*"):
                with suppress(FileNotFoundError):  # its writer has just finished
                    found[str(path.relative_to(self._folder))] = path.stat().st_mtime
        return found

    def pages(self, prefix: str) -> Iterator[dict[str, float]]:
        """The whole objects of `list`, fetched only as far as they are read."""
        with self._explained():
            for page in obstore.list(self._store, prefix):
                yield {entry["path"]: entry["last_modified"].timestamp() for entry in page}

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with self._explained(), suppress(FileNotFoundError):
                if self._folder:
                    (self._folder / key).unlink()  # obstore refuses the names of its own half-written files
                else:
                    obstore.delete(self._store, key)
            if self._folder and key.startswith("runs/"):
                for emptied in Path(key).parents[:-2]:
                    with suppress(OSError):
                        (self._folder / emptied).rmdir()

    @contextmanager
    def _local(self, key: str) -> Iterator[Path]:
        if self._folder:
            yield self._folder / key
            return
        with _folder_in(self.location.scratch) as folder:
            self.download(key, folder / "download")
            yield folder / "download"

    def _make_room(self, key: str) -> Path | None:
        """The key's path, if the objects are in a folder."""
        if not self._folder:
            return None
        for above in reversed(Path(key).parents):
            (self._folder / above).mkdir(PRIVATE_FOLDER, exist_ok=True)
        return self._folder / key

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
            cause = str(error).partition("\n")[0].partition(": <?xml")[0]
            if self.location.keys:
                cause = cause.replace(self.location.keys[1], "***")
            failure = Unavailable if self._folder or _REFUSAL.search(str(error)) else Outage
            raise failure(f"the object store is not available: {cause}") from error


def scratch(settings: "Settings") -> AbstractContextManager[Path]:
    """A folder for one piece of work. It is in the home, because /tmp is often small and held in memory."""
    return _folder_in(settings.home / "scratch")


@contextmanager
def _folder_in(parent: Path) -> Iterator[Path]:
    parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _sealed(key: str, path: Path, *, flush: bool) -> Blob:
    with path.open("rb") as file:
        sha256, _ = together(lambda: _sha256(path), lambda: os.fsync(file.fileno()) if flush else None)
    return Blob(key, path.stat().st_size, sha256)


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(HASH_BYTES):
            digest.update(block)
    return digest.hexdigest()
