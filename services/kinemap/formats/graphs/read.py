"""Reading a world from an edge list, GML, GraphML or DOT."""

import re
import warnings
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.core.world import World
from kinemap.formats.cells import heading
from kinemap.formats.graphs.dot import parse_dot
from kinemap.formats.graphs.edges import Drawing, Edge, number_in, world_of
from kinemap.formats.graphs.options import NOTHING, START_MARK, USUAL_NAMES, GraphOptions
from kinemap.formats.graphs.table import read_edge_list
from kinemap.formats.text import extension, first_bytes, listed, read_text, shown, unpacked, xml_tags

GRAPH_BYTES = 256 << 20  # a graph in networkx takes some twenty times the size of its file
BY_EXTENSION = {".gml": "gml", ".graphml": "graphml", ".xml": "graphml", ".dot": "dot", ".gv": "dot"}
NETWORKX_EDGE = re.compile(rb"\S+ \S+ \{.*\}\r?\n")  # as `networkx.write_edgelist` writes by default
GML_START = re.compile(r"^\s*graph\s*\[", re.MULTILINE)
# networkx checks little, so a malformed file can fail in any of these ways.
MALFORMED = nx.NetworkXError, SyntaxError, ValueError, TypeError, LookupError, AttributeError


def read_world(path: Path, name: str, options: GraphOptions) -> tuple[World, list[str]]:
    """The world, and notes on what was assumed or left out."""
    format = options.format or BY_EXTENSION.get(extension(name), "edges")
    with unpacked(path, name) as plain:
        limits.at_most(f"the size of {name} in bytes", plain.stat().st_size, GRAPH_BYTES)
        if format == "edges" and not NETWORKX_EDGE.match(first_bytes(plain, limits.TOKEN_CHARACTERS)):
            drawing = read_edge_list(plain, name, options)
        elif options.source:
            raise InvalidInput(f"{name} says itself where each edge goes; leave out --source and --target")
        else:
            drawing = _drawing(_parsed(plain, name, format), name, options, marks_start=format == "dot")
    drawing.undirected |= options.undirected
    return world_of(drawing, name)


def _parsed(path: Path, name: str, format: str) -> nx.MultiGraph:
    try:
        if format == "graphml":
            deque(xml_tags(path, name), 0)  # refuses entities and deep nesting before anything is built from them
            with warnings.catch_warnings(action="ignore"):  # about ports and untyped keys, which do no harm
                return nx.read_graphml(path, force_multigraph=True)
        text = read_text(path, name)
        if format == "dot":
            return parse_dot(text, name)
        if format == "gml":
            # Published files often repeat an edge without declaring a multigraph, which networkx would refuse.
            return nx.parse_gml(GML_START.sub(r"\g<0> multigraph 1 ", text, count=1).split("\n"), label=None)
        return nx.parse_edgelist(text.split("\n"), comments=None, create_using=nx.MultiDiGraph)
    except RecursionError:
        raise InvalidInput(f"{name} is nested too deeply to be a graph") from None
    except MALFORMED as error:
        raise InvalidInput(
            f"cannot read {name} as {format}: {str(error)[:200]}; correct it, or give --format"
        ) from None


def _drawing(graph: nx.MultiGraph, name: str, options: GraphOptions, *, marks_start: bool) -> Drawing:
    marks = {node for node in graph if marks_start and node.startswith(START_MARK)}
    nodes = {node: attributes for node, attributes in graph.nodes(data=True) if node not in marks}
    states, notes = _state_names(nodes)
    defaults = graph.graph.get("edge_default", {})
    edges = [(a, b, defaults | attributes) for a, b, attributes in graph.edges(data=True) if not marks & {a, b}]
    keys = sorted({key for _, _, attributes in edges for key in attributes}, key=str)
    law, weight = (_attribute(role, getattr(options, role), keys, name) for role in ("law", "weight"))
    notes += [f"Each edge's {role} is its {shown(key)}." for role, key in (("law", law), ("weight", weight)) if key]
    start, stop = (
        {states[node]: str(data[key]) for node, data in nodes.items() if number_in(str(data.get(key))) is not None}
        for key in ("start_weight", "stop_weight")
    )
    marked = {states[node]: "1" for mark in sorted(marks) for node in graph[mark] if node in states}
    return Drawing(
        [Edge(states[a], states[b], str(data.get(law, "")), str(data.get(weight, ""))) for a, b, data in edges],
        list(states.values()),
        start or marked,
        stop,
        undirected=not graph.is_directed(),
        notes=notes,
    )


def _state_names(nodes: Mapping[Any, Mapping[str, Any]]) -> tuple[dict[Any, str], list[str]]:
    """Labels where they tell the nodes apart, and otherwise ids."""
    labels = {
        node: str(attributes.get("label", attributes.get("name", ""))) or str(node)
        for node, attributes in nodes.items()
    }
    if len(set(labels.values())) == len(labels):
        return labels, []
    return {node: str(node) for node in nodes}, ["Some nodes share a label, so states are named by their ids."]


def _attribute(role: str, given: str, keys: list[str], name: str) -> str | None:
    if given in keys:
        return given
    if given and given != NOTHING:
        raise InvalidInput(f"no edge of {name} has {shown(given)} for --{role}; they have: {listed(keys) or 'nothing'}")
    headings = {heading(str(key)): key for key in keys}
    return None if given else next((headings[word] for word in USUAL_NAMES[role] if word in headings), None)
