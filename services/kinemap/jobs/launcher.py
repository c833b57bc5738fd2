"""Keeps a server's worker running as a subprocess, so that queries share no interpreter lock with it."""

import json
import logging
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace

from kinemap.core.errors import KinemapError
from kinemap.jobs import roster
from kinemap.jobs.executor import require_dask
from kinemap.store.store import Store

RESTART_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Launcher:
    def __init__(self, store: Store, duties: roster.Duties) -> None:
        self._store = store
        self.duties = duties
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def ensure_started(self) -> None:
        if self._store.settings.cluster:
            require_dask()
        with self._lock:
            if self._process is None and self.duties.services and not self._stopping.is_set():
                roster.beat(self._store, self.duties)  # or a peer would adopt its runs while it starts
                self._process = self._spawn()
                threading.Thread(target=self._restart_on_exit, name="launcher", daemon=True).start()

    def expect(self, work: Iterable[str]) -> None:
        """A server's worker has imported every job already, and finds new runs by itself."""

    def stop(self) -> None:
        """Lets the jobs under way drain first."""
        with self._lock:
            self._stopping.set()
        if self._process is None:
            return
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self._store.settings.drain_seconds + 3)
        self._process.kill()
        self._release(self._process)

    def _spawn(self) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from kinemap.jobs.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # standard output belongs to the command's own result
            text=True,
            start_new_session=True,  # out of Ctrl-C's reach
        )
        with suppress(BrokenPipeError):
            print(
                self._store.settings.revealed(),
                json.dumps(asdict(self.duties)),
                sep="\n",
                file=process.stdin,
                flush=True,
            )
        return process

    def _restart_on_exit(self) -> None:
        while self._process:
            code = self._process.wait()
            if self._stopping.wait(RESTART_SECONDS):
                return
            self._release(self._process)
            logger.warning("the worker exited with code %d; starting another", code)
            with self._lock:
                if not self._stopping.is_set():
                    self.duties = replace(self.duties, id=roster.new_worker_id())
                    self._process = self._spawn()

    def _release(self, process: subprocess.Popen[str]) -> None:
        """Lets peers take the runs of a worker that has ended."""
        process.communicate()
        with suppress(KinemapError):
            roster.leave(self._store, self.duties)
