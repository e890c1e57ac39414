"""The tables. They are prefixed because users share databases with other programs.

Everything below a campaign is numbered from 1 within it, under the campaign's lock.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    func,
)

VERSION = "0001"  # The newest migration, so that opening a current store need not import Alembic.
VERSION_TABLE = "eqloop_version"

metadata = MetaData()


def in_utc(time: datetime) -> datetime:
    """SQLite keeps times in UTC without saying so, and Postgres speaks in its session's zone."""
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _created() -> Column[Any]:
    return Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now())


def _numbered(name: str, *columns: Any) -> Table:
    return Table(
        f"eqloop_{name}",
        metadata,
        Column("campaign_id", Integer, ForeignKey("eqloop_campaigns.id"), primary_key=True),
        Column("id", Integer, primary_key=True, autoincrement=False),
        *columns,
    )


def _refers(column: str, table: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["campaign_id", column], [f"eqloop_{table}.campaign_id", f"eqloop_{table}.id"]
    )


campaigns = Table(
    "eqloop_campaigns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("uuid", Text),
    _required("spec_id", Integer),
    _required("revision", Integer),  # raised by ingesting, retracting and editing
    _required("request_revision", Integer),  # raised when a request is made or changes
    _required("n_measurements", Integer),  # not retracted; kept here so that status counts nothing
    _created(),
)

specs = _numbered("specs", _required("revision", Integer), _required("content", JSON), _created())

imports = _numbered(
    "imports",
    _required("revision", Integer),
    _required("source", Text),
    _required("variables", JSON),  # the names of its measurements' settings
    _required("extra_columns", JSON),  # the names of their extras
    _required("first_measurement", Integer),
    _required("n_measurements", Integer),
    _required("repeated", JSON),  # earlier measurements that the file held too, as [first, last] spans
    Column("replaces", Integer),
    _created(),
)

# No foreign key here: Postgres checks one row by row, which takes longer than the insert itself.
measurements = Table(
    "eqloop_measurements",
    metadata,
    Column("campaign_id", Integer, primary_key=True),
    Column("id", Integer, primary_key=True),
    _required("target_key", Integer),  # the target's leading bits, by which equal readings are looked up
    _required("import_id", Integer),
    _required("added_revision", Integer),
    _required("line", Integer),
    _required("settings", Text),  # a JSON array of numbers: the variables, then properties or null
    _required("target", Double),
    Column("sigma", Double),
    Column("group_label", Text),
    Column("system_label", Text),
    Column("id_label", Text),
    Column("run_label", Text),
    Column("extras", Text),  # a JSON array of text
    Column("request_id", Integer),
    Column("run_number", Integer),
    Column("retracted_revision", Integer),
    Column("retraction_reason", Text),
    # The migration limits it to rows with a request. Saying so here would import each database's dialect.
    Index("eqloop_measurements_by_request", "campaign_id", "request_id", "run_number"),
)

iterations = _numbered(
    "iterations",
    _required("uuid", Text),
    _required("revision", Integer),
    _required("spec_id", Integer),
    _required("seed", BigInteger),
    _required("version", Text),
    _required("n_measurements", Integer),
    _required("summary", JSON),
    _created(),
    _refers("spec_id", "specs"),
    Index("eqloop_iterations_by_revision", "campaign_id", "revision", "id"),
)

models = _numbered(
    "models",
    _required("iteration_id", Integer),
    _required("summary", JSON),  # what people read
    _required("content", JSON),  # what rebuilds the model
    _refers("iteration_id", "iterations"),
    Index("eqloop_models_by_iteration", "campaign_id", "iteration_id"),
)

assessments = _numbered(
    "assessments",
    Column("iteration_id", Integer),
    _required("revision", Integer),
    _required("request_revision", Integer),
    _required("state", Text),
    _required("explanation", JSON),
    Column("draft", JSON(none_as_null=True)),  # the request that is due, if any
    _required("from_pool", Boolean),
    _created(),
    _refers("iteration_id", "iterations"),
    Index("eqloop_assessments_by_iteration", "campaign_id", "iteration_id"),
)

requests = _numbered(
    "requests",
    Column("iteration_id", Integer),
    _required("revision", Integer),
    _required("status", Text),
    Column("status_reason", Text),
    _required("purpose", Text),
    _required("explanation", JSON),
    _required("variables", JSON),  # in the order that the frozen models expect
    Column("system_name", Text),  # the column that tells each run's system
    Column("new_system", Text),  # the label of a system to be made for it
    _required("region", JSON),
    Column("distance", Double),
    _required("n_runs", Integer),
    _required("n_matched", Integer),
    _created(),
    # The bulky cells come last, because SQLite walks through a row to reach a column.
    Column("verdict", JSON(none_as_null=True)),
    _required("predictions", JSON),
    _required("frozen_models", JSON),
    _refers("iteration_id", "iterations"),
    Index("eqloop_requests_by_status", "campaign_id", "status"),
    Index("eqloop_requests_by_iteration", "campaign_id", "iteration_id"),
)

runs = Table(
    "eqloop_runs",
    metadata,
    Column("campaign_id", Integer, primary_key=True),
    Column("request_id", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("settings", JSON),  # as planned, with the system's properties
    Column("system_label", Text),
    Column("pool_row", JSON(none_as_null=True)),  # the whole row, where it was picked from a pool
    _refers("request_id", "requests"),
)

# What the service answered to each idempotency key, written in the transaction that it reports.
replies = Table(
    "eqloop_replies",
    metadata,
    Column("campaign_id", Integer, ForeignKey("eqloop_campaigns.id"), primary_key=True),
    Column("key", Text, primary_key=True),
    _required("digest", Text),  # of the call, to tell a retry from another use of the key
    _required("content", JSON),
    _created(),
    Index("eqloop_replies_by_age", "campaign_id", "created_at"),
)
