"""A simulated help desk's two logs, and what linking makes of them."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.files import Joining
from kinemap.alignment.linking.link import link
from kinemap.alignment.recovery.types import NO_HINTS, Recovery
from kinemap.core.log import Log
from kinemap.core.progress import silent
from kinemap.merged.rows import sole_partners
from kinemap.world.settings import Clock, SimulationSettings
from kinemap.world.simulate import simulate
from kinemap.world.tickets import ticket_world

DESK = {"min_length": 100, "max_length": 100, "opening": True, "idle": 0.15, "idle_laws": 1, "changes_only": True}


def desk(cases=300, seed=0, clock=(), **fields):
    timing = None if clock is None else Clock(**{"rate": 20, "lag": 3, **dict(clock)})
    settings = SimulationSettings(walks=cases, clock=timing, **{**DESK, "ids": "opaque", **fields})
    return simulate(ticket_world(), settings, seed)


def linked(states, laws, /, hints=NO_HINTS, seed=0, **told):
    """None if no case links."""
    found = link(states, laws, Joining(**told), False, hints, seed, silent)
    return found if isinstance(found, Recovery) else None


def partners(simulation, links):
    return sole_partners(links, len(simulation.states))


def right(simulation, links):
    """The shares of the planted partners, and of the planted causes, that were found."""
    partner, cause = simulation.planted.partner, simulation.planted.cause
    return np.mean((partners(simulation, links) == partner)[partner >= 0]), np.mean((links.cause == cause)[cause >= 0])


def rows(dictionary, confidence=0.0):
    kept = np.flatnonzero((dictionary.confidence >= confidence) & (dictionary.target >= 0))
    return {dictionary.named(row): dictionary.count[row] for row in kept}


def written(cases, decimals=0):
    """A log of these lists of (token, seconds), with no ids."""
    log = Log.from_sequences([[token for token, _ in case] for case in cases])
    return replace(log, times=1.7e9 + np.round([seconds for case in cases for _, seconds in case], decimals))


def one_stream(laws):
    """The law log without its cases, and where each action went."""
    order = np.argsort(laws.times, kind="stable")
    return Log(laws.tokens[order], np.array([0, len(order)]), laws.vocabulary, None, laws.times[order]), order.argsort()
