"""The `kb` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemap.cli.commands import Force, Json, RunName, Seed, To, ToFormat, ToTable, app, examples, exporting, group
from kinemap.cli.output import (
    destination,
    label,
    note,
    plain,
    print_json,
    print_table,
    report,
    report_file,
    say,
    summary,
)
from kinemap.cli.session import connect
from kinemap.core.enums import enum_number
from kinemap.core.plurals import counted
from kinemap.report.words import NONE_VAGUE

if TYPE_CHECKING:
    from kinemap.v1.common_pb2 import Run

kb = group("Knowledge bases: teach facts and rules, and ask what follows.")
app.add_typer(kb, name="kb")

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Formulas (.kb), TPTP (.p) or triples (.tsv, .txt, .csv).", show_default=False
    ),
]
Statements = Annotated[
    list[str] | None, typer.Option("--statement", "-s", help="A formula, as in a .kb file. May be repeated.")
]
Count = Annotated[int | None, typer.Option("-k", min=1, max=2**32 - 1, help="How many to list.")]


def _whole(description: str) -> Any:
    return typer.Option(min=0, max=2**32 - 1, help=description)


@kb.command(epilog=examples("kb create family examples/family.kb", "kb create flow --from-alignment tickets"))
def create(
    name: Annotated[str, typer.Argument(help="A name for the knowledge base.")],
    files: Files = None,
    statements: Statements = None,
    base: Annotated[str, typer.Option(help="Start from this knowledge base's statements and settings.")] = "",
    from_alignment: Annotated[str, typer.Option(help="Make its states terms and its laws predicates.")] = "",
    min_confidence: Annotated[float | None, typer.Option(help="Of the alignment's rows. Default: 0.9.")] = None,
    similarity_table: Annotated[Path | None, typer.Option(help="Rows of two terms and a number from 0 to 1.")] = None,
    similarity_space: Annotated[str, typer.Option(help="A run whose vectors say which terms are similar.")] = "",
    mode: Annotated[str, typer.Option(help="affine (the default), or the paper's distance.")] = "",
    members: Annotated[int | None, _whole("Models in the ensemble. Default: 5, or 1 if too large to verify.")] = None,
    dimensions: Annotated[int | None, _whole("A multiple of 4. Default: 96.")] = None,
    subspace: Annotated[int | None, _whole("Axes of a predicate in distance mode. Default: half.")] = None,
    epochs: Annotated[int | None, _whole("Default: 150, or fewer when training samples.")] = None,
    witnesses: Annotated[int | None, _whole("Things without a name. Default: as the rules need.")] = None,
    similarity_weight: Annotated[float | None, typer.Option(help="Draws similar terms together. Default: 0.1.")] = None,
    mean_disparity: Annotated[float | None, typer.Option(help="Preferred models' threshold. Default: 0.25.")] = None,
    pair_disparity: Annotated[float | None, typer.Option(help="Their threshold for each pair. Default: none.")] = None,
    seconds: Annotated[float | None, typer.Option(help="For each use of the solver. Default: 30.")] = None,
    ranking_only: Annotated[
        bool | None, typer.Option("--ranking-only/--verify", help="Skip repair and checks.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Learn an ensemble of vector models that satisfy the facts and rules."""
    from kinemap.v1 import reasoning_pb2 as pb

    ensemble = pb.Ensemble(
        mode=enum_number(pb.ModelMode.DESCRIPTOR, mode),
        members=members,
        dimensions=dimensions,
        subspace=subspace,
        epochs=epochs,
        witnesses=witnesses,
        similarity_weight=similarity_weight,
        mean_disparity=mean_disparity,
        pair_disparity=pair_disparity,
        solver_seconds=seconds,
        ranking_only=ranking_only,
    )
    with connect() as client:
        run = client.kb.create(
            *files or (),
            statements=statements or (),
            base=base,
            from_alignment=from_alignment,
            min_confidence=min_confidence,
            similarity_table=similarity_table,
            similarity_space=similarity_space,
            ensemble=ensemble,
            name=name,
            seed=seed,
            force=force,
        )
    _report_version(run, as_json)


@kb.command(epilog=examples("kb add family more.kb", "kb add flow -s 'forall y: not transition(Archived, y)'"))
def add(name: RunName, files: Files = None, statements: Statements = None, as_json: Json = False) -> None:
    """Make a new version with more facts or rules."""
    with connect() as client:
        _report_version(client.kb.add(name, *files or (), statements=statements or ()), as_json)


@kb.command(epilog=examples("kb retract family -s 'spouse(martin, nora)'"))
def retract(name: RunName, files: Files = None, statements: Statements = None, as_json: Json = False) -> None:
    """Make a new version without some facts or rules."""
    with connect() as client:
        _report_version(client.kb.retract(name, *files or (), statements=statements or ()), as_json)


