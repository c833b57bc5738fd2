"""Which workers are alive, and what each one does."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from kinemap.store.store import Store
from kinemap.store.tables import workers

FORGET_SECONDS = 3600  # a silent worker's row is then removed; it writes another if it wakes


def new_worker_id() -> str:
    return f"worker-{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Duties:
    """What one worker does. A server's worker shares a queue with its peers; a command's has queues of its own."""

    services: Sequence[str]
    private: bool
    work: Mapping[str, str]  # the job function of each kind of run
    late_imports: Sequence[str] = ()
    id: str = field(default_factory=new_worker_id)

    def queue_for(self, service: str) -> str:
        return self.id if self.private else service

    def adoption_queue_for(self, service: str) -> str:
        """Apart from a command's own queue, so that runs left by others cannot hold it up."""
        return f"{self.id}.adopted" if self.private else service

    @property
    def queues(self) -> list[str]:
        return sorted({queue(name) for name in self.services for queue in (self.queue_for, self.adoption_queue_for)})


def beat(store: Store, duties: Duties) -> None:
    expires = store.database.now + store.settings.worker_timeout_seconds
    with store.database.connect() as connection:
        if not connection.execute(sa.update(workers).where(workers.c.id == duties.id).values(expires=expires)).rowcount:
            connection.execute(sa.insert(workers).values(id=duties.id, queues=duties.queues, expires=expires))
            connection.execute(sa.delete(workers).where(workers.c.expires < store.database.now - FORGET_SECONDS))


def leave(store: Store, duties: Duties) -> None:
    """Lets peers take over at once, without waiting for the heartbeat to run out."""
    with store.database.connect() as connection:
        connection.execute(sa.update(workers).where(workers.c.id == duties.id).values(expires=0))


def alive(store: Store) -> dict[str, list[str]]:
    """The queues of each live worker."""
    with store.database.connect() as connection:
        rows = connection.execute(sa.select(workers).where(workers.c.expires >= store.database.now))
        return {row.id: row.queues for row in rows}
