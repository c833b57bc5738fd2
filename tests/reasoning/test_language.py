import gzip

import pytest

from kinemap.core.errors import InvalidInput, LimitExceeded, NotFound
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.language.files import read_similarities, read_statements
from kinemap.reasoning.language.kb import parse_query, read_kb
from kinemap.reasoning.language.theory import revised
from kinemap.reasoning.language.writing import written
from tests.reasoning.tarski import theory_of


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("not a and b or c -> d <-> e", "((((not a) and b) or c) -> d) <-> e"),
        ("a -> b -> c", "a -> (b -> c)"),
        ("a->b", "a -> b"),
        ("a and forall x: p(x) or q(x) <-> b", "a and (forall x: ((p(x) or q(x)) <-> b))"),
        ("not exists x, y: x = y and c", "not (exists x y: ((x = y) and c))"),
        ("not a = b", "a != b"),
        ("android or nothing  # a comment", '"android" or "nothing"'),
    ],
)
def test_connectives_bind_as_documented(text, bracketed):
    assert parse_query(text) == parse_query(bracketed)


def test_only_a_bound_bare_name_is_a_variable():
    x = f.Variable("x")
    assert parse_query('(forall x: p(x, "x", y)) and q(x, ?x)') == f.And(
        (f.ForAll((x,), f.Atom("p", (x, "x", "y"))), f.Atom("q", ("x", f.Variable("?x"))))
    )
    assert len(f.free_variables(parse_query("p(?, ?)"))) == 2


@pytest.mark.parametrize("name", ["x", "and", 'say "hi" # now', "a\\b\n", "Zoë 東京", "?x", "00260881", "a->b"])
def test_any_name_can_be_written_and_read(name):
    formula = f.ForAll((f.Variable("x"),), f.Atom(name, (name, f.Variable("x"))))
    assert parse_query(written(formula)) == formula


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parent(ann bob)", r"line 3, column 12: expected '\)' or ',', but found 'bob'"),
        ("p(a) and", "line 3, column 9: expected .*'not'.*a name, but found the end"),
        ("p(a) & q(a)", "line 3, column 6: expected .*'and'.* but found '&'"),
        ("p(f(a))", r"line 3, column 4: expected '\)' or ','"),
        ("0: p(a)", "line 3, column 1: expected a weight"),
        ("nan: p(a)", "line 3, column 1: expected a weight"),
        ('p("")', "column 3: expected a name between"),
        (r'p("\q")', "column 3: expected JSON escapes"),
        (r'p("\ud800")', "half of a Unicode character"),
        ("p(?x)", r"line 3: \?x is free"),
        ("p(a, b)", r"line 3: 'p' has 2 arguments here and 1 in test.kb, line 2"),
    ],
)
def test_a_fault_is_located(line, message):
    with pytest.raises(InvalidInput, match=message):
        theory_of("# comment", "p(z)", line)


@pytest.mark.parametrize(
    "line", ["not " * 5000 + "p", "p -> " * 5000 + "p", "p or " * 30_000 + "p", "p(a, a, a, a, a, a, a, a, a)"], ids=len
)
def test_a_formula_past_a_limit_is_refused(line):
    with pytest.raises(LimitExceeded, match="past the limit"):
        theory_of(line)


def test_a_revision_retracts_adds_and_reweighs():
    base = theory_of("p(a)", "p(b)", "2: forall x: p(x) -> q(x)").statements
    theory = revised(base, read_kb("p(c)\np(c)\nforall x: p(x) -> q(x)", "new"), read_kb('p("a")', "old"))
    assert [statement.text for statement in theory.statements] == ["p(b)", "forall x: p(x) -> q(x)", "p(c)"]
    with pytest.raises(NotFound, match=r"closest: 'p\(b\)'"):
        revised(base, [], read_kb("p(bb)", "old"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"New York\tlies in\tUSA\nNA\tnear\t007\n"),
        ("a.tsv", b"\xef\xbb\xbfhead\trelation\ttail\r\nNew York\tlies in\tUSA\r\n\r\nNA\tnear\t007\r\n"),
        ("a.csv", b"Our facts;;\nSubject;Object;Predicate;Note\nNew York;USA;lies in;big\nNA;007;near;\n"),
        ("a.CSV.gz", gzip.compress(b'# exported\n"New York", lies in, USA\nNA,near,007', mtime=0)),
        ("a.txt", "New York\tlies in\tUSA\nNA\tnear\t007\n".encode("utf-16")),
    ],
    ids=range(5),
)
def test_triples_are_read_as_people_save_them(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    statements, _ = read_statements(tmp_path / name, name)
    assert [statement.text for statement in statements] == ['"lies in"("New York", USA)', "near(NA, 007)"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "a\tr\tb\nc\tr\n", "line 2: expected a head"),
        ("a.tsv", "a\tr\tb\t-1\n", "line 1: expected a head"),
        ("a.csv", "a,r,b\n,r,b\n", "line 2: expected a head"),
        ("a.csv", "head,relation,tail\n", "holds no triples"),
        ("a.txt", "parent(ann, bob)\n", "put formulas in a .kb file"),
        ("a.owl", "", "cannot tell what a.owl holds"),
    ],
)
def test_bad_triples_are_refused(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=message):
        read_statements(tmp_path / name, name)


def test_an_empty_file_of_formulas_is_pointed_out(tmp_path):
    (tmp_path / "rules.kb").write_text("")
    assert read_statements(tmp_path / "rules.kb", "rules.kb") == ([], ["rules.kb holds no formula"])


def test_what_was_assumed_of_triples_is_pointed_out(tmp_path):
    (tmp_path / "t.csv").write_text("a,likes,b\nB,Likes,c\n")
    order, relations, terms = read_statements(tmp_path / "t.csv", "t.csv")[1]
    assert order.endswith("head, relation, tail: likes(a, b)")
    assert "'likes' and 'Likes' look alike" in relations and "'b' and 'B' look alike" in terms
    (tmp_path / "t.csv").write_text("tail,relation,head\nb,likes,a\n")
    assert read_statements(tmp_path / "t.csv", "t.csv")[1] == []


@pytest.mark.parametrize(
    ("name", "form"), [("a.kb", 'in("{}", "{}")'), ("a.p", "fof(a, axiom, in('{}', '{}'))."), ("a.csv", "{},in,{}")]
)
def test_a_name_is_the_same_however_its_accents_and_spaces_are_stored(tmp_path, name, form):
    (tmp_path / name).write_text(form.format("Zoe\u0308", "New\xa0York"), encoding="utf-8")
    (statement,), _ = read_statements(tmp_path / name, name)
    assert statement.text == 'in(Zo\xeb, "New York")'
    assert statement.formula == parse_query('in(Zoe\u0308, "New\xa0York")')


def test_an_escape_gives_an_exact_name_and_is_written_back():
    (statement,) = read_kb(text := r'city("New\u00a0York")', "a.kb")
    assert (statement.formula.terms, statement.text) == (("New\xa0York",), text)


def test_similarity_tables(tmp_path):
    path = tmp_path / "alike.csv"
    path.write_text("one;other;similarity\nb;a;0,5\na;c;25%\n")
    assert read_similarities(path, path.name) == [("a", "b", 0.5), ("a", "c", 0.25)]
    for content, message in ("a,b,1.5", "from 0 to 1"), ("a,b,.1\nb,a,.2", "line 2: .* two similarities"):
        path.write_text(content)
        with pytest.raises(InvalidInput, match=message):
            read_similarities(path, path.name)
