"""Wires the services into a server with its worker."""

import importlib
import resource
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import grpc

from kinemap.core import home
from kinemap.core.errors import InvalidInput, Unavailable
from kinemap.core.parallel import keep_kernels_in
from kinemap.core.settings import Settings
from kinemap.rpc.interceptor import MOST_REPLY_STREAMS, MOST_UPLOADS, Interceptor, Observer
from kinemap.rpc.listening import Address, check_exposure, listen
from kinemap.rpc.on_demand import OnDemand
from kinemap.rpc.service import Backend, Service
from kinemap.store.store import Store

if TYPE_CHECKING:
    from kinemap.jobs.submission import Submitter

PACKAGES = {
    "kinemap.v1.WorldService": "world",
    "kinemap.v1.EmbeddingService": "embedding",
    "kinemap.v1.AlignmentService": "alignment",
    "kinemap.v1.QueryService": "query",
    "kinemap.v1.ReasoningService": "reasoning",
    "kinemap.v1.AnalysisService": "analysis",
    "kinemap.v1.RunService": "runs",
}
SERVICE_NAMES = tuple(PACKAGES.values())
# Each call holds a thread. Streams can last, so they have allowances of their own and cannot take the others'.
CONCURRENT_CALLS = 256 + MOST_REPLY_STREAMS + MOST_UPLOADS
OPEN_FILES = 65_536  # a connection takes one and an upload another, where the usual soft limit is 1,024
OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two servers would share a port silently
    # Clients may ping each second, with or without a call. Half of that allows for pings that arrive unevenly.
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 60_000),  # frees the streams of clients that have vanished
    ("grpc.http2.max_pings_without_data", 0),
]
CALL_GRACE_SECONDS = 2  # with none, gRPC now and then prints a complaint as a command ends


def all_services() -> list[Service]:
    return list(map(_service, SERVICE_NAMES))


def _service(name: str) -> Service:
    service: Service = importlib.import_module(f"kinemap.{name}.service").SERVICE
    return service


class Server:
    """The named services on one store. Every server knows every kind of run, since a pipeline's stages span them."""

    def __init__(self, settings: Settings, names: Sequence[str], *, private: bool) -> None:
        self._settings = settings
        self._names = names
        self._private = private
        self._cleanup = ExitStack()
        self.store = Store(settings)
        self._cleanup.callback(self.store.close)
        keep_kernels_in(settings.home)
        self._backend = Backend(self.store, self._get_submitter)
        self._submitter: Submitter | None = None
        self._is_stopping = False
        self._lock = threading.RLock()  # so that there is one worker at most, and none is made after `stop`
        self.address = ""

    def start_private(self) -> None:
        """Listens on a socket that only this user can reach. The worker starts with the first submission."""
        self._grpc = self._build(None)
        self._grpc.add_generic_rpc_handlers([OnDemand(self._add)])
        self.address = f"unix:{self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix='kinemap-'))}/socket"
        self._grpc.add_insecure_port(self.address)
        self._grpc.start()

    def start_public(
        self, address: Address, metrics: Address | None, *, reflect_all: bool, has_home_token: bool
    ) -> None:
        from grpc_health.v1 import health, health_pb2, health_pb2_grpc
        from grpc_reflection.v1alpha import reflection

        _allow_open_files()
        self._grpc = self._build(self._start_metrics(metrics) if metrics else None)
        self._health = health.HealthServicer()
        served = [service for service in all_services() if service.name in self._names]
        for service in served:
            service.add_to_server(service.servicer(self._backend), self._grpc)
            self._health.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        names = [service.full_name for service in (all_services() if reflect_all else served)]
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._grpc)
        self.address = str(bound := listen(self._grpc, address, self._settings))
        if has_home_token:
            self._cleanup.enter_context(home.listening(self._settings.home, bound.host, bound.port))
        self._get_submitter().worker.ensure_started()
        self._grpc.start()

    def stop(self) -> None:
        """A public server first lets its jobs and calls finish."""
        if not self._private:
            self._health.enter_graceful_shutdown()
        with self._lock:
            self._is_stopping = True
        if self._submitter:
            self._submitter.worker.stop()
        self._grpc.stop(CALL_GRACE_SECONDS).wait()
        self._cleanup.close()

    def _build(self, observe: Observer | None) -> grpc.Server:
        return grpc.server(
            ThreadPoolExecutor(CONCURRENT_CALLS),
            interceptors=[Interceptor(self._settings, require_token=not self._private, observe=observe)],
            options=OPTIONS,
            maximum_concurrent_rpcs=CONCURRENT_CALLS,
        )

    def _add(self, full_name: str, server: OnDemand) -> None:
        if full_name in PACKAGES:
            service = _service(PACKAGES[full_name])
            service.add_to_server(service.servicer(self._backend), server)

    def _get_submitter(self) -> "Submitter":
        """Made on first use, as it imports every service and the worker, which a command that only reads can skip."""
        with self._lock:
            if self._submitter is None:
                if self._is_stopping:
                    raise Unavailable("the client is closed")
                self._submitter = _submitter_of(self.store, self._names, self._private)
            return self._submitter

    def _start_metrics(self, address: Address) -> Observer:
        from kinemap.rpc.metrics import Metrics

        try:
            metrics = Metrics(self.store, address.host, address.port)
        except OSError as error:
            raise Unavailable(f"cannot serve metrics on {address}: {error.strerror}") from error
        self._cleanup.callback(metrics.close)
        return metrics.observe


def _submitter_of(store: Store, names: Sequence[str], private: bool) -> "Submitter":
    from kinemap.jobs.engine import Engine
    from kinemap.jobs.launcher import Launcher
    from kinemap.jobs.roster import Duties
    from kinemap.jobs.submission import Submitter

    known = {service.name: service.kinds for service in all_services()}
    served = [name for name in known if name in names and known[name]]
    kinds = [kind for name in served for kind in known[name]]
    late_imports = [module for kind in kinds for module in kind.late_imports]
    duties = Duties(served, private, {kind.name: kind.work for kind in kinds}, late_imports)
    return Submitter(store, known, Engine(store, duties) if private else Launcher(store, duties))


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def serve_privately(settings: Settings) -> Server:
    """All the services, for a client that was given no server."""
    server = Server(settings, SERVICE_NAMES, private=True)
    server.start_private()
    return server


def serve(
    settings: Settings,
    names: Sequence[str],
    address: str,
    *,
    insecure: bool = False,
    metrics: str | None = None,
    reflect_all: bool = False,
) -> Server:
    """The named services, or all if there are none."""
    if strangers := sorted(set(names) - set(SERVICE_NAMES)):
        raise InvalidInput(f"no service {strangers[0]!r}; choose from {', '.join(SERVICE_NAMES)}")
    listening = Address.parse(address)
    check_exposure(listening, settings, insecure=insecure)
    has_home_token = not (insecure or settings.token)
    settings = settings.with_token() if has_home_token else settings
    server = Server(settings, names or SERVICE_NAMES, private=False)
    metrics_at = Address.parse(metrics) if metrics else None
    server.start_public(listening, metrics_at, reflect_all=reflect_all, has_home_token=has_home_token)
    return server
