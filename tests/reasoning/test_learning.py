import itertools
from dataclasses import replace

import numpy as np
import pytest

from kinemap.core.space import Partition
from kinemap.reasoning import limits, replies
from kinemap.reasoning.answers import evaluation
from kinemap.reasoning.answers.asking import ask, rank
from kinemap.reasoning.answers.evaluation import evaluate
from kinemap.reasoning.knowledge.base import KnowledgeBase
from kinemap.reasoning.knowledge.generation import generate
from kinemap.reasoning.knowledge.settings import EnsembleSettings
from kinemap.reasoning.language.kb import parse_query
from kinemap.reasoning.learning import beliefs, fitting, similarity, training
from kinemap.reasoning.learning.calibration import Curve
from kinemap.reasoning.learning.geometry import Mapped, first_geometry
from kinemap.reasoning.models.model import Translation, VectorModel
from kinemap.reasoning.models.probabilities import MOST_MISSING
from kinemap.reasoning.models.semantics import Interpretation
from tests.reasoning.tarski import theory_of

SMALL = EnsembleSettings(members=2, dimensions=16)


def clans():
    """Each of four clans likes the next and fears the one after. A tenth of those facts are held out."""
    pairs = itertools.product(range(24), repeat=2)
    facts = [f"{['likes', 'fears'][step - 1]}(t{a}, t{b})" for a, b in pairs if (step := (b - a) % 4) in (1, 2)]
    facts = np.random.default_rng(0).permutation(facts).tolist()
    return theory_of(*facts[28:]), theory_of(*facts[:28]).statements


def slope(function, values, place):
    values[place] += 1e-5
    above = function()
    values[place] -= 2e-5
    below = function()
    values[place] += 1e-5
    return (above - below) / 2e-5


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    names = ["points", "head", "tail", "vector", "reach"]
    geometry = first_geometry(4, 2, 8, None, rng)
    geometry = replace(geometry, **{name: rng.normal(size=getattr(geometry, name).shape) for name in names})
    weights = rng.normal(size=(2, 5, 5))

    def mapped():
        return Mapped(geometry, noise=(0.25, np.random.default_rng(1)))

    gradient = mapped().backward(weights)
    for name in names:
        values = getattr(geometry, name)
        numeric = [slope(lambda: (mapped().margins() * weights).sum(), values, at) for at in np.ndindex(values.shape)]
        assert getattr(gradient, name).ravel() == pytest.approx(numeric, abs=1e-4)

    alike = similarity.from_table(
        [("a", "b", 0.9), ("a", "c", 0.1), ("c", "d", 0)], dict(zip("abcd", range(4), strict=True))
    )
    points = rng.normal(size=(4, 3))
    numeric = [slope(lambda: similarity.disparity(points, alike).mean, points, at) for at in np.ndindex(4, 3)]
    assert similarity.disparity_gradient(points, alike.log_gaps(np.arange(4))).ravel() == pytest.approx(
        numeric, abs=1e-5
    )


def test_held_out_facts_are_ranked_first_and_found_plausible():
    theory, held = clans()
    knowledge = generate(theory, SMALL).knowledge
    scores = evaluate(knowledge, held, [])
    assert min(scores.mrr, scores.plausible_precision) > 0.95
    assert (
        [ask(knowledge, fact.formula, 5).word for fact in held].count("plausible") == 28 * scores.plausible_recall >= 25
    )
    assert ask(knowledge, parse_query("likes(t1, t0)"), 5).word == "implausible"


@pytest.mark.parametrize("share", [0.1, 0.25])
def test_the_probabilities_add_up_to_the_facts_that_are_missing(share):
    facts = [f"likes(t{a}, t{b})" for a, b in itertools.product(range(80), repeat=2) if (b - a) % 4 == 1]
    missing = int(share * len(facts))
    theory = theory_of(*np.random.default_rng(0).permutation(facts).tolist()[missing:])
    knowledge = generate(theory, replace(SMALL, epochs=60, mean_disparity=1000)).knowledge
    assert knowledge.probabilities["likes"][1].sum() == pytest.approx(missing, rel=0.25)


