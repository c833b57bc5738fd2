"""The demo's world: a help desk's ticket workflow."""

import numpy as np

from kinemap.core.world import World

# From, law, to, and the percentage of tickets that go that way. What is left of a state's 100 ends there.
WORKFLOW = [
    ("New", "triage", "Triaged", 62),
    ("New", "assign", "Assigned", 30),
    ("New", "close", "Closed", 8),
    ("Triaged", "assign", "Assigned", 85),
    ("Triaged", "escalate", "Escalated", 15),
    ("Assigned", "start_work", "In Progress", 80),
    ("Assigned", "close", "Closed", 20),
    ("In Progress", "resolve", "Resolved", 60),
    ("In Progress", "ask_customer", "Waiting", 30),
    ("In Progress", "escalate", "Escalated", 10),
    ("Waiting", "reply", "In Progress", 75),
    ("Waiting", "time_out", "Closed", 25),
    ("Escalated", "resolve", "Resolved", 65),
    ("Escalated", "assign", "Assigned", 35),
    ("Resolved", "close", "Closed", 82),
    ("Resolved", "reopen", "Assigned", 18),
    ("Closed", "archive", "Archived", 70),
    ("Archived", "restore", "Triaged", 3),
]


def ticket_world() -> World:
    """Nine states and twelve laws, of which four are shared. Every ticket starts as New."""
    sources, labels, targets, percentages = zip(*WORKFLOW, strict=True)
    states, laws = list(dict.fromkeys(sources)), list(dict.fromkeys(labels))
    source = np.array([states.index(state) for state in sources], np.int32)
    weight = np.array(percentages, float)
    return World(
        states,
        laws,
        source,
        target=np.array([states.index(state) for state in targets], np.int32),
        law=np.array([laws.index(law) for law in labels], np.int32),
        weight=weight,
        start=np.array([state == "New" for state in states], float),
        stop=100.0 - np.bincount(source, weight),
    )
