"""Dask's scheduler and workers, started as docker-compose.yml starts them, with mutual TLS."""

import json
import os
from urllib.request import urlopen

import psutil

from tests.processes import ROOT, eventually


class Cluster:
    def __init__(self, compose, variables):
        """`variables` name the store, and whatever else differs from the file."""
        self._compose = compose
        blas = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}  # to round alike
        self._given = {"PYTHONPATH": ROOT} | blas | variables
        self.workers = []
        self.scheduler = compose.add("scheduler", **self._given)
        self.scheduler.wait_until_ready()
        tls = {name: value for name, value in self.scheduler.variables.items() if "__COMM__" in name}
        self.variables = tls | {"KINEMAP_CLUSTER": f"tls://{self.scheduler.address}:8786"}  # for its clients

    def add_worker(self, *flags, **variables):
        self.workers.append(worker := self._compose.add("worker", *flags, **self._given | variables))
        return worker

    def remove(self, worker):
        self.workers.remove(worker)
        worker.remove()

    def close(self):
        """Frees the name `scheduler` for another cluster."""
        for container in self.scheduler, *self.workers:
            container.remove()
        self._compose.containers["scheduler"].remove(self.scheduler)

    def page(self, path):
        with urlopen(f"http://{self.scheduler.address}:8787/{path}") as reply:
            return reply.read().decode()

    def restore(self):
        """Restarts what has exited, as Docker would, and waits until every worker has joined."""
        if not self.scheduler.is_running:
            self.scheduler.start()
            self.scheduler.wait_until_ready()

        def have_joined():
            for worker in self.workers:
                if not worker.is_running:
                    worker.start()
            return json.loads(self.page("json/counts.json"))["workers"] == len(self.workers)

        eventually(have_joined)

    def worker_of(self, pid):
        above = {parent.pid for parent in psutil.Process(pid).parents()}
        return next((worker for worker in self.workers if worker.process.pid in above), None)
