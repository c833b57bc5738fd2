"""A shuffle by Dask's peer-to-peer method, which spills to disk. Its two ends run in the workers' own processes."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask import delayed
from distributed import KilledWorker, as_completed

from kinemap.core.errors import Unavailable
from kinemap.jobs.cluster import tasks
from kinemap.jobs.cluster.spreading import client_for
from kinemap.jobs.job import Files, Item
from kinemap.jobs.order import Order
from kinemap.jobs.shuffling import BATCHES, Route, batches_of, save_batches

KILLED = "Dask's workers kept dying in a shuffle; raise their --memory-limit, or lower --window-events"


def shuffle(
    order: Order, route: Route[Item], items: Sequence[Item], names: Mapping[int, str]
) -> Iterator[tuple[str, Files]]:
    """`names` are those of the parts that are wanted, by their numbers in order."""
    task, parts = tasks.Task(order.run.id, order.run.attempt, ""), list(names)
    sources = [pickle.dumps((route, item)) for item in items]
    frame = dd.from_map(_send, sources, args=[task, parts], meta=_frame(BATCHES.empty_table()), label="send")
    gathered = frame.set_index("part", divisions=[*parts, parts[-1] + 1], shuffle_method="p2p").to_delayed()
    stored = [delayed(_store)(own, task, name) for own, name in zip(gathered, names.values(), strict=True)]
    with client_for(order) as client:
        for future in as_completed(client.compute(stored), loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                raise Unavailable(KILLED) from None
            future.release()


def _send(source: bytes, task: tasks.Task, parts: Sequence[int]) -> Any:
    route, item = pickle.loads(source)
    with tasks.pieces_of(task) as pieces:
        return _frame(batches_of(route, item, pieces.new_job(), parts))


def _store(frame: pd.DataFrame, task: tasks.Task, name: str) -> tuple[str, Files]:
    with tasks.pieces_of(task) as pieces:
        return name, pieces.compute(name, save_batches, pa.Table.from_pandas(frame, preserve_index=False))


def _frame(batches: pa.Table) -> Any:
    """Dask would take a column of Python's bytes for text."""
    as_they_are: Callable[[pa.DataType], Any] = {pa.large_binary(): pd.ArrowDtype(pa.large_binary())}.get
    return batches.to_pandas(types_mapper=as_they_are)
