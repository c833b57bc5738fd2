"""Commands that make and export spaces."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.commands import (
    Force,
    Json,
    Name,
    RunName,
    Seed,
    To,
    ToTable,
    app,
    examples,
    exporting,
    importing,
)
from kinemap.cli.output import destination, note, report_file, report_run
from kinemap.cli.session import connect
from kinemap.core.enums import enum_number
from kinemap.core.plurals import counted

if TYPE_CHECKING:
    from kinemap.v1.common_pb2 import Run
    from kinemap.v1.embedding_pb2 import Training

Trainer = Annotated[str, typer.Option(help="cooccurrence (the default), skip-gram or cbow.", show_default=False)]
Dimensions = Annotated[int | None, typer.Option(min=1, help="The length of each vector. Default: 64.")]
Window = Annotated[int | None, typer.Option(min=1, help="Events of context on each side. Default: 5.")]
Format = Annotated[
    str, typer.Option(help="word2vec, word2vec-binary, glove, npz, npy, jsonl or csv.", show_default=False)
]


def training_of(trainer: str, dimensions: int | None, window: int | None) -> "Training":
    from kinemap.v1 import embedding_pb2 as pb

    return pb.Training(trainer=enum_number(pb.Trainer.DESCRIPTOR, trainer), dimensions=dimensions, window=window)


@app.command(epilog=examples("train visits --name pages", "train visits --trainer skip-gram --dimensions 100"))
def train(
    log: Annotated[str, typer.Argument(help="An imported or simulated log.")],
    name: Name = "",
    level: Annotated[str, typer.Option(help="state or law: the kind to give the tokens.", show_default=False)] = "",
    trainer: Trainer = "",
    dimensions: Dimensions = None,
    window: Window = None,
    min_count: Annotated[int | None, typer.Option(min=1, help="Rarer tokens get no vector. Default: 1.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="gensim: passes over the log. Default: 5.")] = None,
    negative: Annotated[int | None, typer.Option(min=1, help="gensim: negative samples. Default: 5.")] = None,
    sample: Annotated[float | None, typer.Option(help="gensim: thins frequent tokens. Default: 0.001.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="gensim: the first rate. Default: 0.025.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="gensim: threads. Above 1, two runs differ.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give each token of one log a vector."""
    from kinemap.v1.embedding_pb2 import Training

    training = Training(
        min_count=min_count,
        epochs=epochs,
        negative=negative,
        sample=sample,
        learning_rate=learning_rate,
        workers=workers,
    )
    training.MergeFrom(training_of(trainer, dimensions, window))
    with connect() as client:
        _report(client.train(log, level=level, training=training, name=name, seed=seed, force=force), as_json)


@importing.command("vectors", epilog=examples("import vectors glove.txt --name words"))
def import_vectors(
    file: Path, name: Name = "", format: Format = "", force: Force = False, as_json: Json = False
) -> None:
    """Read vectors: word2vec text or binary, GloVe, NumPy, JSON Lines or CSV."""
    with connect() as client:
        _report(client.import_vectors(file, format=format, name=name, force=force), as_json)


@exporting.command(
    "vectors",
    epilog=examples("export vectors tickets --out all.jsonl", "export vectors tickets --kind law --out laws.bin"),
)
def export_vectors(
    run: RunName,
    out: To,
    format: Format = "",
    kind: Annotated[str, typer.Option(help="Only this kind, such as state or law.", show_default=False)] = "",
    table: ToTable = "",
    as_json: Json = False,
) -> None:
    """Write a run's vectors as .jsonl, .csv, .npz, .vec or .bin."""
    to = destination(out, format * (out == "-"), table, as_json)
    with connect() as client:
        client.export_vectors(run, to, format=format * (out != "-"), kind=kind)
    report_file(to, as_json=as_json)


def _report(run: "Run", as_json: bool) -> None:
    from kinemap.client.runs import result_of
    from kinemap.v1.embedding_pb2 import SpaceSummary

    space = result_of(run, SpaceSummary)
    for remark in space.notes:
        note(remark)
    vectors = counted(sum(space.tokens.values()), "vector")
    report_run(run, f"{vectors} of {counted(space.dimensions, 'dimension')}", as_json=as_json)
