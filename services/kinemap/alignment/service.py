"""AlignmentService."""

from collections.abc import Iterator

import grpc

from kinemap.alignment.paper.sweep import check_scoring, check_summary, plan_sweep
from kinemap.alignment.products import BATCH_SCORES
from kinemap.alignment.replies import answers, listing
from kinemap.alignment.replies.transform import transform
from kinemap.alignment.requests import check_align, check_match, check_update, plan_check, plan_map
from kinemap.jobs.kind import Kind
from kinemap.rpc.service import Backend, Service
from kinemap.store.batches import BATCH_LOGS, BATCH_SPACES
from kinemap.store.products import LOG, MACHINE, SPACE
from kinemap.store.run import UPDATE
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1 import alignment_pb2_grpc as rpc
from kinemap.v1 import linking_pb2 as linking
from kinemap.v1 import reproduction_pb2 as sweep
from kinemap.v1 import updates_pb2 as updates


class AlignmentServicer(rpc.AlignmentServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store = backend.store

    def Align(self, request: pb.AlignRequest, context: grpc.ServicerContext) -> pb.AlignResponse:
        return pb.AlignResponse(run=self._backend.submit(request))

    def Update(self, request: pb.UpdateRequest, context: grpc.ServicerContext) -> pb.UpdateResponse:
        return pb.UpdateResponse(run=self._backend.submit(request))

    def LinkActions(
        self, request: updates.LinkActionsRequest, context: grpc.ServicerContext
    ) -> updates.LinkActionsResponse:
        from kinemap.alignment.replies.live import link_actions

        return link_actions(self._store, request)

    def ListDictionary(
        self, request: pb.ListDictionaryRequest, context: grpc.ServicerContext
    ) -> pb.ListDictionaryResponse:
        return listing.list_dictionary(self._store, request)

    def ExportEvents(
        self, request: linking.ExportEventsRequest, context: grpc.ServicerContext
    ) -> Iterator[linking.ExportEventsResponse]:
        from kinemap.alignment.replies.merged import events_file

        for chunk in events_file(self._store, request):
            yield linking.ExportEventsResponse(chunk=chunk)

    def ExportCases(
        self, request: linking.ExportCasesRequest, context: grpc.ServicerContext
    ) -> Iterator[linking.ExportCasesResponse]:
        from kinemap.alignment.replies.merged import cases_file

        for chunk in cases_file(self._store, request):
            yield linking.ExportCasesResponse(chunk=chunk)

    def ExportValues(
        self, request: linking.ExportValuesRequest, context: grpc.ServicerContext
    ) -> Iterator[linking.ExportValuesResponse]:
        from kinemap.alignment.replies.merged import values_file

        for chunk in values_file(self._store, request):
            yield linking.ExportValuesResponse(chunk=chunk)

    def ExplainCase(
        self, request: linking.ExplainCaseRequest, context: grpc.ServicerContext
    ) -> linking.ExplainCaseResponse:
        from kinemap.alignment.replies.explanation import explain_case

        return explain_case(self._store, request)

    def Review(self, request: pb.ReviewRequest, context: grpc.ServicerContext) -> pb.ReviewResponse:
        return answers.review(self._store, request)

    def Translate(self, request: pb.TranslateRequest, context: grpc.ServicerContext) -> pb.TranslateResponse:
        return answers.translate(self._store, request)

    def PredictNext(self, request: pb.PredictNextRequest, context: grpc.ServicerContext) -> pb.PredictNextResponse:
        return answers.predict_next(self._store, request)

    def CheckLog(self, request: pb.CheckLogRequest, context: grpc.ServicerContext) -> pb.CheckLogResponse:
        return pb.CheckLogResponse(run=self._backend.submit(*plan_check(request)))

    def ListFindings(self, request: pb.ListFindingsRequest, context: grpc.ServicerContext) -> pb.ListFindingsResponse:
        return listing.list_findings(self._store, request)

    def MapSpaces(self, request: pb.MapSpacesRequest, context: grpc.ServicerContext) -> pb.MapSpacesResponse:
        return pb.MapSpacesResponse(run=self._backend.submit(*plan_map(request)))

    def ListMatches(self, request: pb.ListMatchesRequest, context: grpc.ServicerContext) -> pb.ListMatchesResponse:
        return listing.list_matches(self._store, request)

    def Transform(self, request: pb.TransformRequest, context: grpc.ServicerContext) -> pb.TransformResponse:
        return transform(self._store, request)

    def Reproduce(self, request: sweep.ReproduceRequest, context: grpc.ServicerContext) -> sweep.ReproduceResponse:
        return sweep.ReproduceResponse(run=self._backend.submit(*plan_sweep(request)))


KINDS = [
    Kind(
        "align",
        pb.AlignRequest,
        "kinemap.alignment.jobs:align",
        inputs={"states": LOG, "laws": LOG, "state_space": SPACE, "law_space": SPACE},
        check=check_align,
        late_imports=[
            "kinemap.alignment.linking.link",
            "kinemap.alignment.recovery.decipher.solve",
            "kinemap.alignment.decoding.check",
            "numba.np.arraymath",  # which reading a cached kernel imports
        ],
    ),
    Kind(
        UPDATE,
        pb.UpdateRequest,
        "kinemap.alignment.updating.jobs:update",
        continues="alignment",
        check=check_update,
    ),
    Kind(
        "check-log", pb.CheckLogRequest, "kinemap.alignment.jobs:check_log", inputs={"alignment": MACHINE, "log": LOG}
    ),
    Kind(
        "map",
        pb.MatchSpacesRequest,
        "kinemap.alignment.spaces.jobs:match",
        inputs={"source": SPACE, "target": SPACE},
        optional_inputs={"source_log": LOG, "target_log": LOG},
        check=check_match,
    ),
    Kind(
        "score-batch",
        sweep.ScoreBatchRequest,
        "kinemap.alignment.paper.jobs:score_batch",
        inputs={"logs": BATCH_LOGS, "spaces": BATCH_SPACES},
        check=check_scoring,
    ),
    Kind(
        "reproduce",
        sweep.SummariseBatchesRequest,
        "kinemap.alignment.paper.jobs:summarise_batches",
        inputs={"scores": BATCH_SCORES},
        check=check_summary,
    ),
]
SERVICE = Service(
    "alignment", "kinemap.v1.AlignmentService", AlignmentServicer, rpc.add_AlignmentServiceServicer_to_server, KINDS
)
