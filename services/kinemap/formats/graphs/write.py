"""Writing a world, or any graph with attributes, as DOT or GraphML."""

from pathlib import Path

import networkx as nx
import numpy as np

from kinemap.core.errors import InvalidInput
from kinemap.core.world import World
from kinemap.formats.graphs.dot import dot_lines
from kinemap.formats.graphs.options import START_MARK
from kinemap.formats.output import replacing
from kinemap.formats.table.write import write_table
from kinemap.formats.text import NOT_IN_XML, extension, shown

DOT_EXTENSIONS = ".dot", ".gv"


def write_world(path: Path, world: World) -> None:
    """A table holds the edges alone. DOT and GraphML also hold unconnected states, and where walks start and stop."""
    edges = zip(world.source.tolist(), world.target.tolist(), world.law.tolist(), world.weight.tolist(), strict=True)
    if extension(path.name) in (".csv", ".parquet"):
        rows = ((world.states[a], world.states[b], world.laws[law], weight) for a, b, law, weight in edges)
        write_table(path, ["source", "target", "law", "weight"], rows)
        return
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((f"n{number}", {"label": state}) for number, state in enumerate(world.states))
    for key, weights in ("start_weight", world.start), ("stop_weight", world.stop):
        if weights is not None:
            nx.set_node_attributes(graph, {f"n{number}": weight for number, weight in enumerate(weights.tolist())}, key)
    for a, b, law, weight in edges:
        graph.add_edge(f"n{a}", f"n{b}", label=world.laws[law], weight=weight)
    if world.start is not None and extension(path.name) in DOT_EXTENSIONS:
        graph.add_node(f"{START_MARK}0", label="", shape="none")
        graph.add_edges_from((f"{START_MARK}0", f"n{number}") for number in np.flatnonzero(world.start))
    write_graph(path, graph)


def write_graph(path: Path, graph: nx.MultiDiGraph) -> None:
    """Attributes have plain words as keys, and strings or Python numbers as values. Strings stay text."""
    if extension(path.name) in DOT_EXTENSIONS:
        with replacing(path) as stream:
            stream.writelines(map(str.encode, dot_lines(graph)))
    elif extension(path.name) == ".graphml":
        _check_xml_text(graph)
        numbered = nx.MultiDiGraph()  # networkx writes keys as edge ids, which GraphML wants to be distinct
        numbered.add_nodes_from(graph.nodes(data=True))
        numbered.add_edges_from((a, b, f"e{i}", data) for i, (a, b, data) in enumerate(graph.edges(data=True)))
        with replacing(path) as stream:
            nx.write_graphml(numbered, stream)
    else:
        raise InvalidInput(f"cannot tell the format from the name {shown(path.name)}; end it in .dot or .graphml")


def _check_xml_text(graph: nx.MultiDiGraph) -> None:
    described = [*graph.nodes(data=True), *graph.edges(data=True)]
    for value in [*graph, *(value for item in described for value in item[-1].values())]:
        if isinstance(value, str) and NOT_IN_XML.search(value):
            raise InvalidInput(f"XML cannot hold the control character in {shown(value)}; write a .dot file instead")