@kb.command(epilog=examples("kb ask family 'ancestor(arthur, zoe)'", "kb ask family 'parent(?, adam)' -k 3"))
def ask(
    name: RunName,
    formula: Annotated[str, typer.Argument(help="As in a .kb file; ?x or ? is a free variable.")],
    k: Count = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="Leave out what is entailed or refuted.")] = False,
    counter_model: Annotated[bool, typer.Option("--counter-model", help="Show a model in which it is false.")] = False,
    seconds: Annotated[float | None, typer.Option(help="The solver's time. Default: 5.")] = None,
    as_json: Json = False,
) -> None:
    """Say whether a formula is entailed, refuted, plausible, implausible or unknown, or rank its variables' values."""
    with connect() as client:
        reply = plain(client.kb.ask(name, formula, k=k, unseen=unseen, counter_model=counter_model, seconds=seconds))
    for remark in reply["notes"]:
        note(remark)
    if reply["timed_out"]:
        note("The solver ran out of time, so this may be entailed or refuted after all. Allow it more with --seconds.")
    if as_json:
        print_json(reply)
    elif reply["variables"]:
        rows = [
            [*x["terms"], _word(x), _share(x["votes_for"], reply["votes"]), x["probability"], x["score"]]
            for x in reply["bindings"]
        ]
        print_table([*reply["variables"], "answer", "true in", "probability", "score"], rows)
    else:
        _print_answer(reply)


@kb.command(epilog=examples("kb rules family"))
def rules(
    name: RunName,
    all_facts: Annotated[bool, typer.Option("--all-facts", help="List every fact too.")] = False,
    as_json: Json = False,
) -> None:
    """List the rules with their standing, and the facts that are overruled or broken."""
    with connect() as client:
        listed = [plain(reply) for reply in client.kb.rules(name, all_facts=all_facts)]
    if as_json:
        print_json({"statements": listed})
        return
    rows = [[x["standing"], _share(x["holds_in"], x["checked_in"]), _text(x["statement"])] for x in listed]
    print_table(["standing", "true in", "statement"], rows)
    for each in listed:
        if each["overruled_by"]:
            say(f"{_text(each['statement'])} contradicts:")
            _print_statements(each["overruled_by"])
        if each["violators"] and each["violators"]["total"]:
            say(_failure(each))


@kb.command(epilog=examples("kb clouds family -k 5", "kb clouds family arthur zoe --json"))
def clouds(
    name: RunName,
    terms: Annotated[list[str] | None, typer.Argument(metavar="[TERM]...", help="Default: any that are vague.")] = None,
    k: Count = None,
    axes: Annotated[int | None, _whole("Principal axes of the points that --json gives. Default: 2.")] = None,
    as_json: Json = False,
) -> None:
    """Show how vague terms are: how far their points differ between the models."""
    with connect() as client:
        found, vague = client.kb.clouds_and_vague_terms(name, *terms or (), k=k, axes=axes)
    if as_json:
        more = ({"points": cloud.points.tolist(), "stands_out": cloud.term in vague} for cloud in found)
        print_json({"clouds": [cloud._asdict() | fields for cloud, fields in zip(found, more, strict=True)]})
    elif shown := [cloud for cloud in found if terms or cloud.term in vague]:
        rows = [(cloud.term, cloud.vagueness, "yes" if cloud.term in vague else "no") for cloud in shown]
        print_table(["term", "vagueness", "beyond chance"], rows)
    else:
        say(NONE_VAGUE)


@kb.command(epilog=examples("kb check models.jsonl examples/family.kb", "kb check line.json -s 'next(a, b)'"))
def check(
    models: Annotated[Path, typer.Argument(help="Vector models as JSON, exported or written by hand.")],
    files: Files = None,
    statements: Statements = None,
    as_json: Json = False,
) -> None:
    """Evaluate formulas in vector models, from their geometry alone."""
    with connect() as client:
        result = summary(client.kb.check(models, *files or (), statements=statements or ()))
    true = result["statements"] - result["false_statements"]
    report(
        result,
        f"True in every model ({result['models']:,}): {true:,} of {counted(result['statements'], 'formula')}.",
        as_json=as_json,
    )
    for failure in () if as_json else result["failures"]:
        say(f"  false in {len(failure['false_in'])}: {_text(failure['statement'])}")


