"""The forecasts of all open cases, as a file that is sent while it is made."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Ints
from kinemap.formats.output import TABLE_SUFFIXES
from kinemap.formats.table.write import TEXT, json_text, table_bytes
from kinemap.moments.histories import NONE
from kinemap.moments.space import present
from kinemap.query.cases.forecasts import ARRIVAL, Forecasts, outlook_of, predict
from kinemap.query.cases.serving import ServedCases
from kinemap.rpc.exports import in_chunks, suffix_among
from kinemap.v1 import cases_pb2 as pb

BATCH = 8192  # cases


def export(
    served: ServedCases, request: pb.ExportForecastsRequest, at: float | None
) -> Iterator[pb.ExportForecastsResponse]:
    suffix = suffix_among(request.file_name, TABLE_SUFFIXES)
    horizon, target = outlook_of(served, request.outlook)
    log, everyone = served.log, np.arange(len(served.log.cases))
    now = None if at is None else np.full(len(everyone), at)
    moments, is_over = present(log, served.space.patience, everyone, now)
    cases = everyone[~is_over]
    yield pb.ExportForecastsResponse(cases=len(cases), horizon=horizon, provenance=served.provenance(horizon))

    def predicted(batch: Ints) -> tuple[Ints, Forecasts]:
        vectors = served.space.encoder.vectors(log, moments.take(batch))
        return batch, predict(served, log.state[log.last[batch]], vectors, batch, horizon, target, is_over[batch])

    parts = map(predicted, np.split(cases, range(BATCH, len(cases), BATCH)))
    pieces: Iterator[bytes | memoryview]
    if suffix == ".jsonl":
        pieces = (_json_lines(served, *part) for part in parts)
    else:
        schema = _table(served, *predicted(cases[:0])).schema
        pieces = table_bytes(schema, (_table(served, *part) for part in parts), suffix)
    for chunk in in_chunks(pieces):
        yield pb.ExportForecastsResponse(chunk=chunk)


def _json_lines(served: ServedCases, cases: Ints, forecasts: Forecasts) -> bytes:
    rows = zip(cases.tolist(), forecasts.rows(served), strict=True)
    return "".join(json_text({"case": served.log.cases[case], **row}) + "\n" for case, row in rows).encode()


def _table(served: ServedCases, cases: Ints, forecasts: Forecasts) -> pa.Table:
    """Flat, so that each state's probability has a column."""
    log = served.log
    named = {"case": (log.cases, cases), "state": (log.states, forecasts.state)}
    named |= {"next_law": (log.laws, forecasts.next_law)}
    named |= {f"precedent_{rank}": (log.cases, case) for rank, case in enumerate(forecasts.precedents.T, 1)}
    texts = {
        column: pa.array([None if at == NONE else names[at] for at in codes.tolist()], TEXT)
        for column, (names, codes) in named.items()
    }
    columns = {name: texts.pop(name) for name in ("case", "state")}
    columns |= {f"then:{state}": shares for state, shares in zip(log.states, forecasts.then.T, strict=True)}
    columns |= {"next_law": texts.pop("next_law"), "next_law_probability": forecasts.next_law_probability}
    if forecasts.arrival is not None:
        columns |= {
            f"until:{key}": pa.array(values, mask=np.isnan(values))
            for key, values in zip(ARRIVAL, forecasts.arrival.T, strict=True)
        }
    return pa.table(columns | texts)
