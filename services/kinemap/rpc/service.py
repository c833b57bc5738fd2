"""How a service presents itself to `kinemap.app`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from kinemap.jobs.kind import Kind
from kinemap.jobs.stages import Stages
from kinemap.rpc.wire import run_message
from kinemap.v1.common_pb2 import Run

if TYPE_CHECKING:  # jobs import their service's module, and need no SQL
    from kinemap.jobs.submission import Submitter
    from kinemap.store.store import Store


@dataclass(frozen=True)
class Backend:
    """What every servicer is given."""

    store: "Store"
    get_submitter: Callable[[], "Submitter"]

    @property
    def submitter(self) -> "Submitter":
        return self.get_submitter()

    def submit(self, request: Message, stages: Stages | None = None) -> Run:
        return run_message(self.submitter.submit(request, stages))


@dataclass(frozen=True)
class Service:
    name: str  # as in `kinemap serve world`; also the queue of its runs
    full_name: str  # as in the proto, and in health checks
    servicer: Callable[[Backend], object]
    add_to_server: Callable[[Any, Any], None]
    kinds: list[Kind] = field(default_factory=list)
