"""The one place where calls are admitted, errors become statuses, and both are counted."""

import functools
import hmac
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import grpc
from google.protobuf.message import DecodeError

from kinemap.core.enums import check_enum
from kinemap.core.errors import InvalidInput, KinemapError, Unauthenticated, Unavailable, explain
from kinemap.core.settings import Settings, reveal
from kinemap.rpc.export_queue import ExportQueue

OPEN_TO_ALL = "/grpc.health.v1.Health/"  # probes carry no token, and learn nothing of the data
MESSAGE_BYTES = 2000  # escaped, this stays under the 8 KiB that clients accept in trailers
MOST_REPLY_STREAMS = 1024  # watches, downloads and exports
MOST_UPLOADS = 512
PROMPT_SECONDS = 2.0  # a slower refusal has already waited out a timeout, which the caller's retries would multiply
EXITING = "cannot schedule new futures after interpreter shutdown"  # as thread pools say it
NO_RETRY = (("grpc-retry-pushback-ms", "-1"),)

Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"
Observer: TypeAlias = Callable[[str, str, float], None]  # the method, its status, and the seconds it took

logger = logging.getLogger(__name__)


class Interceptor(grpc.ServerInterceptor):
    def __init__(self, settings: Settings, *, require_token: bool, observe: Observer | None = None) -> None:
        self._settings = settings
        token = reveal(settings.token) if require_token else None
        self._authorization = f"Bearer {token}".encode() if token else None
        self._observe = observe
        self._handlers: dict[str, Handler] = {}
        self._reply_streams = _Allowance("watches and downloads", MOST_REPLY_STREAMS)
        self._uploads = _Allowance("uploads", MOST_UPLOADS)
        self._exports = ExportQueue(settings)

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], "Handler | None"], details: grpc.HandlerCallDetails
    ) -> "Handler | None":
        method = details.method
        if method not in self._handlers:
            if (handler := continuation(details)) is None or method.startswith(OPEN_TO_ALL):
                return handler
            self._handlers[method] = self._wrap(method, handler)
        return self._handlers[method]

    def _wrap(self, method: str, handler: Handler) -> Handler:
        shape = "_".join(
            "stream" if is_stream else "unary" for is_stream in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, shape)
        parse: Any = handler.request_deserializer
        encode: Any = handler.response_serializer
        is_export = method.rpartition("/")[2].startswith("Export")

        def decode(content: bytes) -> Any:
            request = parse(content)
            for field in _enum_fields(request.DESCRIPTOR):
                check_enum(field.enum_type, getattr(request, field.name))
            return request

        # Decoding here, not in gRPC, turns away strangers first and makes bad bytes INVALID_ARGUMENT.
        def begin(request: Any, context: grpc.ServicerContext) -> Any:
            if handler.request_streaming:
                with self._uploads.place():
                    return behaviour(map(decode, request), context)
            return behaviour(decode(request), context)

        def reply(request: Any, context: grpc.ServicerContext) -> Any:
            began = time.perf_counter()
            try:
                self._admit(context)
                response = begin(request, context)
            except Exception as error:
                self._refuse(method, context, error, began)
            if self._observe:
                self._observe(method, "OK", time.perf_counter() - began)
            return response

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            began = time.perf_counter()
            try:
                self._admit(context)
                with self._reply_streams.place():
                    if is_export:
                        yield from self._exports.stream(
                            lambda: map(encode, begin(request, context)), context.add_callback
                        )
                    else:
                        yield from map(encode, begin(request, context))
            except Exception as error:
                self._refuse(method, context, error, began)
            if self._observe:
                self._observe(method, "OK", time.perf_counter() - began)

        handler_of = getattr(grpc, f"{shape}_rpc_method_handler")
        wrapped: Handler = handler_of(stream) if handler.response_streaming else handler_of(reply, None, encode)
        return wrapped

    def _admit(self, context: grpc.ServicerContext) -> None:
        if self._authorization:
            given = str(dict(context.invocation_metadata()).get("authorization", ""))
            if not hmac.compare_digest(given.encode(), self._authorization):
                raise Unauthenticated(
                    "this server needs its token, which is its KINEMAP_TOKEN or the file `token` in its home;"
                    " set KINEMAP_TOKEN to it, or send `authorization: Bearer TOKEN`"
                )

    def _refuse(self, method: str, context: grpc.ServicerContext, error: Exception, began: float) -> None:
        if isinstance(error, grpc.RpcError):  # the caller went away in mid-stream
            raise error
        if isinstance(error, RuntimeError) and str(error) == EXITING:  # as after Ctrl-C
            context.abort(grpc.StatusCode.CANCELLED, "the process is ending")
        refusal = (
            InvalidInput(f"the request is malformed: {error}") if isinstance(error, DecodeError) else explain(error)
        )
        if refusal is None:
            logger.error("call failed", exc_info=error, extra={"method": method})
            refusal = KinemapError(
                f"{type(error).__name__} in {method}; this is a fault in kinemap, logged by the server"
            )
        if self._observe:
            self._observe(method, refusal.status, time.perf_counter() - began)
        if isinstance(refusal, Unavailable) and time.perf_counter() - began > PROMPT_SECONDS:
            context.set_trailing_metadata(NO_RETRY)
        message = self._settings.redact(str(refusal)).encode(errors="backslashreplace")[:MESSAGE_BYTES]
        context.abort(grpc.StatusCode[refusal.status], message.decode(errors="ignore"))


@functools.cache
def _enum_fields(message: Any) -> list[Any]:
    """Its own single ones. Only requests that start runs have others, and those are checked whole when submitted."""
    return [field for field in message.fields if field.enum_type and isinstance(field.default_value, int)]


class _Allowance:
    def __init__(self, what: str, most: int) -> None:
        self._free = threading.Semaphore(most)
        self._refusal = f"this server already has {most:,} {what} in progress; try again shortly"

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise Unavailable(self._refusal)
        try:
            yield
        finally:
            self._free.release()
