"""Segments that are cut when an update needs them give what those that are all cut at once do."""

import pandas as pd
import pytest

from kinemap import Client
from tests.updating.exports import DAY, UNCOMPARED, assert_counted, result, tickets
from tests.updating.scaling import ALL_CUT_AT_ONCE, PREPARED_BY_ALIGN, python_path
from tests.updating.shapes import SHAPES


def client_with(setting, folders):
    with pytest.MonkeyPatch.context() as patch, Client(folders.mktemp("home")) as client:
        patch.setenv("PYTHONPATH", python_path(folders.mktemp("site"), setting))
        client.import_log([["starts", "the fork server"]])
        patch.undo()
        yield client


@pytest.fixture(scope="module")
def lazy(tmp_path_factory):
    yield from client_with(PREPARED_BY_ALIGN, tmp_path_factory)


@pytest.fixture(scope="module")
def eager(tmp_path_factory):
    yield from client_with(ALL_CUT_AT_ONCE, tmp_path_factory)


def named(run, start):
    return {file.name for file in run.artifacts if file.name.startswith(start)}


@pytest.mark.parametrize("shape", SHAPES)
def test_updates_give_the_same_whenever_segments_are_cut(lazy, eager, exports, name, shape):
    logs = SHAPES[shape](*tickets(wait=DAY / 8))
    late = logs[0].pop(min(range(len(logs[0])), key=lambda at: abs(logs[0][at]["at"] - 9 * DAY)))
    first, *later = (
        exports.of(logs, (-1, 56)),
        exports.of(logs, (55, 58)),
        [exports.write([late]), *[None] * len(logs[1:])],
    )
    aligned, _ = (one.align(*first, ignore=UNCOMPARED * (len(logs) > 1), name=name, seed=1) for one in (lazy, eager))
    cut = named(aligned, "segment-first")
    assert cut
    for files in later:
        ours, theirs = (one.update(name, *files) for one in (lazy, eager))
        assert (bool(named(ours, "aligned-")), named(theirs, "aligned-")) == (True, set())
        assert named(ours, "segment-first") < named(theirs, "segment-first")
        for frame in Client.events_frame, Client.cases_frame, Client.dictionary_frame:
            pd.testing.assert_frame_equal(frame(lazy, ours), frame(eager, theirs), check_exact=True)
        before, cut = cut, named(ours, "segment-first")
    assert cut - before  # for the late row
    assert result(ours).update.logs[0].new_rows == 1
    assert_counted(lazy, ours)


def test_an_update_shares_the_imports_files_until_all_is_cut_and_undoing_it_leaves_them(lazy, exports, name):
    logs = tickets(wait=DAY / 8)
    aligned = lazy.align(*exports.of(logs, (-1, 56)), ignore=UNCOMPARED, name=name)
    before, files = lazy.events_frame(name), exports.of(logs, (56, 58))
    lazy.delete(lazy.update(name, *files))
    pd.testing.assert_frame_equal(lazy.events_frame(aligned), before)
    assert named(lazy.update(name, *files), "aligned-")
    assert not named(lazy.update(name, *exports.of(logs, (-1, 58))), "aligned-")
    assert_counted(lazy, lazy.get_run(name))
