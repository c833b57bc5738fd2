"""How a service declares a kind of run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from kinemap.store.products import Product


@dataclass(frozen=True)
class Kind:
    """`work` names a function `(request, job) -> result` as "module:function", so that servers need not import it."""

    name: str  # stored with every run, so it never changes
    request: type[Message]  # has a field `RunOptions options`
    work: str
    # Request fields that name a run (or, if repeated, several), and what that run must have stored.
    inputs: Mapping[str, Product[Any]] = field(default_factory=dict)
    optional_inputs: Mapping[str, Product[Any]] = field(default_factory=dict)
    # A request field that names the run which this one continues: see `store.lineage`.
    continues: str = ""
    files: Sequence[str] = ()  # request fields that must hold a file
    check: Callable[[Any], object] = lambda request: None  # refuses a bad request before it is stored
    # Modules that the job imports only when it needs them. A server imports them once, for all its jobs.
    late_imports: Sequence[str] = ()
