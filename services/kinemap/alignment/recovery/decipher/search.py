"""Finds the best fit and its rivals, with no more work than it takes for two independent searches to agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinemap.alignment.recovery.decipher.baseline import Baseline, baseline_of, memory_of
from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.decipher.inputs import Inputs
from kinemap.alignment.recovery.decipher.local_search import PASSES, LocalSearch, best_of
from kinemap.alignment.recovery.decipher.refinement import refine
from kinemap.alignment.recovery.decipher.search_pair import CLEAR_LEAD, SHORT_RUN, SearchPair
from kinemap.alignment.recovery.decipher.structures import idle_winners, silent_winners, with_structures
from kinemap.alignment.recovery.decipher.variants import variants_of
from kinemap.alignment.recovery.verdict import NULL_LEAD
from kinemap.core.parallel import in_parallel

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
FIRST_EVENTS = 40_000  # distinct events in the sample on which the structure is chosen
FIRST_EVENTS_A_ROW = 200
PASS_WORK = 70_000_000  # arcs × events in one pass over the largest corpus used
LATER_BATCHES = 3  # the factor on the batch size after moving to the larger corpus
LONG_RUN = 30  # rounds of local search
SOME_ORDER, ALL_ORDER = 0.9, 0.99  # shares of the law log's order that a fit explains
STRONG_LEAD = 0.1  # nats an event over a rewired chain
DRIFT_CORRECTION = 2.0  # for shrinkage: a fit under the state log's prior shows about half of the drift
NOTABLE_DRIFT = 0.03  # less is what a real process shows merely by not being a Markov chain
CLOSE_STRUCTURE = 0.1  # nats an event; a structure that scores within this of the best stays on as a rival
TIED_STRUCTURE = 0.01  # and one within this ties with it

Say = Callable[[str], None]  # names the present step


@dataclass(frozen=True, eq=False)
class Outcome:
    """All the fits share one corpus."""

    best: Fit
    rivals: list[Fit]
    variants: list[Fit]  # further rivals; see `variants_of`
    explained: float  # see `Baseline.explained`
    control: float  # the same for the best fit to a rewired chain
    lead: float  # nats an event over that fit, times included
    baseline: Baseline


def best_fits(inputs: Inputs, rng: np.random.Generator, say: Say, *, quick: bool) -> Outcome:
    """Selects the structure on a sample, and searches the full data only with hints or some signal.

    A `quick` search tries only the likely structures, and looks for no rivals.
    """
    say("trying how the two logs fit together")
    rows, likely = len(inputs.steps.count), inputs.structures()[0]
    corpus = inputs.corpus.thinned(min(max(FIRST_EVENTS, FIRST_EVENTS_A_ROW * rows), 2 * PASS_WORK // rows), rng)
    searches = [LocalSearch(inputs.model(structure, corpus), rng.spawn(1)[0]) for structure in likely]
    in_parallel(LocalSearch.restart, searches)
    pair = SearchPair.against(inputs, best_of(searches), rng)
    memory = memory_of(inputs.steps.log, rng)
    baseline = baseline_of(corpus, memory)

    say("improving the best fits")
    if not _has_signal(pair, baseline):
        in_parallel(LocalSearch.improve, pair.both)
    if _has_signal(pair, baseline):
        pair.run(SHORT_RUN)
    if not quick and pair.spent < 1 / 4:
        searches = _with_more_structures(inputs, pair, searches, baseline, rng)
        searches += idle_winners(inputs, searches, rng)
    # A structure that only ties with the leader stays a rival, and is refitted at the end.
    other = best_of(searches)
    if other.score > pair.leader.score + TIED_STRUCTURE * corpus.events * (not other.structure.silent):
        pair = SearchPair.against(inputs, other, rng)
        pair.run(SHORT_RUN if _has_signal(pair, baseline) else 1)
    if pair.lead < CLEAR_LEAD:
        pair.control.improve()

    others = [search for search in searches if search.structure != pair.leader.structure]
    lead, fits = pair.lead, pair.fits
    variants: list[Fit] = []
    if not quick and (lead > STRONG_LEAD or _has_signal(pair, baseline) or len(inputs.hinted_keys())):
        fits = _finish(inputs, pair, others, _has_strong_signal(pair, baseline), say)
        variants = variants_of(max(fits, key=lambda found: found.score), fits, rng)
    best, control = max(fits + variants, key=lambda found: found.score), baseline.explained(pair.control.best)
    if best.model.corpus is not corpus:
        baseline = baseline_of(best.model.corpus, memory)
    return Outcome(best, fits, variants, baseline.explained(best), control, lead, baseline)


def _has_signal(pair: SearchPair, baseline: Baseline) -> bool:
    """Enough to go on searching. Idle actions can explain the order of almost any log, so then only a lead counts."""
    if pair.leader.structure.idle:
        return pair.lead > NULL_LEAD / 2
    return pair.lead > STRONG_LEAD or baseline.explained(pair.leader.best) > SOME_ORDER


def _has_strong_signal(pair: SearchPair, baseline: Baseline) -> bool:
    """Enough to justify a slow search."""
    leader = pair.leader
    return pair.lead > STRONG_LEAD or (not leader.structure.idle and baseline.explained(leader.best) > ALL_ORDER)


def _with_more_structures(
    inputs: Inputs, pair: SearchPair, tried: list[LocalSearch], baseline: Baseline, rng: np.random.Generator
) -> list[LocalSearch]:
    """Forward selection: tries idling on a fit that explains all the order, and otherwise every structure."""
    leader, has_signal = pair.leader, _has_signal(pair, baseline)
    is_complete = baseline.explained(leader.best) > ALL_ORDER
    if is_complete and not leader.structure.idle and (pair.lead > STRONG_LEAD or not inputs.durations):
        with_idling = [leader.structure._replace(idle=True)] * inputs.has_spare_laws(leader.structure.opening)
        return with_structures(inputs, leader, tried, with_idling, rng)
    if not (has_signal or inputs.durations or leader.structure.idle):  # the lengths of cases fit as they are
        return tried
    tried = with_structures(inputs, leader, tried, inputs.structures()[1] if has_signal else [], rng)
    return [*tried, *silent_winners(inputs, tried, is_complete and pair.lead > STRONG_LEAD, rng)]


def _finish(inputs: Inputs, pair: SearchPair, others: list[LocalSearch], is_strong: bool, say: Say) -> list[Fit]:
    """Refits on the largest corpus within the budget, estimates drift, and returns every mode found."""
    both, model = pair.both, pair.leader.model
    others = [search for search in others if search.score > pair.leader.score - CLOSE_STRUCTURE * model.corpus.events]
    corpus = inputs.corpus.thinned(PASS_WORK // len(model.chain.row), both[0].rng)
    if len(corpus.laws) > len(model.corpus.laws):
        model = replace(model, corpus=corpus, batch_events=LATER_BATCHES * model.batch_events)
        passes = PASSES * (1 if pair.agrees() else 2)
        in_parallel(lambda search: search.move_to(model, passes), both)
    if is_strong and not pair.agrees() and pair.spent < 1:
        say("searching slowly, as quick searches disagree")
        in_parallel(LocalSearch.anneal, both)
    pair.run(LONG_RUN if is_strong else SHORT_RUN)
    drift = DRIFT_CORRECTION * model.chain.choices.drift_of(pair.leader.best.usage)
    if drift > NOTABLE_DRIFT:
        model = replace(model, drift=drift)
        in_parallel(lambda search: _adapt(search, drift), both)
        pair.run(SHORT_RUN)

    say("looking for answers that fit as well")
    leader = pair.leader
    refined = refine(leader)

    def catch_up(search: LocalSearch) -> None:
        search.move_to(replace(search.model, corpus=model.corpus, drift=model.drift))
        if pair.spent < 1:
            search.warm_start(leader.best)
            for _ in range(SHORT_RUN):
                if search.score > leader.score - TIED_STRUCTURE * model.corpus.events:
                    search.improve()

    in_parallel(catch_up, others)
    for search in others:
        if search.score > leader.score:
            refined += refine(search)
    return [*refined, *pair.fits, *(found for search in others for found in search.fits)]


def _adapt(search: LocalSearch, drift: float) -> None:
    """Spurious emissions may have absorbed the drift; one more round lets the transitions take it over."""
    search.move_to(replace(search.model, drift=drift))
    search.improve()
