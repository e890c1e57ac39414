"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "eqloop_campaigns",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("spec_id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("request_revision", sa.Integer(), nullable=False),
        sa.Column("n_measurements", sa.Integer(), nullable=False),
        _created(),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "eqloop_measurements",
        sa.Column("campaign_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("target_key", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("added_revision", sa.Integer(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("target", sa.Double(), nullable=False),
        sa.Column("sigma", sa.Double(), nullable=True),
        sa.Column("group_label", sa.Text(), nullable=True),
        sa.Column("system_label", sa.Text(), nullable=True),
        sa.Column("id_label", sa.Text(), nullable=True),
        sa.Column("run_label", sa.Text(), nullable=True),
        sa.Column("extras", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Integer(), nullable=True),
        sa.Column("run_number", sa.Integer(), nullable=True),
        sa.Column("retracted_revision", sa.Integer(), nullable=True),
        sa.Column("retraction_reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("campaign_id", "id"),
    )
    op.create_index(
        "eqloop_measurements_by_request",
        "eqloop_measurements",
        ["campaign_id", "request_id", "run_number"],
        sqlite_where=sa.text("request_id IS NOT NULL"),
        postgresql_where=sa.text("request_id IS NOT NULL"),
    )
    _create_numbered(
        "eqloop_imports",
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.Column("extra_columns", sa.JSON(), nullable=False),
        sa.Column("first_measurement", sa.Integer(), nullable=False),
        sa.Column("n_measurements", sa.Integer(), nullable=False),
        sa.Column("repeated", sa.JSON(), nullable=False),
        sa.Column("replaces", sa.Integer(), nullable=True),
        _created(),
    )
    _create_numbered(
        "eqloop_specs",
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        _created(),
    )
    _create_numbered(
        "eqloop_iterations",
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("spec_id", sa.Integer(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("n_measurements", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        _created(),
        _refers("spec_id", "eqloop_specs"),
    )
    op.create_index("eqloop_iterations_by_revision", "eqloop_iterations", ["campaign_id", "revision", "id"])
    _create_numbered(
        "eqloop_assessments",
        sa.Column("iteration_id", sa.Integer(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("request_revision", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("explanation", sa.JSON(), nullable=False),
        sa.Column("draft", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("from_pool", sa.Boolean(), nullable=False),
        _created(),
        _refers("iteration_id", "eqloop_iterations"),
    )
    op.create_index("eqloop_assessments_by_iteration", "eqloop_assessments", ["campaign_id", "iteration_id"])
    _create_numbered(
        "eqloop_models",
        sa.Column("iteration_id", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        _refers("iteration_id", "eqloop_iterations"),
    )
    op.create_index("eqloop_models_by_iteration", "eqloop_models", ["campaign_id", "iteration_id"])
    _create_numbered(
        "eqloop_requests",
        sa.Column("iteration_id", sa.Integer(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("status_reason", sa.Text(), nullable=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("explanation", sa.JSON(), nullable=False),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.Column("system_name", sa.Text(), nullable=True),
        sa.Column("new_system", sa.Text(), nullable=True),
        sa.Column("region", sa.JSON(), nullable=False),
        sa.Column("distance", sa.Double(), nullable=True),
        sa.Column("n_runs", sa.Integer(), nullable=False),
        sa.Column("n_matched", sa.Integer(), nullable=False),
        _created(),
        sa.Column("verdict", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("predictions", sa.JSON(), nullable=False),
        sa.Column("frozen_models", sa.JSON(), nullable=False),
        _refers("iteration_id", "eqloop_iterations"),
    )
    op.create_index("eqloop_requests_by_iteration", "eqloop_requests", ["campaign_id", "iteration_id"])
    op.create_index("eqloop_requests_by_status", "eqloop_requests", ["campaign_id", "status"])
    op.create_table(
        "eqloop_runs",
        sa.Column("campaign_id", sa.Integer(), nullable=False),
        sa.Column("request_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("system_label", sa.Text(), nullable=True),
        sa.Column("pool_row", sa.JSON(none_as_null=True), nullable=True),
        _refers("request_id", "eqloop_requests"),
        sa.PrimaryKeyConstraint("campaign_id", "request_id", "number"),
    )
    op.create_table(
        "eqloop_replies",
        sa.Column("campaign_id", sa.Integer(), sa.ForeignKey("eqloop_campaigns.id"), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        _created(),
    )
    op.create_index("eqloop_replies_by_age", "eqloop_replies", ["campaign_id", "created_at"])


def _create_numbered(name: str, *columns: sa.schema.SchemaItem) -> None:
    owner = sa.Column("campaign_id", sa.Integer(), sa.ForeignKey("eqloop_campaigns.id"), primary_key=True)
    op.create_table(
        name, owner, sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False), *columns
    )


def _created() -> sa.schema.SchemaItem:
    return sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False)


def _refers(column: str, table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["campaign_id", column], [f"{table}.campaign_id", f"{table}.id"])
