import gzip

import networkx as nx
import numpy as np
import pytest

from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.core.world import World
from kinemap.formats.graphs.options import GraphOptions
from kinemap.formats.graphs.read import read_world
from kinemap.formats.graphs.write import write_world
from kinemap.world.tickets import ticket_world

LABELLED = {("a", "go", "b"): 2.5, ("b", "back", "a"): 1}
PLAIN = {("a", "a->b", "b"): 1, ("b", "b->a", "a"): 1}
AWKWARD = [
    'say "hi"',
    "back\\",
    "\\N",
    "<b>bold</b>",
    "a:b",
    "node",
    "__start0",
    "&amp;",
    "two\nlines",
    "x\r",
    "é中",
    "} {",
]
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="directed">{}</graph></graphml>'


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_world(tmp_path / name, name, GraphOptions(**options))

    return read_content


def edges(world):
    rows = zip(world.source, world.law, world.target, world.weight, strict=True)
    return {(world.states[a], world.laws[law], world.states[b]): weight for a, law, b, weight in rows}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a b\nb a\n", {}, PLAIN),
        ("a\tb", {"undirected": True}, PLAIN),
        ("# Directed graph\n# FromNodeId\tToNodeId\na\tb\nb\ta\n", {}, PLAIN),
        ("a b go 2.5\nb a back 1\n", {}, LABELLED),
        ("a,b,2.5,go\r\nb,a,1,back\r\n", {}, LABELLED),
        ("a b go 2.5\nb a back 1\n", {"law": "none", "weight": "none"}, PLAIN),
        ("Our workflow\n\nAction;To;From;Weight;Owner\ngo;b;a;2,5;x\nback;a;b;;y\n", {}, LABELLED),
        ("old,new,how,n\na,b,go,2.5\nb,a,back,1\n", {}, LABELLED),
        ("old,new\na,b\nb,a\n", {"source": "Old", "target": "new"}, PLAIN),
        ("go,1,a,2,b,2.5\nback,1,b,2,a,1\n", {"source": "3", "target": "5", "law": "1", "weight": "6"}, LABELLED),
        ("a b {'weight': 2.5, 'label': 'go'}\nb a {'label': 'back'}\n", {}, LABELLED),
        ("a b go 1\na b go 1.5\nb a back 1\nb a never 0\n", {}, LABELLED),
        ("NAN 007\n#1 -100\n", {}, {("NAN", "NAN->007", "007"): 1, ("#1", "#1->-100", "-100"): 1}),
    ],
)
def test_edge_lists(read, content, options, expected):
    assert edges(read("edges.txt", content, **options)[0]) == expected


def test_an_import_says_what_it_assumed(read):
    world, notes = read("edges.txt.gz", gzip.compress(b"# made today\nparent child\na b\na b\n"))
    assert edges(world)["a", "a->b", "b"] == 2
    for remark in "source from column 1", "1 comment", "Line 2 was read as an edge", "1 repeated":
        assert remark in " ".join(notes)


@pytest.mark.parametrize(("name", "write"), [("g.gml", nx.write_gml), ("g.graphml", nx.write_graphml)])
def test_files_from_networkx(tmp_path, name, write):
    graph = nx.DiGraph([("a", "b", {"action": "go", "value": 2.5}), ("b", "a", {"action": "back", "value": 1.0})])
    graph.add_node("alone")
    write(graph, tmp_path / name)
    world, _ = read_world(tmp_path / name, name, GraphOptions())
    assert (edges(world), world.states) == (LABELLED, ["a", "b", "alone"])
    write(nx.Graph([("a", "b")]), tmp_path / name)
    assert edges(read_world(tmp_path / name, name, GraphOptions())[0]) == PLAIN


def test_gml_may_repeat_an_edge_or_a_label(read):
    nodes = 'node [ id 1 label "x" ] node [ id 2 label "x" ]'
    world, notes = read("g.gml", f"graph\n[ directed 1 {nodes} {'edge [ source 1 target 2 ] ' * 2}]")
    assert edges(world) == {("1", "1->2", "2"): 2}
    assert "named by their ids" in notes[0]


