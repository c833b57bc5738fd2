"""Calls on runs and their files, which every other call builds on."""

import copy
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeVar, Unpack

from google.protobuf.message import Message

from kinemap.client.connection import AnyPath, Connection
from kinemap.client.folders import is_glob
from kinemap.client.notebook import displayable
from kinemap.client.urls import is_url, without_password
from kinemap.core import limits
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput, KinemapError, NotFound, Unavailable, WrongState, error_for
from kinemap.core.limits import CHUNK_BYTES
from kinemap.formats.output import STANDARD_STREAM, replacing, user_path
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1.common_pb2 import File, Run, RunOptions, RunState
from kinemap.v1.runs_pb2_grpc import RunServiceStub

if TYPE_CHECKING:
    from kinemap.store.products import Product

PATIENCE_SECONDS = 120  # for a server that goes away while its run is being waited for

RunLike: TypeAlias = Run | str  # a run, its id or its name
Result = TypeVar("Result", bound=Message)
Value = TypeVar("Value")


class RunArguments(TypedDict, total=False):
    """What every method that starts a run accepts."""

    name: str  # moves to the run when it succeeds
    seed: int  # default: 0
    force: bool  # move the name even from a reliable alignment to a worse one
    request_id: str  # a repeated id returns the first run
    wait: bool  # default: return the finished run, or raise its error


def reference(run: RunLike) -> str:
    return run if isinstance(run, str) else run.id


def result_of(run: Run, result_type: type[Result]) -> Result:
    """A successful run's result, as the type that its request's documentation names."""
    result = result_type()
    if not run.result.Unpack(result):
        raise WrongState(f"{run.name or run.id} has no {result_type.__name__}: it is a run of kind {run.kind}")
    return result


