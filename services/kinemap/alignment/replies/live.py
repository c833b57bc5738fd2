"""The likely cases of new actions, from an alignment's stored model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kinemap.alignment.inputs import joining_of
from kinemap.alignment.linking.live import Action, LiveLinker
from kinemap.alignment.linking.logs import changes_of, units_of
from kinemap.alignment.linking.scoring import Sides
from kinemap.alignment.products import SETTINGS, load_models
from kinemap.core import limits
from kinemap.core.errors import InvalidInput, WrongState, unknown
from kinemap.core.links import UNLINKED
from kinemap.formats.cells import cleaned, heading
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.names import Names
from kinemap.rpc.wire import seconds_of
from kinemap.store.run import StoredRun
from kinemap.store.store import Store
from kinemap.v1 import updates_pb2 as pb

MOST_ACTIONS, MOST_CANDIDATES, CANDIDATES = 100, 32, 3
LEAST_CONFIDENCE = 0.01


def link_actions(store: Store, request: pb.LinkActionsRequest) -> pb.LinkActionsResponse:
    limits.within("the number of actions", len(request.actions), 1, MOST_ACTIONS)
    limits.within("k", request.k, 0, MOST_CANDIDATES)
    run = store.resolve(request.run)

    def size() -> int:
        return 3 * sum(blob.size for blob in run.record.artifacts.values())  # with the logs and their indexes

    router = store.cache.get((run.record.id, _Router, request.log), size, lambda: _Router(store, run, request.log))
    return router.link(request.actions, request.k or CANDIDATES)


class _Router:
    def __init__(self, store: Store, run: StoredRun, name: str) -> None:
        logs = AlignedLogs(run, store.resolve)
        names = [part.name for part in logs.laws.parts]
        if name and name not in names:
            raise unknown("action log", name, names)
        if not name and len(names) > 1:
            raise InvalidInput(f"say which log the actions are of: {', '.join(names)}")
        number, links, models = names.index(name or names[0]), logs.links, load_models(run)
        if not (links and models and (trained := models[number])):
            fix = (
                ""
                if models or not links
                else f"; `kinemap update {run.record.name or run.record.id} --refit` learns one"
            )
            raise WrongState(f"{run.record.label} has no model that links {names[number]} to the state log{fix}")

        states, laws, log = logs.states, logs.laws, links.logs[number]
        joining, rng = joining_of(run.load(SETTINGS), (states, laws), logs.cells, None), np.random.default_rng(0)
        beyond = [*(file.first_case for file in joining.laws[1:]), len(laws.log)][number]
        ways = units_of(laws.log, joining.laws[number], beyond, rng)
        units = next(way for way in ways if (way.has_cases, way.column) == (log.has_cases, log.case_column))
        sides = Sides(changes_of(states.log, joining.states, rng)[0], units.actions, units.has_cases)
        own = np.flatnonzero(links.log_of(links.action) == number)
        taken = np.bincount(links.state_case[own], links.confidence[own], len(states.log)).clip(max=1)
        self._linker, self._ids, self._has_cases = LiveLinker(trained.model, sides, taken), states.ids, log.has_cases
        self._columns = {heading(name): name for name in self._linker.columns}

        self._forbidden: dict[str | int, list[int]] = defaultdict(list)  # by law case: what the user ruled out
        denied, prefix = [link for link in joining.known if not link.is_certain], f"{names[number]}:"
        numbers = {name: case for case, name in enumerate(states.ids)} if denied else {}
        for link in denied:
            if link.state_case in numbers and (len(names) == 1 or link.law_case.startswith(prefix)):
                self._forbidden[link.law_case.removeprefix(prefix)].append(numbers[link.state_case])

        # The edges of the stored law cases, each one's likeliest first.
        own = own[(links.law_case[own] != UNLINKED) & (links.confidence[own] >= LEAST_CONFIDENCE)]
        own = own[np.lexsort([-links.confidence[own], links.law_case[own]])]
        self._cases, self._confidence = links.state_case[own], links.confidence[own]
        law_cases, first = np.unique(links.law_case[own], return_index=True)
        ids, self._starts = Names(laws, links).ids, np.append(first, len(own))
        self._stored = {ids[case]: at for at, case in enumerate(law_cases.tolist())}

    def link(self, actions: Sequence[pb.NewAction], most: int) -> pb.LinkActionsResponse:
        units: dict[str | int, list[int]] = defaultdict(list)
        for number, action in enumerate(actions):
            if not cleaned(action.law):
                raise InvalidInput(f"action {number + 1} has no law; give the name that its log has for it")
            units[(self._has_cases and cleaned(action.case)) or number].append(number)
        results = [pb.LikelyCases() for _ in actions]
        for unit, numbers in units.items():
            if (at := self._stored.get(unit) if isinstance(unit, str) else None) is not None:
                edges = slice(self._starts[at], self._starts[at + 1])
                cases, confidence = self._cases[edges], self._confidence[edges]
            else:
                asked = [self._action(actions[number]) for number in numbers]
                cases, confidence = self._linker.cases(asked, self._forbidden.get(unit, ()))
            found = pb.LikelyCases(stored=at is not None)
            for case, own in zip(cases[:most].tolist(), confidence[:most].tolist(), strict=True):
                if own >= LEAST_CONFIDENCE:
                    found.candidates.add(state_case=self._ids[case], confidence=own)
            for number in numbers:
                results[number] = found
        return pb.LinkActionsResponse(results=results)

    def _action(self, action: pb.NewAction) -> Action:
        cells = {name: cleaned(action.case) for name, is_id in self._linker.columns.items() if is_id}
        cells |= {self._columns.get(heading(name), ""): cell for name, cell in action.columns.items()}
        return Action(cleaned(action.law), seconds_of(action.time) if action.HasField("time") else np.nan, cells)
