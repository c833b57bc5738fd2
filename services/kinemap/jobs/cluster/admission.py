"""One version of kinemap on a whole cluster: that of its scheduler."""

import logging
from typing import Any

from distributed import Client

from kinemap import __version__
from kinemap.core.errors import InvalidInput, Unavailable, WrongState

KEY = "kinemap"
PRELOAD = "--preload kinemap.jobs.cluster"
CONNECT_SECONDS, ANSWER_SECONDS = 10, 60

logger = logging.getLogger(__name__)


def declare(worker: Any) -> None:
    worker.startup_information[KEY] = lambda _: __version__


def guard(scheduler: Any) -> None:
    """A plugin would hear of a worker only once it can be given tasks, so this stands before Dask's own handler."""
    register = scheduler.handlers["register-worker"]

    async def register_if_alike(comm: Any, **worker: Any) -> None:
        if (version := worker["extra"].get(KEY)) == __version__:
            await register(comm, **worker)
            return
        fault = f"has kinemap {version}" if version else f"was started without kinemap, or without `{PRELOAD}`"
        message = f"worker {worker['name']} is refused: it {fault}, and the scheduler has kinemap {__version__}"
        logger.warning("%s", message)
        await comm.write({"status": "error", "message": message, "time": worker["now"]})

    scheduler.handlers["register-worker"] = register_if_alike
    scheduler.set_metadata([KEY], __version__)


def connect(address: str) -> Any:
    """A client that takes its certificates from Dask's own configuration."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name=KEY)
    except OSError as error:
        advice = "is `dask scheduler` running there, and do both use the same TLS authority?"
        raise Unavailable(f"cannot reach the cluster at {address}; {advice} ({error})") from error
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"cannot use KINEMAP_CLUSTER with Dask's TLS settings as they are: {error}") from error
    try:
        check(client)
    except BaseException:
        client.close()
        raise
    return client


def check(client: Any) -> None:
    version = client.sync(client.scheduler.get_metadata, keys=[KEY], default=None, callback_timeout=ANSWER_SECONDS)
    scheduler = f"the scheduler at {client.scheduler.address}"
    if version is None:
        raise WrongState(f"{scheduler} does not know kinemap; start it and its workers with `{PRELOAD}`")
    if version != __version__:
        raise WrongState(f"{scheduler} has kinemap {version}, and this is {__version__}; install the same on both")
