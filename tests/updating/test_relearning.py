"""When a model from a short history is fitted again."""

from kinemap.alignment.updating.relearning import are_outgrown, as_tried
from tests.alignment.desk import desk, linked


def test_a_fit_that_was_no_better_is_tried_again_only_once_the_log_has_grown_again():
    first = linked((one := desk(100)).states, one.laws)
    models, logs, actions = first.learned.models, first.links.logs, len(one.laws.tokens)
    assert [are_outgrown(models, logs, [now]) for now in (actions, 2 * actions)] == [False, True]
    kept = as_tried(models, [2 * actions])
    assert kept[0].model is models[0].model
    assert [are_outgrown(kept, logs, [growth * actions]) for growth in (2, 2.2, 3)] == [False, False, True]
