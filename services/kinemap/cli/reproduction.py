"""The command that repeats the paper's experiments, and the options of method `paper`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.commands import Json, Name, Seed, app, examples
from kinemap.cli.output import print_json, print_table, say, summary
from kinemap.cli.session import connect
from kinemap.cli.verdicts import PLACE_COLUMNS
from kinemap.core.enums import enum_number, enum_word

if TYPE_CHECKING:
    from kinemap.v1.reproduction_pb2 import Claim, Experiment, Figures, Measurement, PaperSettings

Norm = Annotated[str, typer.Option(help="Method paper: l2 (the default) or l1.", show_default=False)]
Ties = Annotated[str, typer.Option(help="Method paper: mean (the default), best or worst.", show_default=False)]
StateOrder = Annotated[
    str, typer.Option(help="Method paper: appearance (the default) or frequency.", show_default=False)
]
COLUMNS = PLACE_COLUMNS | {"midpoint": "eq. 12", "analogy": "eq. 14", "isosceles": "eq. 15", "recovery": "recovery"}


def paper_choices(norm: str, ties: str, state_order: str) -> "PaperSettings":
    """The choices that the paper leaves open."""
    from kinemap.v1 import reproduction_pb2 as pb

    return pb.PaperSettings(
        norm=enum_number(pb.Norm.DESCRIPTOR, norm),
        ties=enum_number(pb.Ties.DESCRIPTOR, ties),
        state_order=enum_number(pb.StateOrder.DESCRIPTOR, state_order),
    )


@app.command(epilog=examples("reproduce --quick", "reproduce --only states_10 --worlds 100 --norm l1"))
def reproduce(
    quick: Annotated[bool, typer.Option("--quick", help="A few worlds of each size, up to 1,000 states.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="states_10, states_100, states_1000, states_10000 or defaults. May be repeated."),
    ] = None,
    worlds: Annotated[int | None, typer.Option(min=1, help="The number of worlds in each experiment.")] = None,
    norm: Norm = "",
    ties: Ties = "",
    state_order: StateOrder = "",
    independent_walks: Annotated[
        bool, typer.Option("--independent-walks", help="Take the two logs from different walks.")
    ] = False,
    name: Name = "",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Repeat the experiments of "Towards conceptual generalization in the embedding space", with controls."""
    from kinemap.client.runs import result_of
    from kinemap.v1.reproduction_pb2 import ReproduceResult

    settings = paper_choices(norm, ties, state_order)
    with connect() as client:
        run = client.reproduce(
            quick=quick,
            experiments=only or (),
            worlds=worlds,
            paper=settings,
            independent_walks=independent_walks,
            name=name,
            seed=seed,
        )
    if as_json:
        print_json(summary(run))
        return
    result = result_of(run, ReproduceResult)
    for experiment in result.experiments:
        _print_experiment(experiment)
    if result.claims:
        print_table(["paper", "experiment", "row", "published", "measured", "outcome"], map(_claim, result.claims))
    say("Percentages, with the half-width of their 95% interval. A lower avg is better.")
    say("Reproduced means within 3 points of the interval, which is easy to meet with few worlds.")
    say(f"The worlds stay in the home until `kinemap runs delete {run.id}`.")


def _print_experiment(experiment: "Experiment") -> None:
    training = (
        f"skip-gram in {experiment.training.dimensions} dimensions"
        if experiment.training.trainer
        else "default training"
    )
    walks = "different" if experiment.independent_walks else "the same"
    say(f"{experiment.name}: {experiment.states:,} states, logs of {walks} {experiment.walks:,} walks, {training}")
    rows = [[row.name, row.worlds, *(_figure(row, field) for field in COLUMNS)] for row in experiment.measurements]
    print_table(["row", "worlds", *COLUMNS.values()], rows)
    say()


def _claim(claim: "Claim") -> list[str]:
    from kinemap.v1.reproduction_pb2 import Outcome

    published = _by_name(claim.published)
    return [
        claim.source,
        claim.experiment,
        claim.measured.name,
        " / ".join(f"{value:g}" for value in published.values()),
        " / ".join(_figure(claim.measured, field) or "-" for field in published),
        enum_word(Outcome.DESCRIPTOR, claim.outcome).replace("-", " "),
    ]


def _figure(row: "Measurement", field: str) -> str | None:
    mean, margin = _by_name(row.mean), _by_name(row.margin)
    if field not in mean:
        return None
    return f"{mean[field]:.1f}" + (f"±{margin[field]:.1f}" if field in margin else "")


def _by_name(figures: "Figures") -> dict[str, float]:
    return {field.name: value for field, value in figures.ListFields()}
