"""Finds the best fit and its rivals, with no more work than it takes for two independent searches to agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinemap.alignment.recovery.decipher.challenge import challenge
from kinemap.alignment.recovery.decipher.clues import Clues
from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.alignment.recovery.decipher.forms import idle_winners, rigid_lead, silent_winners, with_forms
from kinemap.alignment.recovery.decipher.island import PASSES, Island, best_of
from kinemap.alignment.recovery.decipher.race import CLEAR, FIRST_ROUNDS, Race
from kinemap.alignment.recovery.decipher.reference import Reference, memory_of, reference_of
from kinemap.alignment.recovery.decipher.variants import variants_of
from kinemap.alignment.recovery.verdict import LUCK
from kinemap.core.parallel import in_parallel

FIRST_EVENTS = 40_000  # distinct events are enough for most logs, and for telling that there is no signal
FIRST_EVENTS_A_ROW = 200
PASS_WORK = 70_000_000  # arcs × events in one pass over the largest corpus used
LATER_BATCHES = 3  # times the size of the first
LAST_ROUNDS = 30
CONFIRMED = 0.03  # of events; searches that end no further apart have found the same optimum
SOME_ORDER, ALL_ORDER = 0.9, 0.99  # shares of the law log's order that a fit explains
STRONG_LEAD = 0.1  # nats an event over a rewired chain
HIDDEN_DRIFT = 2.0  # a fit that is held to the state log's rates shows about half of the drift
LEAST_DRIFT = 0.03  # less is what a real process shows merely by not being a Markov chain
CLOSE_FORM = 0.1  # nats an event; a form that scores within this of the best stays on as a rival
LEVEL_FORM = 0.01  # and one within this is as good as level with it

Say = Callable[[str], None]  # names the present step


@dataclass(frozen=True, eq=False)
class Outcome:
    """All the fits share one corpus."""

    best: Fit
    rivals: list[Fit]
    variants: list[Fit]  # further rivals; see `variants_of`
    explained: float  # see `Reference.explained`
    control: float  # the same for the best fit to a rewired chain
    lead: float  # nats an event over that fit, times included
    reference: Reference


def search(clues: Clues, rng: np.random.Generator, say: Say, *, hurried: bool) -> Outcome:
    """Picks the form on a sample, beside rewired controls, and goes on only if the fit shows some signal.

    A `hurried` search tries only the likely forms, and looks for no rivals.
    """
    say("trying how the two logs fit together")
    rows, likely = len(clues.steps.count), clues.forms()[0]
    corpus = clues.corpus.thinned(min(max(FIRST_EVENTS, FIRST_EVENTS_A_ROW * rows), 2 * PASS_WORK // rows), rng)
    islands = [Island(clues.problem(form, corpus), rng.spawn(1)[0]) for form in likely]
    in_parallel(Island.restart, islands)
    race = Race.against(clues, best_of(islands), rng)
    memory = memory_of(clues.steps.log, rng)
    reference = reference_of(corpus, memory)

    say("improving the best fits")
    if not _has_signal(race, reference):
        in_parallel(Island.improve, race.pair)
    if _has_signal(race, reference):
        race.run(FIRST_ROUNDS)
    if not hurried and race.spent < 1 / 4:
        islands = _with_more_forms(clues, race, islands, reference, rng)
        islands += idle_winners(clues, islands, rng)
    # A form that is only level with the leader stays a rival, and catches up at the end.
    if (other := best_of(islands)).score > race.leader.score + LEVEL_FORM * corpus.events * (not other.form.silent):
        race = Race.against(clues, other, rng)
        race.run(FIRST_ROUNDS if _has_signal(race, reference) else 1)
    if race.lead < CLEAR:
        race.control.improve()

    others, lead, fits = [island for island in islands if island.form != race.leader.form], race.lead, race.fits
    variants: list[Fit] = []
    if not hurried:
        if lead < STRONG_LEAD:
            lead = max(lead, rigid_lead(clues, others, race.leader.score, rng))
        if lead > STRONG_LEAD or _has_signal(race, reference) or len(clues.told_keys()):
            fits = _finish(clues, race, others, _has_strong_signal(race, reference), say)
            variants = variants_of(max(fits, key=lambda found: found.score), fits, rng)
    best, control = max(fits + variants, key=lambda found: found.score), reference.explained(race.control.best)
    if best.problem.corpus is not corpus:
        reference = reference_of(best.problem.corpus, memory)
    return Outcome(best, fits, variants, reference.explained(best), control, lead, reference)


def _has_signal(race: Race, reference: Reference) -> bool:
    """Enough to go on searching. Idle actions can explain the order of almost any log, so then only a lead counts."""
    if race.leader.form.idle:
        return race.lead > LUCK / 2
    return race.lead > STRONG_LEAD or reference.explained(race.leader.best) > SOME_ORDER


def _has_strong_signal(race: Race, reference: Reference) -> bool:
    """Enough to earn a slow search."""
    return race.lead > STRONG_LEAD or (not race.leader.form.idle and reference.explained(race.leader.best) > ALL_ORDER)


def _with_more_forms(
    clues: Clues, race: Race, tried: list[Island], reference: Reference, rng: np.random.Generator
) -> list[Island]:
    leader, has_signal = race.leader, _has_signal(race, reference)
    is_complete = reference.explained(leader.best) > ALL_ORDER
    if is_complete and not leader.form.idle and (race.lead > STRONG_LEAD or not clues.durations):
        with_idling = [leader.form._replace(idle=True)] * clues.has_spare_laws(leader.form.opening)
        return with_forms(clues, leader, tried, with_idling, rng)
    if not (has_signal or clues.durations or leader.form.idle):  # the lengths of cases fit as they are
        return tried
    tried = with_forms(clues, leader, tried, clues.forms()[1] if has_signal else [], rng)
    return [*tried, *silent_winners(clues, tried, is_complete and race.lead > STRONG_LEAD, rng)]


def _finish(clues: Clues, race: Race, others: list[Island], is_strong: bool, say: Say) -> list[Fit]:
    """Moves to all the data that can be afforded, allows for drift, and collects the rivals of the best fit."""
    pair, problem = race.pair, race.leader.problem
    others = [island for island in others if island.score > race.leader.score - CLOSE_FORM * problem.corpus.events]
    corpus = clues.corpus.thinned(PASS_WORK // len(problem.chain.row), pair[0].rng)
    if len(corpus.laws) > len(problem.corpus.laws):
        problem = replace(problem, corpus=corpus, batch_events=LATER_BATCHES * problem.batch_events)
        passes = PASSES * (1 if race.agrees() else 2)
        in_parallel(lambda island: island.move_to(problem, passes), pair)
    if is_strong and not race.agrees() and race.spent < 1:
        say("searching slowly, as quick searches disagree")
        in_parallel(Island.anneal, pair)
    race.run(LAST_ROUNDS if is_strong else FIRST_ROUNDS)
    drift = HIDDEN_DRIFT * problem.chain.choices.drift_of(race.leader.best.usage)
    if drift > LEAST_DRIFT:
        problem = replace(problem, drift=drift)
        in_parallel(lambda island: _adapt(island, drift), pair)
        race.run(FIRST_ROUNDS)

    say("looking for answers that fit as well")
    leader, second = sorted(pair, key=lambda island: -island.score)
    if not race.agrees(CONFIRMED):
        if leader.annealed:
            leader.anneal([*leader.annealed, *second.annealed])
        leader.improve(second.fits)
    challengers = challenge(leader)

    def catch_up(island: Island) -> None:
        island.move_to(replace(island.problem, corpus=problem.corpus, drift=problem.drift))
        if race.spent < 1:
            island.carry(leader.best)
            for _ in range(FIRST_ROUNDS):
                if island.score > leader.score - LEVEL_FORM * problem.corpus.events:
                    island.improve()

    in_parallel(catch_up, others)
    for island in others:
        if island.score > leader.score:
            challengers += challenge(island)
    return [*challengers, *race.fits, *(found for island in others for found in island.fits)]


def _adapt(island: Island, drift: float) -> None:
    """Stray laws may have stood in for the drift; a sharpening round lets the chain take it over."""
    island.move_to(replace(island.problem, drift=drift))
    island.improve()
