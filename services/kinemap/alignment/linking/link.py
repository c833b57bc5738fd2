"""Links a state log with its action logs: cases first, then events, and then the dictionary is counted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.answers import Answered, check_known
from kinemap.alignment.linking.calibrate import Test
from kinemap.alignment.linking.cases import Linked, link_as_trained, link_units, with_actions
from kinemap.alignment.linking.causes.by_time import CausesByTime
from kinemap.alignment.linking.causes.effects import Effects
from kinemap.alignment.linking.causes.namesakes import weigh_namesakes
from kinemap.alignment.linking.counts import STANDS_OUT
from kinemap.alignment.linking.dictionary import counted
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import Joining
from kinemap.alignment.linking.keys import FEWEST_TO_TEST
from kinemap.alignment.linking.learning import Given
from kinemap.alignment.linking.logs import Steps, changes_of, units_of
from kinemap.alignment.linking.model import Earlier, Learned, Trained
from kinemap.alignment.linking.origin import Origin
from kinemap.alignment.linking.placements import Placements, placements_of
from kinemap.alignment.linking.result import case_links, links_of, value_table
from kinemap.alignment.linking.table import by_ids, by_rows, join_rows
from kinemap.alignment.linking.verdict import Doubts, judged
from kinemap.alignment.recovery.types import Hints, Recovery, hints_of
from kinemap.core.arrays import Ints
from kinemap.core.links import KnownLink
from kinemap.core.log import Log, case_ids
from kinemap.core.parallel import together
from kinemap.core.progress import Progress, portion, silent

FIRST = Earlier()
NEARLY_ALL = 0.99
CHANGES_FOR_A_CLOCK = 5000  # that each of two clocks is tried on


def link(
    states: Log,
    laws: Log,
    joining: Joining,
    insist: bool,
    hints: Hints,
    seed: int,
    progress: Progress,
    earlier: Earlier = FIRST,
) -> Recovery | Test | None:
    """If no case links, a test that shows signs of shared cases or else None.

    With `insist`, equal ids that are too few to test are trusted.
    """
    progress(0, "looking for shared cases")
    return _Linking(states, laws, joining, hints, np.random.default_rng(seed), earlier).outcome(insist, progress)


def likely_pairs(states: Log, laws: Log, joining: Joining, earlier: Earlier, seed: int, least: float) -> list[Ints]:
    """The first event of the case, and the first of the unit, of each edge with so much confidence under the models."""
    linking, pairs = _Linking(states, laws, joining, hints_of((), False), np.random.default_rng(seed), earlier), []
    for linked in (one for one in linking._cases(silent) if isinstance(one, Linked)):
        units, edges = linked.sides.units, linked.edges
        case, unit = edges.case[edges.confidence >= least], edges.unit[edges.confidence >= least]
        pairs.append([states.offsets[linking.changes.log_case[case]], units.log_event[units.offsets[unit]]])
    return list(np.hstack([np.empty((2, 0), np.int64), *pairs]))


class _Linking:
    changes: Events
    steps: Steps

    def __init__(
        self, states: Log, laws: Log, joining: Joining, hints: Hints, rng: np.random.Generator, earlier: Earlier
    ) -> None:
        self.earlier = earlier if any(earlier.models) else earlier._replace(models=())
        self.states, self.laws, self.joining, self.hints, self.rng = states, laws, joining, hints, rng
        files, (state_rng, law_rng) = joining.laws, rng.spawn(2)
        ends = [*(file.first_case for file in files[1:]), len(laws)]
        (self.changes, self.steps), self.ways = together(
            lambda: changes_of(states, joining.states, state_rng),
            lambda: [list(units_of(laws, file, end, law_rng)) for file, end in zip(files, ends, strict=True)],
        )
        self.direct: Sequence[Linked | Test | None] = [None] * len(files)
        self.known, present = list[KnownLink](), list[KnownLink]()
        if joining.known or earlier.known:
            namers = [Answered((), states, laws, file) for file in files]
            names = [
                {name: unit for units in ways for name, unit in namer.numbers(units).items()}
                for namer, ways in zip(namers, self.ways, strict=True)
            ]
            every = {link[:2]: link for link in (*earlier.known, *check_known(joining.known, names, files))}
            self.known, ids = list(every.values()), {*case_ids(states), *(link.state_case for link in joining.known)}
            present = [link for link in self.known if link.state_case in ids]
        self.answered = [Answered(present, states, laws, file) for file in files]

    def outcome(self, insist: bool, progress: Progress) -> Recovery | Test | None:
        states, laws, joining = self.states, self.laws, self.joining
        given = "answer"
        results: Sequence[Linked | Test | None]
        if joining.rows is not None:
            units, given = self.ways[0][0], "row"
            if states.cases is not None and laws.cases is not None:
                results = [by_ids(self.changes, units, states, laws, self.answered[0])]
            else:
                results = [by_rows(self.changes, units, joining.rows, self.answered[0])]
        else:
            results = self._cases(portion(progress, 0.05, 0.6))
            if insist and self._has_few_ids and not any(isinstance(one, Linked) and one.test for one in results):
                files, given = zip(self.ways, self.answered, strict=True), "values"
                results = [by_ids(self.changes, ways[0], states, laws, answered) for ways, answered in files]
            results = [self._with_order(result) if isinstance(result, Linked) else result for result in results]
        found = [result if isinstance(result, Linked) and result.merged.any() else None for result in results]
        if not any(found):
            return next((result for result in results if isinstance(result, Test)), None)

        better = [self._better_origin(linked) if linked and not self.earlier.models else None for linked in found]
        if joining.clock_offset is None:
            found = [
                replace(one, origin=other) if one and other else one for one, other in zip(found, better, strict=True)
            ]
        linked = [one for one in found if one]
        ids = len(laws) + joining.other_cases
        cases = case_links(self.changes, found, joining.laws, states, laws, ids, given)
        for one in linked:
            one.sides.forget_times()
        causes = self._causes(linked, portion(progress, 0.6, 0.85))
        progress(0.85, "counting")
        links = links_of(cases, *causes, self.changes, linked, laws, self.earlier.span)
        del causes, cases  # counting is the peak of memory
        if not any(one.origin for one in linked):
            states, laws = replace(states, times=None), replace(laws, times=None)
        dictionary, machine, links = counted(states, laws, links, self.hints)
        other = next((origin for origin in better if origin), None) if joining.clock_offset is not None else None
        offset, tests = other and float(other.clock.at_knots[0]), [one.test for one in linked]
        doubts = Doubts(given == "values", offset, tests, joining.headers)
        recovery = judged(dictionary, machine, links, states, laws, doubts)
        return replace(
            recovery, learned=Learned(self._models(results, found), value_table(found, joining.laws), self.known)
        )

    def _models(self, results: Sequence[Linked | Test | None], found: Sequence[Linked | None]) -> list[Trained | None]:
        """As in Learned."""
        direct, indirect = list[Trained | None](), list[Trained | None]()
        for first, last, kept in zip(self.direct, results, found, strict=True):
            if not isinstance(last, Linked) or last.sides.changes is self.changes:
                direct.append((kept or last).trained if isinstance(last, Linked) else None)
                indirect.append(None)
            else:  # other logs may link through its direct links, if those are of the same units
                direct.append(first.trained if isinstance(first, Linked) and first.units is last.units else None)
                indirect.append((kept or last).trained)
        return direct + indirect

    @property
    def _has_few_ids(self) -> bool:
        logs, files = (self.states, self.laws), (self.joining.states, *self.joining.laws)
        have_ids = all(log.cases is not None for log in logs) and all(file.id_column is not None for file in files)
        return have_ids and min(map(len, logs)) < FEWEST_TO_TEST

    def _cases(self, progress: Progress) -> list[Linked | Test | None]:
        """Each action log with the state log. One that leaves units over is then tried with the others' actions too."""
        count = len(self.ways)

        def linked(number: int, changes: Events, turn: int) -> Linked | Test | None:
            ways, columns = self.ways[number], self.ways[number][0].actions.columns
            given = Given(self.joining.clock_offset, [pair for pair in self.joining.matched if pair[1] in columns])
            turns = 2 * count if count > 1 else 1
            part = portion(progress, turn / turns, (turn + 1) / turns)
            if not (models := self.earlier.models):
                return link_units(changes, ways, given, self.answered[number], self.rng, part)
            if not (trained := models[turn]):
                return None
            since = self.earlier.until[number] if given.clock_offset is None else None
            return link_as_trained(changes, ways[0], trained, since, self.answered[number], self.rng, part)

        self.direct = direct = [linked(number, self.changes, number) for number in range(count)]
        found = list(direct)
        for number, own in enumerate(direct):
            others = [one for one in direct if isinstance(one, Linked) and one.origin and one is not own]
            sure = own.sure_units if isinstance(own, Linked) else 0
            is_wanted = sure < NEARLY_ALL * len(own.sides.units if isinstance(own, Linked) else self.laws.tokens)
            if others and (self.earlier.models[count + number] if self.earlier.models else is_wanted):
                through = linked(number, with_actions(self.changes, others), count + number)
                if isinstance(through, Linked) and (through.sure_units > sure or self.earlier.models):
                    found[number] = through
        return found

    def _with_order(self, linked: Linked) -> Linked:
        """Where one key is all the evidence, some equal values may still be collisions, which only order can show."""
        edges, merged = linked.edges, np.flatnonzero(linked.merged)
        is_one_to_one = not linked.model.relation.further_units.any() and not linked.model.relation.further_cases.any()
        if linked.origin or len(linked.model.matches) != 1 or not is_one_to_one or not len(merged):
            return linked
        merged, weights, confidence = (
            merged[np.argsort(edges.case[merged])],
            edges.weights.copy(),
            edges.confidence.copy(),
        )
        weights[merged, 0], probability = weigh_namesakes(self._placements([linked]).timelines[0], self.rng)
        confidence[merged] *= np.where(weights[merged, -1] > 0, 1, probability)
        return replace(linked, edges=edges._replace(weights=weights, confidence=confidence), by_order=True)

    def _placements(self, linked: Sequence[Linked]) -> Placements:
        return placements_of(self.changes, self.steps, linked, self.states, self.laws, self.hints)

    def _causes(self, linked: Sequence[Linked], progress: Progress) -> tuple[Placements, Effects]:
        placements = self._placements(linked)
        timelines, sizes = placements.timelines, (len(self.states.tokens), len(placements.link_confidence))
        effects, share = Effects.unlinked(*sizes), 1 / len(timelines)
        if self.joining.rows is None:
            effects.infer(timelines[0], self.rng, portion(progress, 0, share))
        else:
            join_rows(effects, timelines[0], self.joining.rows, self.rng, progress)
        for number, paired in enumerate(timelines[1:], 1):
            own = Effects.unlinked(*sizes)
            own.infer(effects.left_to(paired), self.rng, portion(progress, number * share, (number + 1) * share))
            effects.adopt(own)
        effects.leave_gaps(self.states)
        return placements, effects

    def _better_origin(self, linked: Linked) -> Origin | None:
        """Another clock that gives clearly more changes a cause, if there is one."""
        if not (origin := linked.origin) or not (rivals := origin.rivals(linked.model)):
            return None
        caused = []
        for tried in origin, *rivals:
            paired = self._placements([replace(linked, origin=tried)]).timelines[0]
            paired = paired.take(np.arange(0, len(paired), len(paired.changes.kind) // CHANGES_FOR_A_CLOCK + 1))
            caused.append(CausesByTime(paired, self.rng).causes(np.arange(len(paired)))[1].probability.sum())
        other, most = max(zip(rivals, caused[1:], strict=True), key=lambda rival: rival[1])
        return other if most > caused[0] + STANDS_OUT * np.sqrt(len(paired.changes.kind)) / 2 else None
