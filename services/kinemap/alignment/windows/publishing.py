"""Adds the windows up to one alignment, of the form that an update leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.inputs import hints_in, vectors_for
from kinemap.alignment.linking.verdict import of_the_whole
from kinemap.alignment.products import PRECEDENTS, TRAINED_VECTORS
from kinemap.alignment.publishing import publish, result_of
from kinemap.alignment.replies.links import totals_of, with_totals
from kinemap.alignment.requests import map_settings_of
from kinemap.alignment.spaces.common_space import common_space
from kinemap.alignment.updating.outcome import is_far_below
from kinemap.alignment.updating.tally import FIRST_TALLY, TALLIES, Tally
from kinemap.alignment.windows.fitting import FITTED, RESULT, Fitted
from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Bools
from kinemap.core.durations import spoken
from kinemap.jobs.job import Files, Job
from kinemap.merged.partitions import is_partition
from kinemap.merged.segments.history import History
from kinemap.merged.segments.layout import Layout
from kinemap.store.products import DICTIONARY, MACHINE, SAMPLE
from kinemap.v1 import alignment_pb2 as pb


def publish_windows(
    job: Job, settings: pb.AlignRequest, sample: Files, stored: Sequence[Files], is_common: Bools, margin: float
) -> pb.AlignResult:
    """`is_common` marks the windows that lie within the time that both levels cover."""
    fitted, result = job.stored(sample).load(FITTED), job.stored(sample).load(RESULT)
    job.kept |= {name: blob for name, blob in sample.items() if name not in (FITTED.file, RESULT.file)}
    parts = [job.stored(files) for files in stored if files]
    history = _joined([History.of(part) for part in parts], fitted)
    history.write(job.folder)
    wanted = history.files
    job.kept |= {name: blob for own in stored for name, blob in own.items() if name in wanted or is_partition(name)}
    tally = reduce(lambda total, one: Tally.summed([total, one]), (part.load(TALLIES) for part in parts))
    job.save(FIRST_TALLY, tally)
    for precedent in PRECEDENTS.values():
        each = (part.load(precedent) for part in parts if part.record.has(precedent))
        job.save(precedent, reduce(Precedent.extended, each))

    common = [
        job.stored(own).load(RESULT) for own, is_wanted in zip(stored, is_common, strict=True) if own and is_wanted
    ]
    misfits = list(_misfits(result, common))
    for log, own in zip(result.linked_logs, history.layout.logs, strict=True):
        log.several_units, log.several_cases = own.several_units, own.several_cases
    result = with_totals(result, tally.counts(len(totals_of(result))))
    counted = tally.recovered(history.layout.states, history.layout.laws, hints_in(settings), history.span)
    whole = of_the_whole(fitted.verdict, fitted.layout.logs, *counted, result.linked_cases, result.state_cases)
    dictionary, verdict = whole.dictionary, _with_doubts(whole.verdict, fitted.layout, result, misfits, margin)
    job.save(DICTIONARY, dictionary)
    job.save(MACHINE, whole.machine)

    inputs = {"state": (settings.states, settings.state_space), "law": (settings.laws, settings.law_space)}
    trained = {
        kind: vectors_for(job.input(log).load(SAMPLE), job.input(space), kind) for kind, (log, space) in inputs.items()
    }
    job.save(TRAINED_VECTORS, trained)
    placing = map_settings_of(settings.map_settings)
    publish(job, common_space(trained["state"], trained["law"], dictionary, placing, job.seed), verdict)
    result.MergeFrom(result_of(pb.ALIGN_METHOD_LINKING, dictionary, trained["state"].dimensions))
    result.windows = len(stored)
    return result


def _joined(each: Sequence[History], fitted: Fitted) -> History:
    """With the sample's clocks, which alone cover the whole time. Each action keeps the offset of its own window."""
    layout = reduce(
        lambda whole, own: whole.linked_by(own), [*(one.layout for one in each), fitted.layout], fitted.layout
    )
    ends = np.fmax.reduce(np.array([one.ends for one in each], float))
    return History(
        layout,
        [entry for one in each for entry in one.segments],
        np.concatenate([one.is_live for one in each]),
        np.max([one.rows for one in each], axis=0).tolist(),
        [None if np.isnan(end) else end for end in ends.tolist()],
    )


def _with_doubts(
    verdict: Verdict, layout: Layout, result: pb.AlignResult, misfits: Sequence[str], margin: float
) -> Verdict:
    """Those that only windows raise."""
    has_unlinked = any(log.linked_units < log.units for log in result.linked_logs)
    if has_unlinked and any(one.state_column for one in layout.comparisons):
        far = f"Cases that lie over {spoken(2 * margin)} apart may not have been compared, whatever their columns say."
        verdict = replace(verdict, warnings=[*verdict.warnings, far])
    if misfits and verdict.level == "reliable":
        return replace(
            verdict,
            level="uncertain",
            reason=f"The sample's model does not fit all the time: {'; and '.join(misfits)}.",
            advice=["If an export is missing, add it. If a system or its clock changed, align each period apart."],
        )
    return verdict


def _misfits(sample: pb.AlignResult, windows: Sequence[pb.AlignResult]) -> Iterator[str]:
    for number, usual in enumerate(sample.linked_logs):
        logs, share = [own.linked_logs[number] for own in windows], usual.linked_units / max(usual.units, 1)
        if poor := sum(is_far_below(log.linked_units, log.units, share) for log in logs):
            yield f"in {poor:,} of {len(logs):,} windows, {usual.name} links far less than the sample's {share:.0%}"
