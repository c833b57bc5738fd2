"""Writing a recovered machine as DOT or GraphML, or its edges as Parquet."""

from pathlib import Path

import networkx as nx
import numpy as np

from kinemap.core.alignment import CONFIDENT, NO_STATE, Dictionary, Machine
from kinemap.formats.graphs.options import START_MARK
from kinemap.formats.graphs.write import write_graph
from kinemap.formats.table.write import write_table
from kinemap.formats.text import extension

THINNEST, WIDEST = 0.7, 3.6  # points


def write_machine(path: Path, dictionary: Dictionary, machine: Machine) -> None:
    """A node a state, and an edge a matched row of the dictionary. A law that opens a case leaves `__start0`."""
    matched = np.flatnonzero(dictionary.target != NO_STATE)
    if extension(path.name) == ".parquet":
        rows = ((*dictionary.named(row), dictionary.count[row], dictionary.confidence[row]) for row in matched.tolist())
        write_table(path, ["law", "from", "to", "count", "confidence"], rows, numbers=["count", "confidence"])
        return
    graph = nx.MultiDiGraph()
    for number, state in enumerate(dictionary.states):
        start, stop = float(machine.start[number]), float(machine.stop[number])
        graph.add_node(_node(number), label=state, start_probability=start, stop_probability=stop)
    if np.any(dictionary.source[matched] == NO_STATE):
        graph.add_node(_node(NO_STATE), label="", shape="point")
    widths = THINNEST + (WIDEST - THINNEST) * np.sqrt(dictionary.count / dictionary.count[matched].max(initial=1))
    times = {"lag": dictionary.lag, "lag_spread": dictionary.lag_spread, "dwell": dictionary.dwell}
    for row in matched.tolist():
        law = dictionary.named(row)[0]
        seconds = {name: float(column[row]) for name, column in times.items() if column is not None}
        graph.add_edge(
            _node(dictionary.source[row]),
            _node(dictionary.target[row]),
            label="(automatic)" if law is None else law,
            count=float(dictionary.count[row]),
            confidence=float(dictionary.confidence[row]),
            penwidth=round(float(widths[row]), 2),
            style="solid" if dictionary.confidence[row] >= CONFIDENT else "dashed",
            **({"automatic": 1} if law is None else {}),  # a law may be spelled like the label
            **{name: value for name, value in seconds.items() if not np.isnan(value)},
        )
    write_graph(path, graph)


def _node(state: int) -> str:
    return f"{START_MARK}0" if state == NO_STATE else f"n{state}"
