"""The worker process. It reads its orders from standard input, and exits when that closes."""

import json
import logging
import os
import queue
import signal
import sys
import threading
from contextlib import suppress

from kinemap.core.errors import KinemapError
from kinemap.core.settings import Settings
from kinemap.jobs.supervision import start_forkserver

# A command's few jobs share only these. A server's worker has time to import every job.
COMMON_IMPORTS = "numba", "scipy.sparse"


def main() -> None:
    settings = Settings(**json.loads(sys.stdin.readline()))
    duties = json.loads(sys.stdin.readline())
    stops: queue.SimpleQueue[str] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: stops.put("drain"))
    jobs = sorted({work.partition(":")[0] for work in duties["work"].values()})
    start_forkserver(COMMON_IMPORTS if duties["private"] else jobs)

    # Imported only now, so that the forkserver loads its libraries meanwhile.
    from kinemap.core.logging import log_as_json
    from kinemap.jobs.engine import Engine
    from kinemap.jobs.roster import Post
    from kinemap.store.store import Store

    log_as_json(settings, logging.ERROR if duties["private"] else logging.INFO)
    try:
        engine = Engine(Store(settings), Post(**duties))
        engine.start()
    except Exception:
        logging.getLogger(__name__).exception("the worker could not start")
        os._exit(1)

    def leave() -> None:
        with suppress(KinemapError):
            engine.stop()
        os._exit(0)  # DBOS's threads would hold up a normal exit; the children exit with this process

    def leave_with_parent() -> None:
        sys.stdin.read()
        leave()

    threading.Thread(target=leave_with_parent, daemon=True).start()
    stops.get()
    engine.drain(settings.drain_seconds)
    leave()