def test_on_a_sparse_graph_missing_facts_are_plausible_and_nothing_depends_on_itself():
    """Each package depends on the four that lead its group of ten, so 4% of all pairs are facts."""
    pairs = [(a, b) for a, b in itertools.permutations(range(100), 2) if a // 10 == b // 10 and b % 10 < 4]
    facts = np.random.default_rng(0).permutation([f"needs(p{a}, p{b})" for a, b in pairs]).tolist()
    theory, held = theory_of(*facts[36:], "retired(p5)", "retired(p6)"), theory_of(*facts[:36]).statements
    knowledge = generate(theory, SMALL).knowledge
    scores = evaluate(knowledge, held, [])
    assert min(scores.plausible_precision, scores.plausible_recall) > 0.7
    answers = [ask(knowledge, fact.formula, 5) for fact in held]
    assert all((answer.word == "plausible") == (answer.probability > 0.5) for answer in answers)
    assert scores.dismissed == 0
    for query in "needs(?x, ?x)", "needs(p5, ?x) and needs(p15, ?x)":
        assert rank(knowledge, parse_query(query), 1, 5)[0].answer.word == "implausible"
    stranger, denied = (ask(knowledge, parse_query(text), 5) for text in ("needs(p5, p21)", "not needs(p5, p21)"))
    assert stranger.probability == pytest.approx(1 - denied.probability) and stranger.probability < 0.02
    assert ask(knowledge, parse_query("retired(p7)"), 5).probability is None  # two facts calibrate nothing


@pytest.fixture(scope="module")
def citations():
    """Each paper cites three of its field of twenty at random, so no missing citation can be told for sure."""
    rng = np.random.default_rng(0)
    pairs = [(a, a // 20 * 20 + (a + b) % 20) for a in range(240) for b in rng.choice(range(1, 20), 3, replace=False)]
    pairs = rng.permutation(pairs).tolist()
    lines = [f"cites(p{a}, p{b})" for a, b in pairs]
    knowledge = generate(theory_of(*lines[72:]), replace(SMALL, epochs=40, mean_disparity=1000)).knowledge
    return knowledge, theory_of(*lines[:72]).statements


def test_a_long_shot_is_neither_plausible_nor_dismissed(citations):
    knowledge, held = citations
    answers, scores = [ask(knowledge, fact.formula, 5) for fact in held], evaluate(knowledge, held, [])
    words = [answer.word for answer in answers]
    assert (scores.plausible_precision, scores.plausible_recall, words.count("plausible")) == (None, 0, 0)
    assert words.count("implausible") == pytest.approx(72 * scores.dismissed) and scores.dismissed < 0.5
    # Knowing the field gives 72 in 3,912, and knowing too which papers are a citation short gives about 1 in 15.
    assert 72 / 3912 < np.mean([answer.probability for answer in answers]) < 1 / 15
    assert ask(knowledge, parse_query("cites(p0, p100)"), 5).word == "implausible"
    for model in knowledge.voters:
        assert len(Interpretation(model).true_tuples("cites")) <= 648 * (1 + MOST_MISSING)


def test_a_lead_that_no_model_holds_leaves_open_whatever_turns_on_it(citations):
    knowledge = citations[0]
    leads = rank(knowledge, parse_query("cites(?a, ?b)"), 400, 5, unseen=True)
    assert {each.answer.word for each in leads} == {"unknown"}
    a, b = next(each.terms for each in leads if not any(each.answer.votes))
    for text in f"cites({a}, {b})", f"not cites({a}, {b})", f"exists x: cites({a}, x) and x = {b}":
        answer = ask(knowledge, parse_query(text), 5)
        assert (answer.word, len(set(answer.votes))) == ("unknown", 1)
        assert "too likely to dismiss" in answer.notes[0]
    reply = replies._ranked_reply(knowledge, parse_query(f"cites({a}, ?)"), 40, 5, unseen=True)
    assert "too likely to dismiss" in reply.notes[0]


def test_evaluation_ranks_as_answers_do(citations):
    knowledge = citations[0]
    terms = knowledge.theory.terms
    asked = [terms[each.terms[0]] for each in rank(knowledge, parse_query("cites(p3, ?)"), 40, 5)]
    row = evaluation.scores(knowledge, "cites", np.array([terms["p3"]]), np.arange(len(terms)))[0]
    assert (np.diff(row[asked]) <= 0).all() and row[asked].min() == np.sort(row)[-40]


@pytest.mark.parametrize("facts", [30, 3000])
def test_votes_follow_the_probability_and_no_model_believes_more_than_can_be_missing(facts):
    likely = np.linspace(0.005, 0.595, 60)
    votes = sum(beliefs._margins(likely, facts, boldness) > 0 for boldness in np.linspace(0, 1, 5))
    assert ((votes == 5) == (likely > 0.5)).all() and (np.diff(votes) >= 0).all()
    assert np.count_nonzero(votes) == (10 if facts == 30 else np.count_nonzero(likely > 0.05))


def test_one_sure_guess_about_a_hub_does_not_overturn_all_that_rules_tie_to_it(monkeypatch):
    lines = [f"within(c{i}, s{i % 4})" for i in range(16)] + [f"within(s{i}, r{i % 2})" for i in range(4)]
    theory = theory_of(*lines, "forall x y z: within(x, y) and within(y, z) -> within(x, z)")
    guess = theory.terms["r0"] * len(theory.terms) + theory.terms["r1"]
    monkeypatch.setattr(Curve, "log_odds", lambda _, block: np.where(block.keys == guess, 12.0, -4.0))
    knowledge = generate(theory, replace(SMALL, members=1, epochs=20, mean_disparity=1000)).knowledge
    assert ask(knowledge, parse_query("within(c2, r1)"), 5).word == "implausible"


def test_refitting_to_the_rules_does_not_wear_down_the_margins_of_guesses(monkeypatch):
    lines = [f"within(c{i}, r{i // 10})" for i in range(30) if i % 5] + [f"near(c{i}, c{i + 1})" for i in range(29)]
    lines += [f"0.5: forall x y: near(x, y) and within(y, r{r}) -> within(x, r{r})" for r in range(3)]
    theory = theory_of(*lines, "forall x y: near(x, y) -> near(y, x)")

    def margins_of_guesses():
        knowledge = generate(theory, replace(SMALL, members=1, mean_disparity=1000)).knowledge
        scores = {tuple(x.terms): x.score for x in rank(knowledge, parse_query("within(?c, ?r)"), 20, 5, unseen=True)}
        return np.array([scores[f"c{i}", f"r{i // 10}"] for i in (0, 5, 15, 25)])

    refitted = margins_of_guesses()
    monkeypatch.setattr(fitting, "AFFINE_REFIT", (0, 0, 0))
    assert 0 < np.abs(margins_of_guesses() - refitted).max() < 0.5


def test_where_no_fact_is_missing_none_is_made_up():
    theory = theory_of(*(f"cat(c{i})" for i in range(300)), *(f"dog(d{i})" for i in range(80)))
    knowledge = generate(theory, replace(SMALL, members=1, epochs=60, mean_disparity=1000)).knowledge
    likeliest = rank(knowledge, parse_query("cat(?)"), 1, 5, unseen=True)[0].answer
    assert likeliest.word != "plausible" and likeliest.probability < 0.2  # a tenth of the cats would be 0.42 a dog


def test_a_large_knowledge_base_is_sampled_and_ranks_without_voting(monkeypatch):
    monkeypatch.setattr(limits, "VERIFIED_TERMS", 10)
    monkeypatch.setattr(training, "WHOLE_CELLS", 10)
    theory, held = clans()
    generated = generate(theory, EnsembleSettings(dimensions=16, epochs=100))
    knowledge = generated.knowledge
    assert (knowledge.status, len(knowledge.models)) == ("ranking-only", 1)
    assert "not repaired or verified" in generated.notes[0]
    assert evaluate(knowledge, held, []).mrr > 0.9
    assert ask(knowledge, held[0].formula, 5).word == "unknown"
    assert ask(knowledge, theory.facts[0].formula, 5).word == "entailed"
    assert {int(each.terms[0][1:]) % 4 for each in rank(knowledge, parse_query("likes(t0, ?)"), 6, 5)} == {1}


def test_ranks_are_filtered_in_both_directions_and_share_ties():
    points = np.array([[0.0], [1], [2], [2], [4]])
    model = VectorModel(list("abcde"), points, {"p": Translation(2, "distance", np.array([0]), np.array([1.0]), 0)})
    knowledge = KnowledgeBase(theory_of("p(a, b)", "p(c, e)", "p(d, e)"), [model], "ranking-only")
    held = theory_of("p(a, c)").statements
    # As a's tail, c ties with a and d once b is filtered. As c's head, a is behind b, and ties with c and d.
    assert evaluate(knowledge, held, []).mrr == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert evaluate(knowledge, held, theory_of("p(b, c)").statements).mrr == pytest.approx(1 / 2)
    scores = evaluate(knowledge, theory_of("p(a, b)", "p(a, stranger)").statements, [])
    assert (scores.unseen, scores.already_known, scores.mean_rank) == (1, 1, 2)


@pytest.mark.parametrize("source", ["table", "space"])
def test_given_similarity_decides_which_terms_lie_close(source):
    names = [f"t{i}" for i in range(8)]
    theory = theory_of(*(f"thing({name})" for name in names))
    pairs = [(names[i], names[j], float(i % 2 == j % 2)) for i, j in itertools.combinations(range(8), 2)]
    space = Partition(names, np.array([[1.0, 0], [-1, 0]] * 4))
    given = {
        "table": lambda terms: similarity.from_table(pairs, terms),
        "space": lambda terms: similarity.from_space(space, terms),
    }
    generated = generate(theory, SMALL, similarity_of=given[source])
    for member in generated.members:
        distances = np.linalg.norm(member.model.points - member.model.points[0], axis=1)
        assert member.preferred
        assert distances[2::2].max() < distances[1::2].min() / 2


@pytest.mark.parametrize(("threshold", "measure"), [("mean_disparity", "mean"), ("pair_disparity", "worst")])
def test_each_threshold_tightens_the_models_or_is_reported_missed(threshold, measure):
    theory, settings = clans()[0], replace(SMALL, members=1, epochs=60)
    usual = getattr(generate(theory, settings).members[0].disparity, measure)
    member = generate(theory, replace(settings, **{threshold: 0.9 * usual})).members[0]
    assert member.preferred
    assert getattr(member.disparity, measure) <= 0.9 * usual
    missed = generate(theory, replace(settings, **{threshold: 0}))
    assert not missed.members[0].preferred
    assert "none is a preferred model" in missed.notes[0]
