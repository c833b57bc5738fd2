"""When a model from a short history is fitted again."""

from kinemap.alignment.updating.relearning import are_outgrown, as_tried
from tests.alignment.desk import desk, linked


def test_a_fit_that_was_no_better_is_tried_again_only_once_the_log_has_grown_again():
    first, second, third, fourth = (linked(one.states, one.laws) for one in map(desk, (100, 200, 220, 300)))
    assert are_outgrown(first.learned.models, second.links)
    kept = as_tried(first.learned.models, second.links)
    assert kept[0].model is first.learned.models[0].model
    assert [are_outgrown(kept, later.links) for later in (second, third, fourth)] == [False, False, True]
