"""Segments hold the same rows however they are cut and compacted."""

from contextlib import nullcontext

import numpy as np

from kinemap.merged.rows import Side
from kinemap.merged.segments.flattening import segment_of
from kinemap.merged.segments.history import History
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.tables import Segment, groups_of, keys_of
from tests.alignment.desk import desk, linked


class Folder:
    def __init__(self, path):
        self.path = path

    def open(self, artifact):
        return nullcontext(self.path / artifact)

    def has(self, artifact):
        return (self.path / artifact).exists()


def test_many_small_segments_become_few_and_keep_their_live_rows(tmp_path):
    simulation, files = desk(), Folder(tmp_path)
    states, laws = map(Side.without_table, (simulation.states, simulation.laws))
    links = linked(states.log, laws.log).links
    whole, history = segment_of(states, laws, links, [None, None]), History.empty(Layout.of(states, laws, links))
    for day in range(100):
        history = history.compacted(files, tmp_path, f"{day}-older")
        history = history.adding(
            whole.only(lambda groups, day=day: groups // 3 == day).renumbered(), tmp_path, str(day)
        )
        history = history.without(np.array([len(history.is_live) - 1]))
    assert len(history.segments) < 25
    wanted = whole.only(lambda groups: (groups < 300) & (groups % 3 < 2))
    live = Segment.joined([history.live(at, history.stored(files, at)) for at in range(len(history.segments))])
    for ours, theirs in zip(live.rows, wanted.rows, strict=True):
        assert sorted(keys_of(ours)) == sorted(keys_of(theirs))
        assert len(np.unique(groups_of(ours))) == 200
    found = history.holding(files, wanted.states["case"].combine_chunks().dictionary_decode()[:1])
    assert len(found) == 1
