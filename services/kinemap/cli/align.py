"""kinemap align."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from kinemap.cli.commands import Force, Json, Name, Seed, app, examples
from kinemap.cli.embedding import Dimensions, Trainer, Window, training_of
from kinemap.cli.flags import flags_named
from kinemap.cli.output import note
from kinemap.cli.reproduction import Norm, StateOrder, Ties, paper_choices
from kinemap.cli.session import connect
from kinemap.cli.verdicts import report_alignment
from kinemap.cli.world import log_remarks, log_sentence, with_queries
from kinemap.core.durations import seconds_in
from kinemap.core.errors import InvalidInput

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.client.world import LogColumns
    from kinemap.v1.common_pb2 import Run

PER_LOG_FLAGS = {"--case", "--event", "--time", "--time-format", "--format", "--separator", "--sheet", "--gap"}
PER_LOG_FLAGS |= {"--encoding", "--where"}
LEVELS = "state:", "law:"


def for_each_log(description: str) -> Any:
    return typer.Option(
        help=f"{description} Once for all files, twice (states, then actions), or once for each.", show_default=False
    )


def _switch(flag: str, description: str) -> Any:
    return typer.Option(flag, help=description)


@app.command(
    epilog=examples(
        "align states.csv actions.csv --name tickets",
        "align jira.csv commits.csv builds.csv --name zk --match assignee=author --ignore priority",
        "align history.xlsx audit.csv --name tickets --event 'New status' --event Operation",
        "align states.csv actions.csv --name tickets --known confirmed.csv",
        "align statuses.csv audit.csv --name tickets --clock-offset 2h",
        "align postgresql://me@db/desk audit/ --query 'select * from history' --name tickets",
        "align history.csv --name tickets",
    )
)
def align(
    states: Annotated[
        str,
        typer.Argument(
            help="The state log: a file, folder, glob, - for standard input, database URL or imported log."
            " Or one table with both levels."
        ),
    ],
    laws: Annotated[list[str] | None, typer.Argument(help="The action logs, given in the same ways.")] = None,
    name: Name = "",
    query: Annotated[list[str] | None, for_each_log("The SQL to run, for a log that is a SQLAlchemy URL.")] = None,
    known: Annotated[
        Path | None,
        typer.Option(help="Rows (law, from, to) and links (state_case, law_case) that are certain or forbidden."),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(help="A=B: column A of the state log goes with column B. Default: found by values."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column not to compare; state: or law: picks a side.")
    ] = None,
    use_names: Annotated[bool, _switch("--use-names", "Take similar spelling as a hint.")] = False,
    case: Annotated[list[str] | None, for_each_log("The column of case ids.")] = None,
    event: Annotated[list[str] | None, for_each_log("The column of states or laws.")] = None,
    time: Annotated[list[str] | None, for_each_log("The column of timestamps.")] = None,
    time_format: Annotated[list[str] | None, for_each_log("Such as day-first or month-first.")] = None,
    format: Annotated[list[str] | None, for_each_log("As in `import log`.")] = None,
    separator: Annotated[list[str] | None, for_each_log("As in `import log`.")] = None,
    sheet: Annotated[list[str] | None, for_each_log("The sheet of a workbook.")] = None,
    gap: Annotated[list[str] | None, for_each_log("The seconds of pause that start a new sequence.")] = None,
    encoding: Annotated[list[str] | None, for_each_log("Such as cp1251 or shift_jis.")] = None,
    where: Annotated[
        list[str] | None, for_each_log("COLUMN=VALUE: read only such rows. With state: or law: before it, any number.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to store, or none; state: or law: picks a file. Default: all.")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, linking, matching, decipherment or paper.")] = "auto",
    clock_offset: Annotated[
        str | None, typer.Option(help="How far the law log's clock is ahead: seconds, 2h or -90m. Default: estimated.")
    ] = None,
    window_events: Annotated[
        int | None, typer.Option(min=0, help="Link in windows of so many events; 0 for never. Default: if need be.")
    ] = None,
    trainer: Trainer = "",
    dimensions: Dimensions = None,
    window: Window = None,
    orthogonal: Annotated[bool, _switch("--orthogonal", "Only rotate and move the law vectors.")] = False,
    remove_outliers: Annotated[bool, _switch("--remove-outliers", "Method paper: leave out far vectors.")] = False,
    translate: Annotated[bool, _switch("--translate", "Method paper: match the centroids.")] = False,
    adversarial: Annotated[bool, _switch("--adversarial", "Method paper: train against a discriminator.")] = False,
    norm: Norm = "",
    ties: Ties = "",
    state_order: StateOrder = "",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Link a state log with action logs, recover which action connects which states, and put all in one space."""
    from kinemap.v1.alignment_pb2 import MapSettings

    state_columns, *law_columns = per_log(
        1 + len(laws or [states]),
        {
            "case": case,
            "event": event,
            "time": time,
            "time_format": time_format,
            "format": format,
            "separator": separator,
            "sheet": sheet,
            "gap": gap and list(map(_pause, gap)),
            "encoding": encoding,
        },
    )
    if where and len(where) == 2 and not any(condition.startswith(LEVELS) for condition in where):
        where = [level + condition for level, condition in zip(LEVELS, where, strict=True)]
    for number, columns in enumerate([state_columns, *law_columns]):
        if where:
            columns["where"] = _by_level(where)[number > 0]
        if keep:
            columns["keep"] = _by_level(keep)[number > 0]
    paper = paper_choices(norm, ties, state_order)
    paper.remove_outliers, paper.translate, paper.adversarial = remove_outliers, translate, adversarial
    first, *others = with_queries([states, *(laws or ())], query)
    with connect() as client, _advice_on_two_logs():
        run = client.align(
            first,
            *others,
            match=list(map(_matched, match or ())),
            ignore=ignore or (),
            method=method,
            clock_offset=None if clock_offset is None else seconds_in(clock_offset, "--clock-offset"),
            known=known or (),
            use_names=use_names,
            window_events=window_events,
            state_columns=state_columns,
            law_columns=law_columns,
            training=training_of(trainer, dimensions, window),
            map_settings=MapSettings(orthogonal=True) if orthogonal else None,
            paper=paper if paper.ListFields() else None,
            name=name,
            seed=seed,
            force=force,
        )
        if not _note_imports(client, run, [states, *(laws or [states])]) and any([state_columns, *law_columns]):
            note("The logs were imported already, so the flags on how to read a file were not used.")
        report_alignment(client, run, as_json=as_json)