class RunCalls(Connection):
    def submit(self, request: Message, **arguments: Unpack[RunArguments]) -> Run:
        """Starts a run from any service's request message, for settings that the other methods do not offer."""

        def call(filled: Message) -> pb.SubmitRunResponse:
            wrapper = pb.SubmitRunRequest()
            wrapper.request.Pack(filled)
            return self._runs.SubmitRun(wrapper)

        return self._start(call, request, arguments)

    def get_run(self, run: RunLike) -> Run:
        return displayable(self._runs.GetRun(pb.GetRunRequest(run=reference(run))).run, self._connect_again)

    def list_runs(
        self, *, kind: str = "", state: str = "", name: str = "", parent: RunLike = "", include_stages: bool = False
    ) -> Iterator[Run]:
        """Every matching run, newest first, fetched a page at a time."""
        request = pb.ListRunsRequest(kind=kind, name=name, parent=reference(parent), include_stages=include_stages)
        request.state = enum_number(RunState.DESCRIPTOR, state)
        while True:
            page = self._runs.ListRuns(request)
            yield from (displayable(run, self._connect_again) for run in page.runs)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def watch(self, run: RunLike) -> Iterator[Run]:
        """The run at each change until it has finished, through restarts of the server."""
        request = pb.WatchRunRequest(run=reference(run))
        deadline = time.monotonic() + (PATIENCE_SECONDS if isinstance(run, Run) else 0)
        seen = isinstance(run, Run)
        while True:
            try:
                for reply in self._runs.WatchRun(request):
                    request.run, seen = reply.run.id, True
                    yield displayable(reply.run, self._connect_again)
                    if reply.run.HasField("end_time"):
                        return
            except Unavailable:
                if seen:
                    deadline, seen = time.monotonic() + PATIENCE_SECONDS, False
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.5)

    def wait(self, run: RunLike) -> Run:
        """The run once it has succeeded. Raises its error if it fails or is cancelled."""
        for latest in self.watch(run):
            if self._on_progress:
                self._on_progress(latest)
        if latest.HasField("error"):
            raise error_for(latest.error.status, latest.error.message)
        return latest

    def cancel(self, run: RunLike) -> Run:
        return self._runs.CancelRun(pb.CancelRunRequest(run=reference(run), request_id=uuid.uuid4().hex)).run

    def delete(self, run: RunLike, *, cascade: bool = False) -> list[str]:
        """Removes a run, its stages and their files; with `cascade`, all that depends on it too. Returns the ids.

        A name stands for every run that was submitted under it.
        """
        request = pb.DeleteRunRequest(run=reference(run), cascade=cascade, request_id=uuid.uuid4().hex)
        return list(self._runs.DeleteRun(request).deleted)

    def collect_garbage(self, *, grace_seconds: int | None = None, dry_run: bool = False) -> int:
        """Removes the files that no run needs, and returns their number."""
        return self._runs.CollectGarbage(pb.CollectGarbageRequest(grace_seconds=grace_seconds, dry_run=dry_run)).files

    def upload(self, path: AnyPath, *, for_windows: bool = False) -> File:
        """Streams a file to the server, for one request to use. A log `for_windows` may be larger than others."""
        path = user_path(path)
        try:
            stream = path.open("rb")
        except OSError as error:
            raise InvalidInput(f"cannot read {path}: {error.strerror}") from error
        with stream:
            most = limits.UPLOAD_BYTES if for_windows else limits.FILE_BYTES
            limits.at_most(f"the size of {path.name} in bytes", path.stat().st_size, most)
            return self._upload(path.name, iter(lambda: stream.read(CHUNK_BYTES), b""))

    def download(self, run: RunLike, artifact: str, path: AnyPath) -> None:
        """Saves one of a run's artifacts."""
        request = pb.DownloadArtifactRequest(run=reference(run), artifact=artifact)
        with replacing(Path(path)) as file:
            file.writelines(reply.chunk for reply in self._runs.DownloadArtifact(request))

    @property
    def _runs(self) -> RunServiceStub:
        return self._stub(RunServiceStub)

    def _start(self, call: Callable[[Any], Any], request: Any, arguments: RunArguments) -> Run:
        if strangers := arguments.keys() - RunArguments.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(strangers)!r}")
        request = copy.deepcopy(request)  # the caller may submit the same message again
        request.options.MergeFrom(RunOptions(**{key: value for key, value in arguments.items() if key != "wait"}))  # type: ignore[arg-type]
        request.options.request_id = request.options.request_id or uuid.uuid4().hex
        run: Run = call(request).run
        return self.wait(run) if arguments.get("wait", True) else run

    def _run_named(self, given: object) -> str:
        """The run that an argument stands for, or "" if it stands for data. A file wins, and a folder yields."""
        if isinstance(given, Run):
            return given.id
        if not isinstance(given, str) or given == STANDARD_STREAM or without_password(given) != given or is_url(given):
            return ""
        if os.path.exists(path := user_path(given)) and not path.is_dir():  # noqa: PTH110
            return ""
        try:
            return self.get_run(given).id
        except NotFound as error:
            if os.path.isdir(path) or is_glob(given):  # noqa: PTH112
                return ""
            raise NotFound(f"no file {given!r}, and {error}") from None

    def _upload(self, name: str, chunks: Iterable[bytes]) -> File:
        failures: list[Exception] = []

        def pieces() -> Iterator[pb.UploadFileRequest]:
            yield pb.UploadFileRequest(request_id=uuid.uuid4().hex)
            try:
                for chunk in chunks:
                    for start in range(0, len(chunk), CHUNK_BYTES):
                        yield pb.UploadFileRequest(chunk=chunk[start : start + CHUNK_BYTES])
            except Exception as error:  # gRPC cancels the call, and hides why
                failures.append(error)
                raise

        try:
            reply = self._runs.UploadFile(pieces())
        except KinemapError:
            if failures:
                raise failures[0] from None
            raise
        return File(name=name.encode(errors="replace").decode(), upload_id=reply.upload_id)

    def _load(self, run: RunLike, product: "Product[Value]") -> Value:
        with tempfile.TemporaryDirectory() as folder:
            self.download(run, product.file, path := Path(folder, product.file))
            return product.read(path)
