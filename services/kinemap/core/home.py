"""A home holds a copy of its user's data, so it is that user's alone."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinemap.core.errors import InvalidInput

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
DATABASE, TOKEN, SOURCES_KEY, LISTENING = "kinemap.db", "token", "sources.key", "listening"
ENTRIES = {
    *(DATABASE + ending for ending in ("", "-wal", "-shm", "-journal", ".lock")),
    *(TOKEN, SOURCES_KEY, LISTENING, "artifacts", "scratch", "numba"),
}


def prepare(home: Path) -> None:
    """Makes the home, or closes one that others can read. A folder that also holds other things keeps its own mode."""
    try:
        home.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        entries = list(home.iterdir())
    except OSError as error:
        raise InvalidInput(f"cannot use {home} as the home: {error.strerror}; set KINEMAP_HOME") from error
    ours = [entry for entry in entries if entry.name in ENTRIES]
    if len(ours) == len(entries):
        _close(home)
    for entry in filter(_close, ours):
        for inner in entry.rglob("*"):
            if not inner.is_symlink():
                _close(inner)


def token(home: Path) -> str:
    """What a server on this home demands if it was given no token."""
    return secret(home, TOKEN)


def secret(home: Path, name: str) -> str:
    """The random text in this file of the home. Whoever needs it first makes it."""
    prepare(home)
    with open(home / name, "a+", opener=open_privately) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (kept := file.read().strip()):
            file.write(kept := secrets.token_hex(24))
        return kept


@contextmanager
def listening(home: Path, host: str, port: int) -> Iterator[None]:
    """Tells the home's clients where its token is wanted. The lock ends with the process, however that ends."""
    (home / LISTENING).mkdir(PRIVATE_FOLDER, exist_ok=True)
    with open(path := home / LISTENING / f"{host} {port}", "w", opener=open_privately) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def listeners(home: Path) -> set[tuple[str, str]]:
    """The host and port of each server that is now running with the home's token."""
    found = set()
    for path in (home / LISTENING).glob("* *"):
        with suppress(OSError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                host, _, port = path.name.partition(" ")
                found.add((host, port))
    return found


def open_privately(path: str | Path, flags: int) -> int:
    """An opener for `open`."""
    return os.open(path, flags, PRIVATE_FILE)


def _close(path: Path) -> bool:
    """Takes away all rights but the owner's, and says whether there were any."""
    with suppress(OSError):  # it has just gone, or is another user's
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o700)
            return True
    return False
