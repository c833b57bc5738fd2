"""Reaching the services: at an address, or started in this process on a folder."""

import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

from kinemap.client.channel import Channel
from kinemap.core.errors import InvalidInput
from kinemap.core.settings import Settings, reveal
from kinemap.v1.common_pb2 import Run

AnyPath: TypeAlias = str | os.PathLike[str]
Stub = TypeVar("Stub")


class Connection:
    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        server: str | None = None,
        token: str | None = None,
        tls_authority: AnyPath | None = None,
        on_progress: Callable[[Run], None] | None = None,
    ) -> None:
        """Works on the folder `home`, or on the `server` at HOST:PORT.

        With neither, KINEMAP_SERVER and then KINEMAP_HOME decide. `on_progress` sees each change of a run that
        this client waits for. A server that runs on KINEMAP_HOME is sent its token, unless another is given.
        """
        if home is not None and server is not None:
            raise InvalidInput("give a home or a server, not both")
        settings = Settings.load(home=home, server=server, token=token, tls_authority=tls_authority)
        self._home, self._on_progress = settings.home, on_progress
        self._stubs: dict[object, Any] = {}
        cleanup = ExitStack()
        self._close = weakref.finalize(self, cleanup.close)  # also at exit, so that no worker is left behind
        if home is None and (address := settings.server):
            self._channel = Channel(address, settings)
            again: dict[str, Any] = {
                "server": address,
                "token": reveal(settings.token),
                "tls_authority": settings.tls_authority,
            }
        else:
            from kinemap.app import serve_privately

            local = serve_privately(settings)
            cleanup.callback(local.stop)
            self._channel = Channel(local.address, None)
            again = {"home": settings.home.absolute()}
        cleanup.callback(self._channel.close)
        self._connect_again = partial(type(self), **again)

    def close(self) -> None:
        """On a folder, unfinished runs pause until another client or server takes them up."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stub(self, stub_type: Callable[[Any], Stub]) -> Stub:
        if stub_type not in self._stubs:
            self._stubs[stub_type] = stub_type(self._channel)
        stub: Stub = self._stubs[stub_type]
        return stub
