"""The logs and hints as the search reads them, and the model that they give for each structure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Chain, Structure, chain_of
from kinemap.alignment.recovery.decipher.corpus import Corpus, corpus_of
from kinemap.alignment.recovery.decipher.durations import Durations, durations_of
from kinemap.alignment.recovery.decipher.fitting import EmissionModel
from kinemap.alignment.recovery.decipher.splitting import split_states
from kinemap.alignment.recovery.decipher.transitions import Transitions, transitions_of
from kinemap.alignment.recovery.spelling import Spelling
from kinemap.alignment.recovery.transitions import without_repeats
from kinemap.alignment.recovery.types import Hints
from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.limits import at_most
from kinemap.core.log import Log

TRANSITIONS = 3000  # with the states; time grows with this number times the events
CELLS = 250_000  # (transitions + states) × laws; every step of EM touches each one in every lane

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
CERTAIN_EVENTS = 50.0  # the pseudo-count of a certain pair
NAME_EVENTS = 2.0  # and of a law spelled exactly like its transition: enough to break a tie, no more
BATCH_EVENTS = 1000
BATCH_EVENTS_A_ROW = 16
BATCH_WORK = 16_000_000  # arcs × events; this caps the batches of chains of over 1,000 arcs
FEW_REPEATS = 0.1  # a log of changes only can still repeat a state by noise
LENGTH_DRIFT = 0.03  # how far the mean length of a case may differ between two logs of one system, besides noise
LEAST_IDLING = 0.02
SILENT_IDLING = 0.3  # with silent changes, the lengths of cases do not show the rate of idling
RANK_BLOCK = 3  # rewiring exchanges the targets of this many transitions of like frequency


@dataclass(frozen=True, eq=False)
class Inputs:
    """`certain` holds (law, source, target) rows, and `spend` is for `EmissionModel`."""

    laws: Log
    corpus: Corpus
    steps: Transitions
    changes: Transitions  # of the state log without its repeats, and with its states split
    durations: Durations | None
    hints: Hints
    certain: Ints
    spend: Callable[[float], None]
    spelling: Spelling | None

    def structures(self) -> tuple[list[Structure], list[Structure]]:
        """The structures that z-tests on the mean length of a case suggest, and all that are possible."""
        states, changes, laws = self.steps.log.lengths, self.changes.log.lengths, self.laws.lengths
        plain, opening = _surplus(laws, states[states > 1] - 1), _surplus(laws, states)
        likely = [Structure(opens, False) for opens, z in ((False, plain), (True, opening)) if abs(z) < 2]
        possible = [Structure(False, False), Structure(True, False)]
        if len(self.changes.count) and (self.steps.repeats < FEW_REPEATS or plain > 3):
            possible += [Structure(False, True), Structure(True, True)]
            if _surplus(laws, changes[changes > 1] - 1) > 1:
                likely += possible[2:]
        if abs(plain) >= 2 and opening <= -2:  # there are fewer laws than changes, at least with an opening
            short = [structure._replace(silent=True) for structure in possible if structure.opening or plain < 0]
            likely += short if not likely else short[:1]
        likely = likely or possible
        if self.steps.automatic.any():
            likely = possible = [structure._replace(silent=True) for structure in possible]
        if (self.certain[:, 1] == NO_STATE).any():
            return [structure for structure in likely if structure.opening] or possible[1::2], possible[1::2]
        return likely, possible

    def has_spare_laws(self, opening: bool) -> bool:
        """A one-sided z-test, with no allowance for drift, that cases have more laws than changes."""
        lengths = self.changes.log.lengths
        expected = lengths if opening else lengths[lengths > 1] - 1
        return self.steps.repeats < FEW_REPEATS and _surplus(self.laws.lengths, expected, drift=0) > 1

    def has_few_laws(self) -> bool:
        """The same test that they have fewer laws than states, counting the first."""
        return _surplus(self.laws.lengths, self.steps.log.lengths, drift=0) < -2

    def model(self, structure: Structure, corpus: Corpus, drift: float = 0.0) -> EmissionModel:
        chain = chain_of(
            self.changes if structure.idle else self.steps, structure, self.durations, self._idling(structure)
        )
        batch_events = min(max(BATCH_EVENTS, BATCH_EVENTS_A_ROW * len(chain.source)), BATCH_WORK // len(chain.row))
        names = self.steps.log.vocabulary, self.laws.vocabulary
        ends = chain.transitions.originals(chain.source), chain.transitions.originals(chain.target)
        allowed = self._possible(chain) & self.hints.allow(*names, self._numbers, *ends)
        return EmissionModel(chain, corpus, allowed, self._pseudocounts(chain), batch_events, self.spend, drift)

    def rewired(self, model: EmissionModel, rng: np.random.Generator) -> EmissionModel:
        """The null model: degree-preserving rewiring among transitions of like frequency, and permuted dwell times."""
        transitions = model.chain.transitions
        moving = np.flatnonzero(transitions.source != transitions.target)
        ranked = moving[np.argsort(-transitions.count[moving] * rng.lognormal(0, 0.3, len(moving)))]
        target = transitions.target.copy()
        for block in np.array_split(ranked, max(len(ranked) // RANK_BLOCK, 1)):
            ring = rng.permutation(block)
            target[ring] = target[np.roll(ring, 1)]
        structure = model.chain.structure
        transitions = replace(transitions, target=target, taken=rng.permutation(transitions.taken))
        chain = chain_of(transitions, structure, self.durations, self._idling(structure))
        return replace(model, chain=chain, allowed=self._possible(chain), pseudocounts=0 * model.pseudocounts)

    def is_certain(self, keys: Ints) -> Bools:
        """(Laws + 1) × keys of rows: what the user gave as certain."""
        law, source, target = self.certain.T
        marked = np.zeros((len(self._numbers), len(keys)), bool)
        pair, row = np.nonzero(((source + 1) * self.steps.states + target)[:, None] == keys)
        marked[law[pair], row] = True
        source, target = self.hints.changes(self.steps.log.vocabulary)[0].T
        marked[NO_LAW] = np.isin(keys, (source + 1) * self.steps.states + target)
        return marked

    def hinted_keys(self) -> Ints:
        """The keys of the rows that the user gave as certain or automatic."""
        source, target = np.vstack([self.certain[:, 1:], self.hints.changes(self.steps.log.vocabulary)[0]]).T
        keys: Ints = (source + 1) * self.steps.states + target
        return keys

    @property
    def _numbers(self) -> Ints:
        return np.append(np.arange(len(self.laws.vocabulary)), NO_LAW)[:, None]

    def _idling(self, structure: Structure) -> float:
        """A moment estimate of the share of idle steps, from the two logs' mean case lengths."""
        visits = self.changes.log.lengths.mean()
        spare = max(self.laws.lengths.mean() + (not structure.opening) - visits, 0)
        return float(max(spare / (spare + visits), SILENT_IDLING if structure.silent else LEAST_IDLING))

    def _possible(self, chain: Chain) -> Bools:
        may_be_silent = chain.structure.silent & (np.arange(len(chain.source)) < len(chain.transitions.count))
        possible: Bools = (self._numbers != NO_LAW) | may_be_silent
        return possible

    def _pseudocounts(self, chain: Chain) -> Floats:
        """A certain pair gets its law's count or its transition's, whichever is less, up to CERTAIN_EVENTS."""
        room = np.ones(len(chain.source))  # a weak prior for idling, as a hint does not say which of two rows
        room[: len(chain.transitions.count)] = chain.transitions.count
        room[chain.source == NO_STATE] = CERTAIN_EVENTS
        events = np.minimum(np.append(self.laws.counts(), 0), CERTAIN_EVENTS)
        pseudocounts: Floats = np.minimum(events[:, None], room) * self.is_certain(chain.keys)
        if self.spelling:
            ends = chain.transitions.originals(chain.source), chain.transitions.originals(chain.target)
            likeness = self.spelling.similarity(self._numbers[:NO_LAW], *ends)
            pseudocounts[:NO_LAW] += NAME_EVENTS * likeness * (chain.source != chain.target)
        return pseudocounts


