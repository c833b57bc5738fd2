"""Runs docker-compose.yml without a container engine.

A container is a process with a loopback address of its own, and a volume is a folder. Commands, variables, health
checks and copied files are the real ones, with addresses and paths rewritten to fit.
"""

import itertools
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.processes import ROOT, eventually, is_gone
from tests.stack.names import NameServer

FOLDERS = [Path(sys.executable).parent, ROOT / ".tools/stack/bin", *Path("/usr/lib/postgresql").glob("*/bin")]
PATH = os.pathsep.join(map(str, [*FOLDERS, "/usr/sbin", "/usr/bin", "/bin"]))
DOCKER_DNS = "127.0.0.11:53"
S3_PORT = 8333
START_SECONDS = 240
# SeaweedFS also listens on 127.0.0.1 and on /tmp/seaweedfs-*-PORT.sock, so two of them cannot share any port number.
SEAWEEDFS_PORTS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def program(name):
    path = shutil.which(name, path=PATH)
    assert path, f"{name} is missing; run tests/stack/install.sh"
    return path


def configuration():
    """docker-compose.yml as Compose itself understands it."""
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        "--profile",
        "cluster",
        "config",
        "--format",
        "json",
    ]
    printed = subprocess.run(command, cwd=ROOT, env={"PATH": PATH}, capture_output=True, text=True)
    assert (printed.returncode, printed.stderr) == (0, "")
    return json.loads(printed.stdout)


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Compose:
    def __init__(self):
        self.services = configuration()["services"]
        self.containers = {name: [] for name in self.services}
        self.seaweedfs_ports = dict(zip(SEAWEEDFS_PORTS, free_ports(len(SEAWEEDFS_PORTS)), strict=True))
        self.folder = Path(tempfile.mkdtemp(prefix="kinemap-stack-"))
        self.folder.chmod(0o755)  # PostgreSQL may run as another user
        self.names = NameServer(lambda name: [each.address for each in self.containers[name] if each.is_running])
        network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
        self._addresses = (f"{network}.{host}" for host in itertools.count(2))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for container in itertools.chain(*self.containers.values()):
            container.remove()
        self.names.close()
        shutil.rmtree(self.folder)

    def __getitem__(self, service):
        return self.containers[service][0]

    def up(self, *services):
        """Starts these services after all that they depend on, and waits until they are ready."""
        absent = [service for service in services if not self.containers[service]]
        if needed := {name for service in absent for name in self.services[service].get("depends_on", ())}:
            self.up(*sorted(needed))
        for container in [self.add(service) for service in absent if not self.containers[service]]:
            container.wait_until_ready()

    def add(self, service, *flags, **variables):
        """Starts one more container of a service, at a new address."""
        image = self.services[service]["image"].partition(":")[0]
        container = (DaskWorker if service == "worker" else IMAGES[image])(self, service, next(self._addresses))
        container.flags, container.variables = flags, container.variables | {n: str(v) for n, v in variables.items()}
        self.containers[service].append(container)
        container.start()
        return container

    def secret(self, name):
        return (self.folder / "volumes/secrets" / name).read_text()

    @property
    def published(self):
        """The address that the published port leads to."""
        (port,) = self.services["proxy"]["ports"]
        return f"{self['proxy'].address}:{port['target']}"


