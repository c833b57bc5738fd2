"""Keeps a worker running as a subprocess.

A subprocess, because DBOS is one per process, a forkserver would import the user's script again, and queries should
not share an interpreter lock with the polling of queues.
"""

import json
import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from kinemap.core.errors import KinemapError, Unavailable
from kinemap.jobs import roster
from kinemap.store.store import Store

RESTART_SECONDS = 0.5
MOST_RESTARTS = 5  # of a command's worker; a server's is restarted for ever

# Sums split over BLAS threads round differently, so results would depend on the number of cores.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}

logger = logging.getLogger(__name__)


class Launcher:
    def __init__(self, store: Store, services: Sequence[str], work: Mapping[str, str], *, private: bool) -> None:
        self._store = store
        self.post = roster.Post(_new_id(), services, private, work)
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._gave_up = False

    def ensure_started(self) -> None:
        if self._gave_up:
            raise Unavailable("the worker process keeps exiting; its errors are on standard error")
        with self._lock:
            if self._process is None and self.post.services and not self._stopping.is_set():
                roster.beat(self._store, self.post)  # or a peer would adopt its runs while it starts
                self._process = self._spawn()
                threading.Thread(target=self._restart_on_exit, name="launcher", daemon=True).start()

    def stop(self, *, drain: bool) -> None:
        with self._lock:
            self._stopping.set()
        if self._process is None:
            return
        if drain:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(self._store.settings.drain_seconds + 3)
        self._process.kill()
        self._bury(self._process)

    def _spawn(self) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from kinemap.jobs.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # standard output belongs to the command's own result
            env=os.environ | ONE_BLAS_THREAD,
            text=True,
            start_new_session=True,  # out of Ctrl-C's reach
        )
        with suppress(BrokenPipeError):
            print(
                self._store.settings.revealed(), json.dumps(asdict(self.post)), sep="\n", file=process.stdin, flush=True
            )
        return process

    def _restart_on_exit(self) -> None:
        restarts = 0
        while self._process:
            code = self._process.wait()
            if self._stopping.wait(RESTART_SECONDS):
                return
            self._bury(self._process)
            restarts += 1
            if self.post.private and restarts > MOST_RESTARTS:
                self._gave_up = True
                return
            logger.warning("the worker exited with code %d; starting another", code)
            with self._lock:
                if not self._stopping.is_set():
                    self.post = replace(self.post, id=_new_id())
                    self._process = self._spawn()

    def _bury(self, process: subprocess.Popen[str]) -> None:
        process.communicate()
        with suppress(KinemapError):
            roster.leave(self._store, self.post)


def _new_id() -> str:
    return f"worker-{secrets.token_hex(6)}"
