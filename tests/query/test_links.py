import numpy as np
import pytest

from kinemap.core.alignment import NO_STATE, Dictionary
from kinemap.core.errors import NotFound
from kinemap.core.space import Partition
from kinemap.index.search import Index
from kinemap.query.links import Linker, Rows
from kinemap.query.searchable import Search, Searchable

# `go` sits exactly between a and b, `back` nearly so, and the shared law `close` far from both.
LAWS = {"go": [1, 1, 0, 0], "back": [1, 0.9, 0, 0], "close": [0, 0, 1, 1], "open": [1, 0, 0, 0], "lost": [-1, 0, 0, 0]}
SPACE = {
    "state": Partition(list("abcd"), np.eye(4, dtype=np.float32)),
    "law": Partition(list(LAWS), np.array(list(LAWS.values()), np.float32)),
}
ROWS = [
    ("close", "a", "b", 10),
    ("go", "a", "b", 30),
    ("back", "b", "a", 5),
    ("close", "c", "d", 90),
    ("open", None, "a", 7),
    ("lost", None, None, 2),
    ("unseen", "d", "gone", 1),
]


def linker(dictionary=True, **search):
    states, laws = ["gone", *"dcba"], ["unseen", *reversed(LAWS)]  # numbered unlike the space, and with more tokens
    number = {None: NO_STATE} | {name: i for names in (states, laws) for i, name in enumerate(names)}
    law, source, target = np.array([[number[name] for name in row[:3]] for row in ROWS]).T
    counts = np.array([row[3] for row in ROWS], float)
    rows = Rows(Dictionary(states, laws, law, source, target, counts, np.full(len(ROWS), 0.8)))
    searchable = Searchable(SPACE, {kind: Index(partition.vectors) for kind, partition in SPACE.items()})
    return Linker(searchable, rows if dictionary else None, Search(**search))


def test_between_lists_the_dictionary_by_share_and_then_what_is_near():
    links = linker().between("a", "b")
    assert [(link.law, link.score, link.in_dictionary) for link in links] == [
        ("go", 0.75, True),
        ("close", 0.25, True),
        ("back", 0, False),
        ("open", 0, False),
        ("lost", 0, False),
    ]
    assert (links[0].events, links[0].confidence, links[0].closeness) == pytest.approx((30, 0.8, 1))
    assert [link.law for link in linker(k=3).between("a", "b")] == ["go", "close", "back"]
    assert [(link.law, link.score) for link in linker(k=1).between("a", "b")] == [("go", 0.75)]


def test_only_the_dictionary_tells_the_two_directions_apart():
    assert linker().between("b", "a")[0].law == "back"
    forward, backward = (linker(dictionary=False).between(*pair) for pair in ("ab", "ba"))
    assert [link.law for link in forward] == [link.law for link in backward] == ["go", "back", "open", "close", "lost"]
    assert all(link.score == link.closeness for link in forward)


def test_a_distance_is_measured_from_the_midpoint():
    nearest = linker(dictionary=False, metric="l1").between("a", "b")[0]
    assert (nearest.law, nearest.score) == ("back", pytest.approx(0.9))


def test_endpoints_lists_each_transition_of_a_shared_law_once():
    links = linker().endpoints("close")
    assert [(link.source, link.target, link.score) for link in links[:2]] == [("c", "d", 0.9), ("a", "b", 0.1)]
    assert len({frozenset((link.source, link.target)) for link in links}) == len(links) == 6
    nearest = linker(dictionary=False).endpoints("close")[0]
    assert (nearest.source, nearest.target, nearest.score) == ("c", "d", pytest.approx(1))


def test_opening_unmatched_and_vectorless_laws():
    assert linker().between(None, "a")[0][:4] == linker().endpoints("open")[0][:4] == ("open", None, "a", True)
    assert not any(link.in_dictionary for link in linker().endpoints("lost"))
    (link,) = linker().between("d", "gone")
    assert (link.law, link.closeness) == ("unseen", None)
    assert linker().endpoints("unseen") == [link]


def test_unknown_tokens_get_the_closest_spellings():
    with pytest.raises(NotFound, match="no law 'clsoe'; closest: 'close'"):
        linker().endpoints("clsoe")
    with pytest.raises(NotFound, match="no state 'A'; closest: 'a'"):
        linker().between("A", "b")