class Container:
    """One of the kinemap image. Subclasses do what the other images' entry points do."""

    user = None
    flags = ()

    def __init__(self, compose, service, address):
        self.address = address
        self._compose = compose
        self._definition = compose.services[service]
        self.folder = compose.folder / f"{service}-{address}"
        self.log = self.folder / "log"
        self.paths = {"/tmp": self.folder / "tmp"}
        self.paths["/tmp"].mkdir(parents=True)
        for mount in self._definition.get("volumes", []):
            self.paths[mount["target"]] = compose.folder / "volumes" / mount["source"]
            self.paths[mount["target"]].mkdir(parents=True, exist_ok=True)
        if build := self._definition.get("build"):
            self._copy_files(ROOT / build["dockerfile"])
        given = {name: self._rewrite(value) for name, value in self._definition.get("environment", {}).items() if value}
        self.variables = {"PATH": PATH, "KINEMAP_HOME": str(self.paths.get("/var/lib/kinemap", "")), **given}
        self.process = None

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        self.process = self._run([*self._command(), *self.flags])

    def wait_until_ready(self):
        if "healthcheck" not in self._definition:
            assert self.process.wait() == 0, self.log.read_text()
            return
        eventually(self._is_listening, START_SECONDS)  # cheaper than failing health checks
        eventually(self._is_healthy, START_SECONDS)

    def kill(self):
        """SIGKILL for all its processes, as when a machine dies."""
        if self.is_running:
            family = self._family()
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
            eventually(lambda: all(is_gone(process.pid) for process in family))

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()
            self.wait_until_ready()

    @contextmanager
    def frozen(self):
        """Its kernel goes on accepting connections and bytes."""
        family = self._family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        try:
            yield
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def remove(self):
        self.kill()

    def execute(self, words, given=b""):
        """What a command prints in this container, from the image's working folder."""
        command = [program(words[0]), *map(self._rewrite, words[1:])]
        folder = self.variables["KINEMAP_HOME"] or self.folder
        ended = subprocess.run(command, env=self.variables, cwd=folder, input=given, capture_output=True)
        assert ended.returncode == 0, ended.stderr.decode()
        return ended.stdout

    def _family(self):
        first = psutil.Process(self.process.pid)
        first.suspend()  # or it might start another child meanwhile
        return [first, *first.children(recursive=True)]

    def _command(self):
        words = (self._definition["entrypoint"] or []) + (self._definition["command"] or [])
        return [self._rewrite(word) for word in words]

    def _run(self, command):
        with self.log.open("a") as log:
            return subprocess.Popen(
                [program(command[0]), *command[1:]],
                env=self.variables,
                cwd=self.folder,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _is_listening(self):
        assert self.is_running, self.log.read_text()
        time.sleep(0.1)
        sockets = psutil.Process(self.process.pid).net_connections("tcp4")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)

    def _is_healthy(self):
        assert self.is_running, self.log.read_text()
        _, *check = self._definition["healthcheck"]["test"]
        return self._run([self._rewrite(word) for word in check]).wait() == 0

    def _copy_files(self, dockerfile):
        for source, target in re.findall(r"^COPY --chmod=\d+ (\S+) (\S+)$", dockerfile.read_text(), re.MULTILINE):
            path = self.folder / Path(source).name
            path.write_text(self._rewrite((ROOT / source).read_text()))
            self.paths[target] = path

    def _rewrite(self, text):
        compose = self._compose
        changes = {
            **self.paths,
            **{f"{name}:": f"{found[0].address}:" for name, found in compose.containers.items() if found},
            DOCKER_DNS: "{}:{}".format(*compose.names.server_address),
            "0.0.0.0": self.address,
            "127.0.0.1": self.address,
            str(S3_PORT): compose.seaweedfs_ports["-s3.port"],
        }
        pattern = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
        return re.sub(pattern, lambda match: str(changes[match[0]]), text)


class PostgreSQL(Container):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def start(self):
        data = Path(self.variables["PGDATA"])
        if not any(data.iterdir()):
            if self.user:
                shutil.chown(data, self.user)
            owner, password = self.variables["POSTGRES_USER"], self.variables["POSTGRES_PASSWORD_FILE"]
            initdb = [
                "initdb",
                "--no-sync",
                "--encoding=UTF8",
                "--auth=scram-sha-256",
                "-U",
                owner,
                "--pwfile",
                password,
            ]
            assert self._run(initdb).wait() == 0, self.log.read_text()
            create = f"CREATE DATABASE {self.variables['POSTGRES_DB']}"
            alone = [program("postgres"), "--single", "-D", data, "postgres"]
            subprocess.run(alone, input=create.encode(), user=self.user, cwd=data, check=True, capture_output=True)
        super().start()

    def remove(self):
        if self.is_running:
            self.process.send_signal(signal.SIGQUIT)  # SIGKILL would leave its shared memory behind
            self.process.wait()

    def _command(self):
        return [*super()._command(), "-c", "unix_socket_directories="]


class SeaweedFS(Container):
    def remove(self):
        super().remove()
        for port in self._compose.seaweedfs_ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()

    def _command(self):
        ports = [f"{flag}={port}" for flag, port in self._compose.seaweedfs_ports.items()]
        return [word.replace("/entrypoint.sh", "weed").replace("$$", "$") for word in super()._command()] + ports


class DaskWorker(Container):
    def _command(self):
        return [*super()._command(), f"--host={self.address}"]  # a container has only the one address


IMAGES = {"kinemap": Container, "kinemap-proxy": Container, "postgres": PostgreSQL, "chrislusf/seaweedfs": SeaweedFS}
