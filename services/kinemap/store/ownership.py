"""Whether the stored files are this database's. To one that is not theirs, they would all look like garbage."""

from collections.abc import Iterable

from kinemap.core.errors import WrongState
from kinemap.store.database import Ask, Database
from kinemap.store.objects import Objects
from kinemap.store.run import RUN_ID

MOST_NAMED = 3
TABLES = "runs", "deleted_runs"


def run_ids(keys: Iterable[str]) -> set[str]:
    """The runs whose files these are."""
    return {found[1] for key in keys if (found := key.split("/"))[0] == "runs" and RUN_ID.fullmatch(found[1])}


def require_some_known(database: Database, objects: Objects) -> None:
    """Refuses a database that knows none of the stored runs. An older copy of the right one may still serve."""
    strangers: set[str] = set()
    for page in objects.pages("runs"):
        # Read after the listing: a run has its row before it has a file, and is remembered when it is deleted.
        stored = run_ids(page)
        values = {f"id{number}": run_id for number, run_id in enumerate(stored)}
        listed = ", ".join(f":{name}" for name in values)
        with database.asking() as ask:
            for table in TABLES if stored else ():
                if database.has_table(ask, table) and ask(f"SELECT 1 FROM {table} WHERE id IN ({listed})", **values):
                    return
        strangers |= stored
    if strangers:
        raise _refusal(objects, strangers)


def require_all_known(ask: Ask, objects: Objects, keys: Iterable[str]) -> None:
    known = [row["id"] for table in TABLES for row in ask(f"SELECT id FROM {table}")]
    if strangers := run_ids(keys).difference(known):
        raise _refusal(objects, strangers)


def _refusal(objects: Objects, strangers: set[str]) -> WrongState:
    named = ", ".join(sorted(strangers)[:MOST_NAMED])
    if len(strangers) > MOST_NAMED:
        named += f" and {len(strangers) - MOST_NAMED:,} more"
    return WrongState(
        f"{objects.location}/runs holds the files of runs that this database has never known ({named}), so nothing"
        " was changed. If the database was lost or replaced, put it back, or run `kinemap restore` on a backup."
        " If the files are another's, correct KINEMAP_HOME, KINEMAP_DATABASE_URL or KINEMAP_S3_URL."
        " To go on without those runs, move their folders elsewhere"
    )
