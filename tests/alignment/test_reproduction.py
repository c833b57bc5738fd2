from collections import Counter

import pytest

from kinemap.alignment.paper.reproduction import summarise
from kinemap.alignment.paper.sweep import plan_sweep
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.v1 import reproduction_pb2 as pb


def planned_worlds(**settings):
    _, stages = plan_sweep(pb.ReproduceRequest(**settings))
    batches = [request for request in stages.requests.values() if isinstance(request, pb.SimulateBatchRequest)]
    assert len({batch.options.seed for batch in batches}) == len(batches)
    return batches, sum((Counter({(b.states, b.walks): b.worlds}) for b in batches), Counter())


def test_the_full_sweep_has_the_papers_sizes_in_batches_and_the_quick_one_is_small():
    batches, worlds = planned_worlds()
    assert worlds[10, 10_000] == 1000
    assert {states for states, _ in worlds} == {10, 100, 1000, 10_000}
    assert max(batch.worlds for batch in batches) == 100
    assert [batch.independent_walks for batch in batches] == [batch.walks == 100_000 for batch in batches]
    assert planned_worlds(quick=True)[1].total() < 30


def test_an_experiment_alone_uses_the_worlds_that_it_has_in_the_full_sweep():
    alone = planned_worlds(experiments=["states_100"])[0]
    assert alone == [batch for batch in planned_worlds()[0] if batch.states == 100]


def test_summaries_have_students_interval_and_judge_published_figures():
    worlds = [{"paper": {"top10": value, "average": 40.0}} for value in (10.0, 20.0, 30.0)]
    worlds[0]["kinemap"] = {"top10": 90.0, "average": 5.0}
    paper, ours = summarise(worlds).values()
    assert (paper.worlds, paper.mean["top10"], paper.deviation["top10"]) == (3, 20, 10)
    assert paper.margin["top10"] == pytest.approx(4.303 * 10 / 3**0.5, rel=1e-3)
    assert paper.reproduces({"top10": 45, "average": 42})
    assert not paper.reproduces({"top10": 20, "average": 29})
    assert (ours.worlds, ours.margin) == (1, {})
    assert ours.beats({"top10": 60, "average": 14})
    assert not ours.beats({"top10": 60, "average": 4})


def test_the_command_runs_stages_and_puts_published_beside_measured(client, kinemap):
    result = kinemap("reproduce", "--only", "states_10", "--worlds", 2, "--json").json
    stages = Counter(run.kind for run in client.list_runs(parent=result["id"]))
    assert stages == {"simulate-batch": 1, "train-batch": 1, "score-batch": 1}
    rows = {row["name"]: row for row in result["experiments"][0]["measurements"]}
    assert {"laws_shuffled", "random_rotation_centred", "outliers_removed", "translated", "adversarial"} < rows.keys()
    assert rows["kinemap"]["mean"]["recovery"] > 80 > 25 > rows["paper"]["mean"]["recovery"]
    table = result["claims"][0]
    assert (table["source"], table["published"]["top10"], table["measured"]) == ("Table 1", 31, rows["paper"])
    assert rows["paper"]["margin"]["average"] > 0


def test_refusals(client, kinemap):
    with pytest.raises(NotFound, match="closest: 'states_10'"):
        client.reproduce(experiments=["state_10"])
    with pytest.raises(InvalidInput, match="worlds must be from 1 to 1,000"):
        client.reproduce(worlds=1001)
    with pytest.raises(InvalidInput, match="scores every variant"):
        client.reproduce(paper=pb.PaperSettings(translate=True))
    assert "choose from l2, l1" in kinemap("reproduce", "--norm", "l3").err