def inputs_of(states: Log, laws: Log, hints: Hints, spend: Callable[[float], None]) -> Inputs:
    """Refuses logs too large to decipher before doing any slow work."""
    certain, automatic = hints.numbered(states.vocabulary, laws.vocabulary)[0], hints.changes(states.vocabulary)[0]
    known, automatic = certain[certain[:, 1] != NO_STATE, 1:], automatic[automatic[:, 0] != NO_STATE]
    changed = known[known[:, 0] != known[:, 1]]
    every = np.arange(len(states.vocabulary))
    steps = transitions_of(states, every, changed, automatic)
    if steps.repeats:  # otherwise a certain pair that changes nothing is an idle action, and no step of the state log
        steps = transitions_of(states, every, known, automatic)
    rows = len(steps.count) + steps.states
    at_most("for decipherment, the number of states and transitions", rows, TRANSITIONS)
    at_most("for decipherment, (states + transitions) × laws", rows * len(laws.vocabulary), CELLS)
    changes = transitions_of(*split_states(without_repeats(states)), changed, automatic)
    durations = durations_of(states, laws)
    return Inputs(
        laws=laws,
        corpus=corpus_of(laws, durations.timings(laws) if durations else np.zeros_like(laws.tokens)),
        steps=steps,
        changes=changes,
        durations=durations,
        hints=hints,
        certain=certain,
        spend=spend,
        spelling=Spelling(states.vocabulary, laws.vocabulary) if hints.use_names else None,
    )


def _surplus(lengths: Ints, expected: Ints, drift: float = LENGTH_DRIFT) -> float:
    """Welch's z for the difference of the means, allowing for drift."""
    variance = lengths.var() / len(lengths) + expected.var() / len(expected) + (drift * expected.mean()) ** 2
    return float((lengths.mean() - expected.mean()) / np.sqrt(variance + 1e-12))
