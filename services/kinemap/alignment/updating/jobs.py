"""The work behind an update."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.inputs import hints_in, known_of, links_in, with_answers
from kinemap.alignment.jobs import publish, result_of, save_learned
from kinemap.alignment.linking import stored
from kinemap.alignment.linking.model import Earlier, Trained
from kinemap.alignment.linking.verdict import reason_for
from kinemap.alignment.products import PRECEDENTS, SETTINGS, TRAINED_VECTORS
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.replies.links import link_fields, totals_of, with_totals
from kinemap.alignment.requests import map_settings_of
from kinemap.alignment.spaces.common_space import common_space
from kinemap.alignment.updating import outcome, scope
from kinemap.alignment.updating.past import CLOCKS, Past, tally_of
from kinemap.alignment.updating.reading import read_export
from kinemap.alignment.updating.relinking import Relinked, grown, new_rows, reach_of, relinked, times_of
from kinemap.alignment.updating.tally import Tally
from kinemap.alignment.updating.vectors import folded_in
from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import in_parallel, together
from kinemap.core.progress import portion
from kinemap.core.survival import extent
from kinemap.jobs.job import Job
from kinemap.merged.segments.history import History
from kinemap.merged.segments.resolving import links_of, resolved, sides_of
from kinemap.merged.segments.tables import STATE_LOG, Segment, filtered, has_event, values
from kinemap.store.products import DICTIONARY, MACHINE
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.updates_pb2 import OverturnedLink, UpdatedLog, UpdateSummary

MOST_OVERTURNED = 1000


def update(request: pb.UpdateRequest, job: Job) -> pb.AlignResult:
    return _Update(request, job).result()


class _Update:
    def __init__(self, request: pb.UpdateRequest, job: Job) -> None:
        self.request, self.job = request, job
        self.past = past = Past(job, job.previous)
        self.history, self.reader = past.history, scope.Reader(past.history, past)
        logs = [
            UpdatedLog(name=file.name, reading=log.reading, columns=log.columns)
            for log, file in zip(past.logs, self.history.layout.files, strict=True)
        ]
        self.summary = UpdateSummary(previous=past.run.record.id, logs=logs, one_table=past.settings.one_table)
        self.answers = known_of(
            pb.AlignRequest(
                known=request.known,
                known_links=request.known_links,
                known_file=request.known_file if request.HasField("known_file") else None,
                one_table=past.settings.one_table,
            ),
            job,
        )
        self.is_afresh = request.refit or any(self.answers)  # every case is linked again

    def result(self) -> pb.AlignResult:
        new = self._new_rows()
        if new or self.is_afresh:
            result = self._linked(new)
        else:
            result, self.job.verdict = self.past.result, self.past.run.record.verdict
            self.summary.misfit = result.update.misfit
            self.past.hand_on(self.history)
        result.update.CopyFrom(self.summary)
        return result

    def _new_rows(self) -> dict[int, pa.Table]:
        given, files, logs = self.request.logs, self.history.layout.files, self.summary.logs
        if given and len(given) != len(files):
            names = ", ".join(file.name for file in files)
            raise InvalidInput(f"give an export for each of its logs ({names}), in that order, and '' for none")
        numbers = [number for number, one in enumerate(given) if one.HasField("file")]
        tables = in_parallel(lambda at: read_export(given[at], logs[at], files[at], at, self.job), numbers)
        exports = {number: table for number, table in zip(numbers, tables, strict=True) if table is not None}
        self.job.progress(0.2, "looking for rows that are there already")
        new = new_rows(exports, self.reader) if exports else {}
        for number, export in exports.items():
            read, added = (len(np.unique(values(rows, "row"))) for rows in (export, new.get(number, export[:0])))
            logs[number].new_rows, logs[number].known_rows = added, read - added
        return new

    def _linked(self, new: dict[int, pa.Table]) -> pb.AlignResult:
        job, past, history = self.job, self.past, self.history
        models = [] if self.request.refit else past.models()
        self.summary.refitted = not any(models) and not history.layout.is_one_table
        times, reach, layout = times_of(list(new.values())), reach_of(models), grown(history.layout, new)
        old, is_whole = self._old_rows(new, models, times, reach)
        settings = with_answers(past.settings, *self.answers)
        known_until = [np.nan_to_num(np.fmin(*np.array([history.ends[0], end], float))) for end in history.ends[1:]]
        earlier = Earlier(links_in(past.settings), models, known_until)
        found = relinked(old, new, layout, settings, earlier, past.run.record.seed, portion(job.progress, 0.25, 0.8))
        self._save_learned(found, settings)

        job.progress(0.8, "storing what changed")
        dead: Ints = np.flatnonzero(history.is_live)
        added = found.segment
        if not self.is_afresh:
            dead, reached = scope.replaced(old, found.segment, times, reach)
            added = found.segment.only(lambda groups: np.isin(groups, reached))
        after = Segment.joined([old.only(lambda groups: ~np.isin(groups, dead)), added])
        history, compared = together(
            lambda: replace(self.history, layout=found.layout).without(dead).adding(added, job.folder, past.name),
            lambda: self._compared(old, after, found, settings, new),
        )
        result, tally = compared
        self._publish(found, tally, history, result, settings, is_whole)
        past.hand_on(history)
        return result

    def _old_rows(
        self, new: dict[int, pa.Table], models: Sequence[Trained | None], times: Floats, reach: float
    ) -> tuple[Segment, bool]:
        """Those to link with the new ones, and whether they are all."""
        reader, history = self.reader, self.history
        # A word or a value may point to any case, and how rare it is depends on all of them.
        by_tokens = any(match.kind != "mapped" for one in models if one for match in one.model.matches)
        if self.is_afresh or self.summary.refitted or by_tokens:
            reader.load(range(len(history.segments)))
            return reader.loaded, True
        reader.load(history.during(times, reach))
        latest, loaded = reader.latest(), reader.loaded
        groups = np.union1d(latest, scope.around(loaded, scope.ids_in(list(new.values())), times, reach))
        return loaded.only(lambda own: np.isin(own, groups)), len(groups) == np.count_nonzero(history.is_live)

    def _save_learned(self, found: Relinked, settings: pb.AlignRequest) -> None:
        assert found.recovery.learned
        if self.summary.refitted:
            save_learned(self.job, found.recovery.learned, settings)
            self.past.drop([CLOCKS.file])
            return
        self.job.save(CLOCKS, stored.flattened([one and one.clock for one in found.recovery.learned.models]))
        if any(self.answers):
            self.job.save(SETTINGS, with_answers(settings, (), found.recovery.learned.known))

    def _compared(
        self, old: Segment, after: Segment, found: Relinked, settings: pb.AlignRequest, new: dict[int, pa.Table]
    ) -> tuple[pb.AlignResult, Tally]:
        """Fills in the summary. Gives the fields about links, and the tally, of the whole alignment."""
        summary, past, layout = self.summary, self.past, found.layout
        sides = sides_of(after.rows, layout)
        (states, laws), links = (one.side for one in sides), links_of(after, *sides, layout)
        change = [tally_of(states.log, laws.log, links, settings)]
        if not self.is_afresh:
            before = resolved(old, replace(self.history.layout, states=layout.states, laws=layout.laws))
            change.append(tally_of(before[0].log, before[1].log, before[2], settings).negated())
        tally = past.tally_with(Tally.summed(change), afresh=self.is_afresh)
        result = link_fields(states.log, laws.log, links)
        result = with_totals(result, tally.counts(len(totals_of(result))))

        lost = list(outcome.overturned(old, after, sides, links))
        summary.overturned = len(lost)
        summary.overturned_links.extend(OverturnedLink(**link._asdict()) for link in islice(lost, MOST_OVERTURNED))
        summary.new_cases = result.state_cases - past.result.state_cases
        if STATE_LOG in new:
            cases = filtered(new[STATE_LOG], has_event(new[STATE_LOG]))["case"].unique()
            summary.continued_cases = len(cases) - summary.new_cases
        summary.new_states.extend(layout.states[len(self.history.layout.states) :])
        summary.new_laws.extend(layout.laws[len(self.history.layout.laws) :])
        self.misfits = []
        end = np.nan if states.log.times is None else extent(states.log.times)[1]
        for number, log in enumerate([] if summary.refitted else past.result.linked_logs):
            period = np.fmin(*np.array([self.history.ends[0], self.history.ends[number + 1]], float)), end
            if counts := outcome.misfit(laws, links, number, period, log.linked_units / max(log.units, 1)):
                self.misfits.append(
                    f"{counts[0]:,} of {counts[1]:,} new {'cases' if log.has_cases else 'actions'} of {log.name} are"
                    f" linked, where {log.linked_units / log.units:.0%} of the earlier ones were"
                )
        summary.misfit = bool(self.misfits)
        return result, tally

    def _publish(
        self,
        found: Relinked,
        tally: Tally,
        history: History,
        result: pb.AlignResult,
        settings: pb.AlignRequest,
        is_whole: bool,
    ) -> None:
        job, past, layout = self.job, self.past, history.layout
        first = np.nanmin(np.array([entry.first for entry in history.segments] + [np.inf], float))
        span = first, history.ends[STATE_LOG] or np.nan
        dictionary, machine = tally.recovered(layout.states, layout.laws, hints_in(settings), span)
        verdict = found.recovery.verdict
        if verdict.level != "reliable":
            dictionary = Recovery(dictionary, machine, verdict, "linking").doubted("", "").dictionary
        else:
            basis = next(log.basis for log in layout.logs if log.basis)
            verdict = self._judged(replace(verdict, reason=reason_for(basis, result.linked_cases, result.state_cases)))
        job.save(DICTIONARY, dictionary)
        job.save(MACHINE, machine)

        trained, added = dict(past.load(TRAINED_VECTORS)), (self.summary.new_states, self.summary.new_laws)
        for level, log, tokens in zip(PRECEDENTS, found.logs, added, strict=True):
            precedent = Precedent.of(log)
            job.save(PRECEDENTS[level], precedent if is_whole else past.load(PRECEDENTS[level]).extended(precedent))
            trained[level] = folded_in(trained[level], log, tokens)
        if any(added):
            job.save(TRAINED_VECTORS, trained)
        placing = map_settings_of(settings.map_settings)
        publish(job, common_space(trained["state"], trained["law"], dictionary, placing, past.run.record.seed), verdict)
        result.MergeFrom(result_of(pb.ALIGN_METHOD_LINKING, dictionary, trained["state"].dimensions))

    def _judged(self, verdict: Verdict) -> Verdict:
        if not self.misfits:
            return verdict
        return replace(
            verdict,
            level="uncertain",
            reason=f"The model no longer fits: only {'; and '.join(self.misfits)}.",
            advice=["If an export is missing, add it. If the systems have changed, update with `--refit`."],
        )