def test_dot_machines_with_a_start_subgraphs_and_ports(read):
    world, _ = read(
        "machine.dot",
        """digraph g { rankdir=LR; node [shape=circle]; // a comment
        0 [label="a"]; __start0 [label="" shape=none]; __start0 -> b;
        subgraph cluster_1 { edge [label=back]; b:n -> 0 }
        0 -> b [label=<<i>go</i>>, weight=2.5]; c -> {d e} }""",
    )
    assert edges(world) == LABELLED | {("c", "c->d", "d"): 1, ("c", "c->e", "e"): 1}
    assert [world.states[state] for state in np.flatnonzero(world.start)] == ["b"]


@pytest.mark.parametrize("name", ["w.dot", "w.graphml", "w.graphml.gz"])
def test_worlds_survive_a_round_trip_whatever_their_names(tmp_path, name):
    numbers = np.arange(len(AWKWARD))
    for world in ticket_world(), World(AWKWARD, AWKWARD, numbers, np.roll(numbers, 1), numbers, numbers + 0.1):
        write_world(tmp_path / name, world)
        again, _ = read_world(tmp_path / name, name, GraphOptions())
        assert (again.states, edges(again)) == (world.states, edges(world))
        assert np.array_equal(again.start, world.start)
        assert np.array_equal(again.stop, world.stop)


def test_xml_refuses_a_name_that_it_cannot_hold(tmp_path):
    zero = np.zeros(1, int)
    with pytest.raises(InvalidInput, match=r"\\x07.*\.dot"):
        write_world(tmp_path / "w.graphml", World(["\a"], ["x"], zero, zero, zero, np.ones(1)))
    assert not list(tmp_path.iterdir())


def test_xml_entities_are_never_expanded(read, tmp_path):
    (tmp_path / "private").write_text("private words")
    for declaration in f'SYSTEM "{(tmp_path / "private").as_uri()}"', '"text"':
        with pytest.raises(InvalidInput, match="declares the XML entity"):
            read("g.graphml", f"<!DOCTYPE graphml [<!ENTITY e {declaration}>]>" + GRAPHML.format("<desc>&e;</desc>"))


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("e.csv", "", {}, "no edge"),
        ("e.csv", "source,target\n", {}, "no edge"),
        ("e.csv", "a,b\nb,c\nc\n", {}, "line 3"),
        ("e.csv", "a,b,1\nb,c,-1\n", {}, "line 2: the weight '-1'"),
        ("e.csv", "from,to,weight\nb,c,nan\n", {}, "line 2: the weight 'nan'"),
        ("e.csv", "a;b;1,250\n", {}, "line 1: the weight '1,250'"),
        ("e.csv", "x,a,y,b,z\n", {}, "give --source and --target"),
        ("e.csv", "source,law,weight\na,x,1\nb,y,2\n", {}, "give --source and --target"),
        ("e.csv", "from,to\na,b\n", {"law": "kind"}, "no column 'kind'.*'from', 'to'"),
        ("e.csv", "a,b\n", {"source": "1", "target": "1"}, "different columns"),
        ("e.csv", "a,b\n", {"source": "1"}, "together"),
        ("g.dot", "digraph {\na -> b\n} junk", {}, "line 3"),
        ("g.dot", "digraph { a -> b [cost=1] }", {"weight": "price"}, "they have: 'cost'"),
        ("g.dot", "digraph { a -> b } digraph { c -> d }", {}, "2 graphs"),
        ("g.dot", "digraph " + "{" * 40 + "}" * 40, {}, "nest"),
        ("g.gml", "graph [ edge [ source 1 target 2 ] ]", {}, "g.gml as gml"),
        ("g.gml", "graph [ " + "a [ " * 5000, {}, "nested"),
        ("g.graphml", "<graphml", {}, "line 1"),
        ("g.graphml", GRAPHML.format("<a>" * 100 + "</a>" * 100), {}, "nest"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_with_the_cause(read, name, content, options, cause):
    with pytest.raises((InvalidInput, LimitExceeded), match=cause):
        read(name, content, **options)


def test_a_first_edge_with_a_faulty_weight_is_no_header(read):
    with pytest.raises(InvalidInput, match="line 1: the weight 'n/a'"):
        read("edges.csv", "a,b,n/a\nb,c,2\nc,a,3\n")


def test_missing_weights_and_look_alikes_are_pointed_out(read):
    notes = " ".join(read("edges.csv", "from,to,weight\nNew,Open,2\nOpen,NEW,\n")[1])
    assert "1 edges have no weight" in notes and "'New' and 'NEW' look alike" in notes
