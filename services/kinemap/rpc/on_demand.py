"""Serves each service from its first call, so that a command imports only those that it uses."""

from collections.abc import Callable, Mapping
from typing import Any

import grpc

from kinemap.rpc.interceptor import Handler


class OnDemand(grpc.GenericRpcHandler):
    """`add` takes a service's full name, and this object in place of the server to add that service to."""

    def __init__(self, add: Callable[[str, Any], None]) -> None:
        self._add = add
        self._services: dict[str, Mapping[str, Handler]] = {}

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "Handler | None":
        """gRPC calls this on one thread only."""
        name, _, method = handler_call_details.method.removeprefix("/").partition("/")
        if name not in self._services:
            self._add(name, self)
        return self._services.get(name, {}).get(method)

    def add_registered_method_handlers(self, name: str, methods: Mapping[str, Handler]) -> None:
        self._services[name] = methods

    def add_generic_rpc_handlers(self, handlers: object) -> None:
        """Generated code gives the same methods both ways."""
