"""The work behind an update."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.inputs import hints_in, known_of, links_in, with_answers
from kinemap.alignment.linking import stored
from kinemap.alignment.linking.model import Earlier, Trained
from kinemap.alignment.linking.verdict import of_the_whole
from kinemap.alignment.products import CLOCKS, PRECEDENTS, SETTINGS, TRAINED_VECTORS, load_models
from kinemap.alignment.publishing import publish, result_of, save_learned
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.replies.links import link_fields, totals_of, with_totals
from kinemap.alignment.requests import map_settings_of
from kinemap.alignment.spaces.common_space import common_space
from kinemap.alignment.updating import outcome, scope
from kinemap.alignment.updating.past import Past
from kinemap.alignment.updating.reading import read_export, settled_by
from kinemap.alignment.updating.relearning import MOST_ROWS, are_as_good, are_outgrown, as_tried, need_all_rows
from kinemap.alignment.updating.relinking import Relinked, grown, new_rows, reach_of, relinked, times_of
from kinemap.alignment.updating.rows import require_own
from kinemap.alignment.updating.tally import Tally, tally_of
from kinemap.alignment.updating.vectors import folded_in
from kinemap.core.arrays import Floats, Ints
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import distinct
from kinemap.core.imports import without_pandas
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel, together
from kinemap.core.progress import Progress, portion
from kinemap.core.survival import extent
from kinemap.jobs.job import Job
from kinemap.merged.segments.history import History
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.resolving import links_of, resolved, sides_of
from kinemap.merged.segments.tables import STATE_LOG, Segment, filtered, has_event, values
from kinemap.store.links import LINK_MODELS
from kinemap.store.products import DICTIONARY, MACHINE
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1.updates_pb2 import OverturnedLink, UpdatedLog, UpdateSummary

MOST_OVERTURNED = 1000
REFIT = "If an export is missing, add it. If the systems have changed, update with `--refit`."


def update(request: pb.UpdateRequest, job: Job) -> pb.AlignResult:
    pa.set_memory_pool(pa.system_memory_pool())  # an update spends a third less time in page faults with it
    return _Update(request, job).result()


class _Update:
    def __init__(self, request: pb.UpdateRequest, job: Job) -> None:
        self.request, self.job = request, job
        self.past = past = Past(job, job.previous)
        self.history, self.reader = past.history, scope.Reader(past)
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
        latest = self.reader.rows(self.reader.latest)

        def export_of(at: int) -> pa.Table | None:
            settled = settled_by(latest.of_log(at), logs[at], files[at])
            export = read_export(given[at], logs[at], files[at], at, self.job, settled)
            if export is not None and not self.request.refit:
                require_own(export, given[at].origin.name or given[at].file.name, at, self.history)
            return export

        tables = in_parallel(export_of, numbers)
        exports = {number: table for number, table in zip(numbers, tables, strict=True) if table is not None}
        self.job.progress(0.2, "looking for rows that are there already")
        new = new_rows(exports, self.reader, lambda number, note: logs[number].notes.append(note)) if exports else {}
        for number, export in exports.items():
            read, added = (len(distinct(values(rows, "row"))) for rows in (export, new.get(number, export[:0])))
            logs[number].new_rows, logs[number].known_rows = added, read - added
        return new

    @without_pandas()
    def _linked(self, new: dict[int, pa.Table]) -> pb.AlignResult:
        job, past, history = self.job, self.past, self.history
        models = [] if self.request.refit else load_models(past.run)
        self.summary.refitted = not any(models) and not history.layout.is_one_table
        times, reach, layout = times_of(list(new.values())), reach_of(models), grown(history.layout, new)
        actions = [
            log.actions + (int(has_event(new[number]).sum()) if number in new else 0)
            for number, log in enumerate(past.result.linked_logs, STATE_LOG + 1)
        ]
        is_outgrown = any(models) and are_outgrown(models, layout.logs, actions)
        old, is_whole = self._old_rows(new, models, times, reach, is_outgrown)
        settings = with_answers(past.settings, *self.answers)
        earlier = Earlier(links_in(past.settings), models, np.nan_to_num(history.shared_ends).tolist())
        link = partial(relinked, old, new, layout, settings)
        found = link(earlier, past.run.record.seed, portion(job.progress, 0.25, 0.6))
        if is_outgrown and is_whole:
            found = self._relearned(link, earlier, found, actions)
        self._save_learned(found.recovery, settings)
        self._count_cases(old, new, layout)

        job.progress(0.8, "storing what changed")
        self.is_afresh |= found.layout.is_linked and not history.layout.is_linked
        dead: Ints = np.flatnonzero(history.is_live)
        added = found.segment
        if not self.is_afresh:
            dead, reached = scope.replaced(old, found.segment, times, reach, self.summary.refitted)
            added = found.segment.only(lambda groups: np.isin(groups, reached))

        def recounted() -> tuple[Recovery, pb.AlignResult]:
            if not found.layout.is_linked:
                return found.recovery, link_fields(*found.logs, None)
            after = Segment.joined([old.only(lambda groups: ~np.isin(groups, dead)), added])
            return self._recounted(old, after, found, settings)

        def written() -> History:
            kept = replace(history, layout=found.layout).without(dead).compacted(past, job.folder, f"{past.name}-older")
            return kept.adding(added.renumbered(), job.folder, past.name)

        grown_history, counted = together(written, recounted)
        recovery, result = counted
        result.MergeFrom(self._publish(recovery, found.logs, settings, is_whole))
        past.hand_on(grown_history)
        return result

    def _relearned(
        self, link: Callable[[Earlier, int, Progress], Relinked], earlier: Earlier, found: Relinked, actions: list[int]
    ) -> Relinked:
        """The links of a new fit if it is nearly as good, and else `found`."""
        with suppress(InvalidInput):  # no case links
            fresh = link(earlier._replace(models=()), self.past.run.record.seed, portion(self.job.progress, 0.6, 0.8))
            ours, theirs = fresh.recovery.links, found.recovery.links
            if ours and theirs and are_as_good(ours, theirs):
                self.summary.refitted = True
                return fresh
        self.job.save(LINK_MODELS, stored.flattened(as_tried(earlier.models, actions)))
        return found

    def _old_rows(
        self, new: dict[int, pa.Table], models: Sequence[Trained | None], times: Floats, reach: float, is_outgrown: bool
    ) -> tuple[Segment, bool]:
        """Those to link with the new ones, and whether they are all."""
        reader, history = self.reader, self.history
        to_fit = is_outgrown and sum(history.rows) <= MOST_ROWS
        if self.is_afresh or self.summary.refitted or to_fit or need_all_rows(models):
            return reader.rows(reader.load_all()), True
        groups = distinct(reader.latest, reader.around(scope.ids_in(list(new.values())), times, reach))
        return reader.rows(groups), len(groups) == np.count_nonzero(history.is_live)

    def _save_learned(self, recovery: Recovery, settings: pb.AlignRequest) -> None:
        learned = recovery.learned
        if learned and self.summary.refitted:
            save_learned(self.job, learned, settings)
            self.past.drop([CLOCKS.file])
            return
        if learned:
            self.job.save(CLOCKS, stored.flattened([one and one.clock for one in learned.models]))
        if any(self.answers):
            self.job.save(SETTINGS, with_answers(settings, (), learned.known if learned else self.answers[1]))

    def _count_cases(self, old: Segment, new: dict[int, pa.Table], layout: Layout) -> None:
        summary, before = self.summary, self.history.layout
        summary.new_states.extend(layout.states[len(before.states) :])
        summary.new_laws.extend(layout.laws[len(before.laws) :])
        if STATE_LOG in new:
            ids, known = (scope.ids_in([filtered(rows, has_event(rows))]) for rows in (new[STATE_LOG], old.states))
            summary.continued_cases = pc.is_in(ids, known).true_count
            summary.new_cases = len(ids) - summary.continued_cases

    def _recounted(
        self, old: Segment, after: Segment, found: Relinked, settings: pb.AlignRequest
    ) -> tuple[Recovery, pb.AlignResult]:
        """Of the whole alignment, from the difference that `after` makes in place of `old`."""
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
        summary.overturned_links.extend(OverturnedLink(**link._asdict()) for link in lost[:MOST_OVERTURNED])
        span = extent(np.r_[self.history.span, () if states.log.times is None else states.log.times])
        counted = tally.recovered(layout.states, layout.laws, hints_in(settings), span)
        recovery = of_the_whole(found.recovery.verdict, layout.logs, *counted, result.linked_cases, result.state_cases)
        misfits = []
        for number, log in enumerate([] if self.request.refit else past.result.linked_logs):
            usual = log.linked_units / max(log.units, 1)
            if counts := outcome.misfit(laws, links, number, (self.history.shared_ends[number], span[1]), usual):
                units = f"{counts[0]:,} of {counts[1]:,} new {'cases' if log.has_cases else 'actions'} of {log.name}"
                misfits.append(f"{units} are linked, where {usual:.0%} of the earlier ones were")
        if misfits:
            summary.misfit, reason = True, f"The model no longer fits: only {'; and '.join(misfits)}."
            recovery = replace(
                recovery, verdict=replace(recovery.verdict, level="uncertain", reason=reason, advice=[REFIT])
            )
        return recovery, result

    def _publish(
        self, recovery: Recovery, logs: Sequence[Log], settings: pb.AlignRequest, is_whole: bool
    ) -> pb.AlignResult:
        job, past = self.job, self.past
        job.save(DICTIONARY, recovery.dictionary)
        job.save(MACHINE, recovery.machine)
        trained, added = dict(past.load(TRAINED_VECTORS)), (self.summary.new_states, self.summary.new_laws)
        for level, log, tokens in zip(PRECEDENTS, logs, added, strict=True):
            precedent = Precedent.of(log)
            if not is_whole:
                precedent = past.load(PRECEDENTS[level]).extended(precedent)
            job.save(PRECEDENTS[level], precedent)
            trained[level] = folded_in(trained[level], log, tokens)
        if any(added):
            job.save(TRAINED_VECTORS, trained)
        placing, seed = map_settings_of(settings.map_settings), past.run.record.seed
        publish(
            job, common_space(trained["state"], trained["law"], recovery.dictionary, placing, seed), recovery.verdict
        )
        method = enum_number(pb.AlignMethod.DESCRIPTOR, recovery.method)
        return result_of(method, recovery.dictionary, trained["state"].dimensions)
