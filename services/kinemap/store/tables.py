"""The SQL schema. A change here needs a migration in migrations/versions, and a new `database.FORMAT_VERSION`."""

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# Times are seconds since 1970 on the database's clock, so that machines need not agree on theirs.
runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, unique=True),  # the order of submission
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("service", sa.Text, nullable=False),
    sa.Column("name", sa.Text, index=True),
    sa.Column("force", sa.Boolean, nullable=False),
    sa.Column("request_id", sa.Text, unique=True),
    sa.Column("request", sa.LargeBinary, nullable=False),  # a google.protobuf.Any
    sa.Column("seed", sa.BigInteger, nullable=False),
    sa.Column("parent_id", sa.Text, index=True),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("step", sa.Text, nullable=False),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("worker_id", sa.Text),  # who claimed the latest attempt
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("kills", sa.Integer, nullable=False, server_default="0"),  # attempts whose process got SIGKILL
    sa.Column("losses", sa.Integer, nullable=False, server_default="0"),  # attempts whose worker was lost
    sa.Column("result", sa.LargeBinary),  # a google.protobuf.Any
    sa.Column("verdict", sa.JSON(none_as_null=True)),
    sa.Column("metrics", sa.JSON, nullable=False),
    sa.Column("versions", sa.JSON, nullable=False),
    sa.Column("artifacts", sa.JSON, nullable=False),
    sa.Column("error_status", sa.Text),
    sa.Column("error_message", sa.Text),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("started", sa.Double),
    sa.Column("finished", sa.Double),
)

# Tells what a deleted run left behind from the files of a run that this database has never known.
deleted_runs = sa.Table("deleted_runs", metadata, sa.Column("id", sa.Text, primary_key=True))

run_inputs = sa.Table(
    "run_inputs",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("field", sa.Text, primary_key=True),
    sa.Column("input_id", sa.Text, sa.ForeignKey("runs.id"), nullable=False, index=True),
)

names = sa.Table(
    "names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
)

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="SET NULL"), index=True),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("queues", sa.JSON, nullable=False),
    sa.Column("kinds", sa.JSON, nullable=False, server_default="[]"),  # of run, which a later release may add to
    sa.Column("expires", sa.Double, nullable=False),  # pushed back by each heartbeat
)

# The runs that recent requests cancelled or deleted, so that a repeated one acts on no others.
repeats = sa.Table(
    "repeats",
    metadata,
    sa.Column("request", sa.Text, primary_key=True),  # a digest
    sa.Column("run_ids", sa.JSON, nullable=False),
    sa.Column("created", sa.Double, nullable=False, index=True),
)
