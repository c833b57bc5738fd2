"""A run as it is stored, and the way to its files."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from kinemap.core.alignment import ALIGNMENTS, Verdict
from kinemap.core.errors import WrongState
from kinemap.store.objects import Blob, Objects
from kinemap.store.products import LOG, SAMPLE, Product, Value

RUN_ID = re.compile(r"run-[0-9a-f]{16}")
CASE_SPACE = "train-case-space"  # the kind of run that queries start by themselves
UPDATE = "update"
PREVIOUS = "previous"  # among the inputs of an unfinished run: the one that it continues


class State(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


DISPATCHED = (State.QUEUED, State.RUNNING)
UNFINISHED = (State.WAITING, *DISPATCHED)


def new_run_id() -> str:
    return f"run-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Outcome:
    """What a successful attempt publishes."""

    result: bytes
    artifacts: Mapping[str, Blob] = field(default_factory=dict)
    verdict: Verdict | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRecord:
    """A row of the `runs` table, with its inputs."""

    id: str
    number: int
    kind: str
    service: str
    name: str | None
    holds_name: bool
    force: bool
    request_id: str | None
    request: bytes
    seed: int
    inputs: Mapping[str, str]
    parent_id: str | None
    state: State
    progress: float
    step: str
    queue: str
    worker_id: str | None
    attempt: int
    kills: int
    losses: int
    result: bytes | None
    verdict: Verdict | None
    metrics: Mapping[str, float]
    versions: Mapping[str, str]
    artifacts: Mapping[str, Blob]
    error_status: str | None
    error_message: str | None
    created: float
    started: float | None
    finished: float | None

    @property
    def label(self) -> str:
        """How messages refer to it."""
        return repr(self.name) if self.name and (self.holds_name or self.state != State.SUCCEEDED) else self.id

    def has(self, product: Product[Any]) -> bool:
        return product.file in self.artifacts

    def require(self, product: Product[Any]) -> None:
        if product is LOG and self.has(SAMPLE):
            raise WrongState(f"{self.label} was imported for one alignment in windows; give its files in its place")
        if not self.has(product):
            raise WrongState(f"{self.label} has no {product.name}: it is a run of kind {self.kind}")

    def require_alignment(self) -> None:
        if self.kind not in ALIGNMENTS:
            raise WrongState(f"{self.label} is a run of kind {self.kind}; name an alignment")

    def require_success(self) -> None:
        if self.state in UNFINISHED:
            raise WrongState(f"{self.label} is still {self.state}; wait for it with `kinemap runs watch {self.id}`")
        if self.state != State.SUCCEEDED:
            raise WrongState(f"{self.label} did not succeed: {self.error_message}")


@dataclass(frozen=True)
class StoredRun:
    """A run that succeeded. It never changes, so what is loaded from it may be cached under `record.id`."""

    record: RunRecord
    objects: Objects

    def load(self, product: Product[Value]) -> Value:
        self.record.require(product)
        with self.open(product.file) as path:
            return product.read(path)

    def has(self, artifact: str) -> bool:
        return artifact in self.record.artifacts

    @contextmanager
    def open(self, artifact: str) -> Iterator[Path]:
        if artifact not in self.record.artifacts:
            stored = ", ".join(self.record.artifacts) or "none"
            raise WrongState(f"{self.record.label} has no artifact {artifact!r}; it has: {stored}")
        with self.objects.open(self.record.artifacts[artifact]) as path:
            yield path