def per_log(logs: int, options: dict[str, list[Any] | None]) -> list["LogColumns"]:
    given = {option: values for option, values in options.items() if values}
    for option, values in given.items():
        if len(values) not in (1, 2, logs):
            flag = f"--{option.replace('_', '-')}"
            raise InvalidInput(f"give {flag} once for all logs, twice (states, then laws), or once for each")
    each = ({option: values[min(log, len(values) - 1)] for option, values in given.items()} for log in range(logs))
    return cast("list[LogColumns]", list(each))


def _matched(text: str) -> tuple[str, str]:
    state, _, law = text.partition("=")
    if not (state and law):
        raise InvalidInput(f"--match takes a column of the state log and one of an action log, as A=B, not {text!r}")
    return state.removeprefix(LEVELS[0]), law.removeprefix(LEVELS[1])


def _pause(text: str) -> float:
    try:
        return float(text or 0)
    except ValueError:
        raise InvalidInput(f"--gap must be a number of seconds, not {text!r}") from None


def _by_level(values: list[str]) -> list[list[str]]:
    """For each log, the values that do not start with the other's level."""
    return [
        [own for value in values if not value.startswith(other) and (own := value.removeprefix(level))]
        for level, other in (LEVELS, LEVELS[::-1])
    ]


@contextmanager
def _advice_on_two_logs() -> Iterator[None]:
    """A refusal is about one file, while the flag that it suggests would apply to both."""
    try:
        yield
    except InvalidInput as refusal:
        if not flags_named(refusal) & PER_LOG_FLAGS:
            raise
        raise InvalidInput(
            f"{refusal}\nA flag given once applies to both files. Given twice, it is for the states and then the laws;"
            " '' leaves one to be recognised, as in --event '' --event Operation."
        ) from None


def _note_imports(client: "Client", run: "Run", sources: list[str]) -> bool:
    """Says how each file was read, and returns whether there was any."""
    from kinemap.client.runs import result_of
    from kinemap.client.urls import without_password
    from kinemap.v1.world_pb2 import LogSummary

    stages = [client.get_run(run.inputs[field]) for field in ("states", "laws")]
    if len(sources) > 2:
        stages[1:] = [client.get_run(stages[1].inputs[f"logs[{number}]"]) for number in range(len(sources) - 1)]
    inputs = zip(sources, stages, strict=True)
    imports = [(source, result_of(stage, LogSummary)) for source, stage in inputs if stage.parent == run.id]
    for source, log in imports:
        note(" ".join([f"{without_password(source)}: {log_sentence(log)}.", *log_remarks(log)]))
    return bool(imports)
