"""A server's worker process. It reads its orders from standard input, and exits when that closes."""

import json
import logging
import os
import queue
import signal
import sys
import threading

from kinemap.core.logging import log_as_json
from kinemap.core.settings import Settings
from kinemap.jobs.engine import Engine
from kinemap.jobs.roster import Duties
from kinemap.store.store import Store


def main() -> None:
    settings = Settings(**json.loads(sys.stdin.readline()))
    duties = Duties(**json.loads(sys.stdin.readline()))
    stops: queue.SimpleQueue[str] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: stops.put("drain"))
    log_as_json(settings, logging.INFO)
    try:
        engine = Engine(Store(settings), duties)
        engine.ensure_started()
        engine.expect([*duties.work.values(), *duties.late_imports])
    except Exception:
        logging.getLogger(__name__).exception("the worker could not start")
        os._exit(1)

    def leave() -> None:
        engine.stop()
        os._exit(0)  # from whichever thread; the children exit with this process

    def leave_with_parent() -> None:
        sys.stdin.read()
        leave()

    threading.Thread(target=leave_with_parent, daemon=True).start()
    stops.get()
    engine.drain(settings.drain_seconds)
    leave()