@kb.command(epilog=examples("kb evaluate umls --valid valid.txt --test test.txt"))
def evaluate(
    name: RunName,
    test: Annotated[Path, typer.Option(help="Held-out triples to rank.")],
    valid: Annotated[Path | None, typer.Option(help="Validation triples, which are ranked too.")] = None,
    as_json: Json = False,
) -> None:
    """Score how held-out facts are ranked. Neither file is learned from."""
    with connect() as client:
        result = summary(client.kb.evaluate(name, test, valid=valid))
    scored = {part: result[part] for part in ("valid", "test") if result[part]}
    for part, scores in scored.items():
        if scores["unseen"]:
            facts = counted(scores["unseen"], f"{part} fact")
            note(f"Ranked in the middle, for names that were never seen: {facts}.")
        if scores["already_known"]:
            facts = counted(scores["already_known"], f"{part} fact is", f"{part} facts are")
            note(f"{facts} in the knowledge base, which flatters the scores.")
    if as_json:
        print_json(result | result["test"])
    else:
        keys = ["facts", "mrr", "chance_mrr", "hits_at_1", "hits_at_3", "hits_at_10", "mean_rank"]
        print_table(["", *keys], [[part, *(scores[key] for key in keys)] for part, scores in scored.items()])
        precision, recall, dismissed = map(result["test"].get, ("plausible_precision", "plausible_recall", "dismissed"))
        if precision is not None:
            say(f"On the test facts, `plausible` has precision {precision:.2f} and recall {recall or 0:.2f}.")
        elif recall is not None:
            say("No missing fact is `plausible`. Go by the ranking and the probability.")
        if dismissed is not None:
            say(f"{dismissed:.0%} of the test facts that rules do not derive are `implausible` or `refuted`.")


@kb.command(epilog=examples("kb prove problem.p --seconds 60"))
def prove(
    problem: Annotated[Path, typer.Argument(help="A TPTP problem in FOF or CNF, without function symbols.")],
    seconds: Annotated[float | None, typer.Option(help="The solver's time. Default: 10.")] = None,
    as_json: Json = False,
) -> None:
    """Decide whether a TPTP problem's conjecture follows from its axioms."""
    with connect() as client:
        result = summary(client.kb.prove(problem, seconds=seconds))
    for remark in result["notes"]:
        note(remark)
    report(result, result["status"], as_json=as_json)
    _print_statements([] if as_json else result["used"])


@exporting.command("models", epilog=examples("export models family --out models.jsonl"))
def export_models(name: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write a knowledge base's vector models as JSON Lines, one model a line."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        client.kb.export_models(name, to)
    report_file(to, as_json=as_json)


def _report_version(run: "Run", as_json: bool) -> None:
    result = summary(run)
    for remark in result["notes"]:
        note(remark)
    if result["unrepresentable"]:
        note(f"The distance mode cannot represent a relation with a cycle: {', '.join(result['unrepresentable'])}")
    for fault in ("overruled", "violated"):
        for statement in result[fault]:
            note(f"  {fault}: {_text(statement)}")
    for failure in result["failures"]:
        note(_failure(failure))
    counts = {noun: result[f"{noun}s"] for noun in ("term", "predicate", "fact", "rule")}
    sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
    sentence = f"{label(run)}: {sizes}; {counted(len(result['members']), 'model')}, {result['status']}"
    checks = f"; {result['failed_checks']:,} of {counted(result['checks'], 'check')} failed" if result["checks"] else ""
    report(result, sentence + checks, as_json=as_json)


def _failure(failure: dict[str, Any]) -> str:
    violators = failure["violators"]
    named = [", ".join(value["terms"]) for value in violators["values"]]
    named += [f"{violators['total'] - len(named):,} more"] * (violators["total"] > len(named))
    of = f" for {', '.join(violators['variables'])} = {'; '.join(named)}" if violators["variables"] else ""
    return f"{_text(failure['statement'])} is false{of}"


def _print_answer(reply: dict[str, Any]) -> None:
    proved = reply["answer"] in ("entailed", "refuted")
    vote = f": true in {_share(reply['votes_for'], reply['votes'])} models" if reply["votes"] and not proved else ""
    chance = "" if proved or reply["probability"] is None else f", probability {reply['probability']:.3f}"
    say(_word(reply) + vote + chance)
    _print_statements(reply["used"])
    if model := reply["counter_model"]:
        which = "a model outside the ensemble" if model["member"] is None else f"member {model['member']}"
        say(f"It is false in {which}, which holds the facts and {counted(model['total_atoms'], 'more atom')}:")
        for atom in model["atoms"]:
            say(f"  {atom}")


def _print_statements(statements: list[dict[str, Any]]) -> None:
    for statement in statements:
        say(f"  {_text(statement)}  # {statement['source']}")


def _text(statement: dict[str, Any]) -> str:
    if statement["check"]:
        return f"check: {statement['formula']}"
    return f"{statement['weight']:g}: {statement['formula']}" if statement["weight"] else str(statement["formula"])


def _word(answer: dict[str, Any]) -> str:
    return f"{answer['answer']} (solver timed out)" if answer["timed_out"] else str(answer["answer"])


def _share(part: int, whole: int) -> str | None:
    return f"{part} of {whole}" if whole else None
