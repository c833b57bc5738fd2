"""What a user can say about a graph file."""

from dataclasses import dataclass

from kinemap.core.errors import InvalidInput
from kinemap.formats.text import one_of

FORMATS = "edges", "gml", "graphml", "dot"
WRITTEN_AS = ".dot", ".gv", ".graphml", ".csv"
NOTHING = "none"
START_MARK = "__start"  # in DOT, an arrow from a node named `__start0` marks the initial state

# The usual names of columns and edge attributes, the likeliest first, as `cells.heading` spells them.
USUAL_NAMES = {
    "source": ("source", "from", "src", "fromstate", "sourcestate", "fromnodeid", "origin", "node1"),
    "target": ("target", "to", "dst", "dest", "tostate", "targetstate", "tonodeid", "destination", "node2"),
    "law": ("law", "label", "action", "activity", "event"),
    "weight": ("weight", "count", "probability", "frequency", "value"),
}


@dataclass(frozen=True)
class GraphOptions:
    """Each field is a flag of `kinemap import world`. What is left empty is decided from the file.

    A column is given by its name or by its number from 1. `law` and `weight` may name an edge attribute, or `none`.
    """

    format: str = ""
    source: str = ""
    target: str = ""
    law: str = ""
    weight: str = ""
    undirected: bool = False

    def __post_init__(self) -> None:
        one_of("--format", self.format, FORMATS)
        if bool(self.source) != bool(self.target):
            raise InvalidInput("give --source and --target together")
