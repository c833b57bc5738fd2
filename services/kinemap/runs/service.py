"""RunService."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import grpc

from kinemap.core.errors import Cancelled, KinemapError
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import chunks, run_message
from kinemap.runs.listing import list_page, with_stage_progress
from kinemap.runs.pipeline import plan
from kinemap.runs.watching import Watcher
from kinemap.runs.windows import choose_windows
from kinemap.store import lifecycle, reading, removal, repeats, uploads
from kinemap.store.run import UNFINISHED
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1 import runs_pb2_grpc as rpc

GRACE_SECONDS = 3600


class RunServicer(rpc.RunServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store = backend.store
        self._watcher = Watcher(backend.store)

    def UploadFile(
        self, request_iterator: Iterator[pb.UploadFileRequest], context: grpc.ServicerContext
    ) -> pb.UploadFileResponse:
        self._backend.submitter.worker.ensure_started()  # a run is coming, so let its worker start meanwhile
        first = next(request_iterator, pb.UploadFileRequest())
        pieces = itertools.chain([first], request_iterator)
        upload_id = uploads.receive(self._store, (piece.chunk for piece in pieces), first.request_id)
        return pb.UploadFileResponse(upload_id=upload_id)

    def RunPipeline(self, request: pb.RunPipelineRequest, context: grpc.ServicerContext) -> pb.RunPipelineResponse:
        with self._store.database.connect() as connection:
            choose_windows(request, self._store.settings, partial(uploads.size_of, connection))
        return pb.RunPipelineResponse(run=self._backend.submit(*plan(request)))

    def SubmitRun(self, request: pb.SubmitRunRequest, context: grpc.ServicerContext) -> pb.SubmitRunResponse:
        return pb.SubmitRunResponse(run=self._backend.submit(self._backend.submitter.unpack(request.request)))

    def GetRun(self, request: pb.GetRunRequest, context: grpc.ServicerContext) -> pb.GetRunResponse:
        return pb.GetRunResponse(run=run_message(with_stage_progress(self._store, self._store.find(request.run))))

    def ListRuns(self, request: pb.ListRunsRequest, context: grpc.ServicerContext) -> pb.ListRunsResponse:
        return list_page(self._store, request)

    def WatchRun(self, request: pb.WatchRunRequest, context: grpc.ServicerContext) -> Iterator[pb.WatchRunResponse]:
        run = self._store.find(request.run, prefer_unfinished=True)
        if run.state in UNFINISHED:
            self._backend.submitter.worker.ensure_started()  # which resumes a run whose command has gone
        for change in self._watcher.changes(run, context.add_callback) if run.state in UNFINISHED else [run]:
            if change.state not in UNFINISHED:
                self._store.resolver.forget([change.name])
            yield pb.WatchRunResponse(run=run_message(change))

    def CancelRun(self, request: pb.CancelRunRequest, context: grpc.ServicerContext) -> pb.CancelRunResponse:
        with self._store.database.exclusive() as connection:

            def choose() -> list[str]:
                return [reading.find(connection, request.run, prefer_unfinished=True).id]

            (run_id,) = repeats.once(self._store.database, connection, request, choose)
            spent = lifecycle.abort(self._store, connection, run_id, Cancelled(f"{run_id} was cancelled"))
        with suppress(KinemapError):  # `kinemap gc` gets what is left
            self._store.objects.delete(spent)
        return pb.CancelRunResponse(run=run_message(self._store.find(run_id)))

    def DeleteRun(self, request: pb.DeleteRunRequest, context: grpc.ServicerContext) -> pb.DeleteRunResponse:
        return pb.DeleteRunResponse(deleted=removal.delete_runs(self._store, request))

    def DownloadArtifact(
        self, request: pb.DownloadArtifactRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.DownloadArtifactResponse]:
        with self._store.resolve(request.run).open(request.artifact) as path:
            yield from (pb.DownloadArtifactResponse(chunk=chunk) for chunk in chunks(path))

    def CollectGarbage(
        self, request: pb.CollectGarbageRequest, context: grpc.ServicerContext
    ) -> pb.CollectGarbageResponse:
        grace = request.grace_seconds if request.HasField("grace_seconds") else GRACE_SECONDS
        orphans = removal.collect_garbage(self._store, grace_seconds=grace, dry_run=request.dry_run)
        return pb.CollectGarbageResponse(files=len(orphans))


SERVICE = Service("runs", "kinemap.v1.RunService", RunServicer, rpc.add_RunServiceServicer_to_server)
