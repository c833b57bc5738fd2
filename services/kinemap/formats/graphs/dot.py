"""Graphviz's DOT, to and from networkx.

networkx's own bridge to pydot drops subgraphs, and neither escapes nor unescapes text, so this one replaces it.
"""

import html
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, product
from typing import Any

import networkx as nx

from kinemap.core import limits
from kinemap.core.errors import InvalidInput

DOT_CHARACTERS = 2 << 20  # pydot's parser is slow, and Graphviz cannot draw more either
DOT_NESTING = 8  # the parser's time doubles with each level of braces

QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
ESCAPE = re.compile(r"\\(.)|&#?\w{1,32};", re.DOTALL)
UNESCAPED = {"n": "\n", "l": "\n", "r": "\n", '"': '"', "\\": "\\"}
ESCAPED = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "&#13;", "&": "&amp;"})
OWN_NAME = r'"\N"'  # the label that a node has anyway
TAG = re.compile(r"<[^<>]*>")


def parse_dot(text: str, name: str) -> nx.MultiGraph:
    from pydot.dot_parser import GraphParser
    from pyparsing import ParseBaseException

    limits.at_most(f"the number of characters in {name}", len(text), DOT_CHARACTERS)
    depths = accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", QUOTED.sub("", text)))
    limits.at_most(f"the nesting of braces in {name}", max(depths, default=0), DOT_NESTING)
    try:
        parsed = GraphParser.parser.parse_string(text, parse_all=True)
    except ParseBaseException as error:
        raise InvalidInput(f"{name}, line {error.lineno}: this is not DOT; check it with Graphviz's `dot`") from None
    if len(parsed) > 1:
        raise InvalidInput(f"{name} holds {len(parsed)} graphs; save the one to read on its own")
    graph = nx.MultiDiGraph() if parsed[0].get_type() == "digraph" else nx.MultiGraph()
    _add_block(graph, parsed[0].obj_dict, {})
    return graph


def _add_block(graph: nx.MultiGraph, block: Mapping[str, Any], edge_defaults: Mapping[str, str]) -> list[str]:
    """Adds the statements between two braces, and returns the nodes that they name."""
    named: list[str] = []
    groups = (group for part in ("nodes", "edges", "subgraphs") for group in block[part].values())
    for statement in sorted((item for group in groups for item in group), key=lambda item: item["sequence"]):
        given = statement["attributes"].items()
        attributes = {_text(key): _text(value or "") for key, value in given if value != OWN_NAME}
        if statement["type"] == "edge":
            sources, targets = (
                [_node(end)] if isinstance(end, str) else _add_block(graph, end, edge_defaults)
                for end in statement["points"]
            )
            graph.add_edges_from((a, b, {**edge_defaults, **attributes}) for a, b in product(sources, targets))
            named += [*sources, *targets]
        elif statement["type"] != "node":
            named += _add_block(graph, statement, edge_defaults)
        elif statement["name"] == "edge":
            edge_defaults = {**edge_defaults, **attributes}
        elif statement["name"] not in ("node", "graph"):
            named.append(_node(statement["name"]))
            graph.add_nodes_from([(named[-1], attributes)])
    return list(dict.fromkeys(named))


def _node(identifier: str) -> str:
    """Without its port."""
    quoted = QUOTED.match(identifier)
    return _text(quoted[0] if quoted else identifier.partition(":")[0])


def _text(value: str) -> str:
    if value.startswith("<") and value.endswith(">"):
        return " ".join(html.unescape(TAG.sub(" ", value[1:-1])).split())
    if not value.startswith('"'):
        return value
    return ESCAPE.sub(
        lambda found: UNESCAPED.get(found[1], found[0]) if found[1] else html.unescape(found[0]), value[1:-1]
    )


def dot_lines(graph: nx.MultiDiGraph) -> Iterator[str]:
    """Everything is quoted, so no name can be taken for a keyword, a port or an HTML label."""
    yield "digraph {\n"
    for node, attributes in graph.nodes(data=True):
        yield f"  {_quoted(node)}{_attribute_list(attributes)};\n"
    for source, target, attributes in graph.edges(data=True):
        yield f"  {_quoted(source)} -> {_quoted(target)}{_attribute_list(attributes)};\n"
    yield "}\n"


def _attribute_list(attributes: Mapping[str, object]) -> str:
    return f" [{', '.join(f'{key}={_quoted(value)}' for key, value in attributes.items())}]" if attributes else ""


def _quoted(value: object) -> str:
    return f'"{str(value).translate(ESCAPED)}"'
