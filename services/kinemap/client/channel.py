"""A gRPC channel that sends the token, waits out a restart, and raises kinemap's own errors."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from kinemap.client.home_token import HomeToken
from kinemap.core.errors import InvalidInput, KinemapError, Unavailable, error_for
from kinemap.core.loopback import leads_here
from kinemap.core.settings import Settings, reveal

# Every call is safe to repeat: those that change anything carry a request id, or have no further effect.
_RETRIES = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_OPTIONS = [
    ("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _RETRIES}]})),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
# During a call, a server that answers no ping for this long is taken for lost.
SILENCE_SECONDS = 15.0
DEADLINE_SECONDS = 3600.0  # for one reply. A proxy answers pings itself, even if the service behind it is frozen.


class Channel:
    """Has the methods that generated stubs ask of a channel. gRPC's own client interceptors cost more per call."""

    def __init__(self, address: str, settings: Settings | None, deadline: float = DEADLINE_SECONDS) -> None:
        """Without `settings`, the server is this process's own, and is given all the time that it takes."""
        self._deadline = deadline if settings else None
        self._address = address
        self._token = reveal(settings.token) if settings else None
        is_local = leads_here(address)
        address, credentials = _security(address, settings)
        self._is_secure = credentials is not None
        self._home_token = HomeToken(settings.home, address, self._is_secure) if settings and is_local else None
        if self._home_token and not self._token:
            address = self._home_token.target
        options = [*_OPTIONS, *(_keepalive() if settings else ()), ("grpc.enable_http_proxy", int(not is_local))]
        if credentials:
            self._channel = grpc.secure_channel(address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(address, options)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[[Any], Any]:
        return self._one_reply(self._channel.unary_unary(method, **codecs), self._deadline)

    def stream_unary(self, method: str, **codecs: Any) -> Callable[[Any], Any]:
        return self._one_reply(self._channel.stream_unary(method, **codecs), None)

    def unary_stream(self, method: str, **codecs: Any) -> Callable[[Any], Iterator[Any]]:
        call: Any = self._channel.unary_stream(method, **codecs)

        def replies(request: Any) -> Iterator[Any]:
            stream = call(request, metadata=self._metadata)
            try:
                yield from stream
            except grpc.RpcError as error:
                raise self._translate(error) from None
            finally:
                stream.cancel()

        return replies

    def close(self) -> None:
        self._channel.close()

    @property
    def _metadata(self) -> list[tuple[str, str]] | None:
        if self._home_token and not self._token:
            self._token = self._home_token.read()
        return [("authorization", f"Bearer {self._token}")] if self._token else None

    def _one_reply(self, call: Any, deadline: float | None) -> Callable[[Any], Any]:
        def reply(request: Any) -> Any:
            try:
                return call(request, timeout=deadline, metadata=self._metadata)
            except grpc.RpcError as error:
                raise self._translate(error) from None

        return reply

    def _translate(self, error: grpc.RpcError) -> KinemapError:
        details = error.details() or ""
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return KinemapError(f"the server at {self._address} does not run the service for this, or is too old")
        if error.code() == grpc.StatusCode.UNAVAILABLE and details.startswith(
            ("failed to connect", "errors resolving")
        ):
            return Unavailable(f"cannot reach {self._address}; {self._advice(details)} ({details})")
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return Unavailable(f"{self._address} gave no answer in {self._deadline:,g} seconds")
        if error.code() == grpc.StatusCode.UNAVAILABLE and re.search("ping timeout|keepalive", details, re.IGNORECASE):
            return Unavailable(f"{self._address} has stopped answering ({details})")
        if error.code() == grpc.StatusCode.INTERNAL and "RST_STREAM" in details:  # how a proxy reports a dead service
            return Unavailable(f"the connection to {self._address} broke off in mid-call ({details})")
        return error_for(error.code().name, details)

    def _advice(self, details: str) -> str:
        if re.search("refused|resolving|unreachable|no route|timed out|timeout", details, re.IGNORECASE):
            return "is `kinemap serve` running there?"
        if self._is_secure:
            return "it must use TLS, with a certificate for this name that KINEMAP_TLS_AUTHORITY or the system trusts"
        return "it hung up, so it may need TLS: put tls:// before the address, or set KINEMAP_TLS_AUTHORITY"


def _keepalive() -> list[tuple[str, int]]:
    """Pings after that much silence, and waits as long again for the answer."""
    names = "grpc.keepalive_time_ms", "grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms"
    return [*((name, round(1000 * SILENCE_SECONDS)) for name in names), ("grpc.http2.max_pings_without_data", 0)]


def _security(address: str, settings: Settings | None) -> tuple[str, grpc.ChannelCredentials | None]:
    """TLS is used with an authority's certificate, or with the system's for an address that starts `tls://`."""
    authority = settings.tls_authority if settings else None
    if not (authority or address.startswith("tls://")):
        return address, None
    try:
        trusted = authority.read_bytes() if authority else None
    except OSError as error:
        raise InvalidInput(f"cannot read KINEMAP_TLS_AUTHORITY, {authority}: {error.strerror}") from error
    return address.removeprefix("tls://"), grpc.ssl_channel_credentials(trusted)
