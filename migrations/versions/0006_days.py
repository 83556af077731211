"""One count a day, in place of the rollups, and without the indexes that only questions needed."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ROLLUPS = (
    "mix_totals",
    "tag_totals",
    "graph_totals",
    "converter_totals",
    "mix_periods",
    "mix_days",
    "outcomes",
)
# PostgreSQL gathers no statistics on a table of under 50 rows, and then plans the views badly.
SMALL = ("projects", "models", "variants", "lines", "converters", "mixes", "failures", "ops")
NARROWED = {"time": "ts", "line": "line_id, ts"}


def upgrade() -> None:
    connection = op.get_bind()
    for table in ROLLUPS:
        op.drop_table(table)
    for name in ("duration", "model", *NARROWED):
        op.execute(f"DROP INDEX ix_conversions_{name}")
    for name, columns in NARROWED.items():
        op.execute(f"CREATE INDEX ix_conversions_{name} ON conversions ({columns})")
    op.execute("DROP INDEX ix_lines_model")
    op.execute("CREATE INDEX ix_lines_model ON lines (model_id, branch)")
    op.execute("CREATE INDEX ix_first_failures_line ON first_failures (line_id)")
    op.create_table(
        "days",
        *(
            sa.Column(name, sa.BigInteger, nullable=False, autoincrement=False)
            for name in ("day", "project_id", "n", "stamp", "written")
        ),
        sa.PrimaryKeyConstraint("day", "project_id", name="pk_days"),
        sqlite_with_rowid=False,
    )
    if connection.dialect.name != "postgresql":
        return
    for table in SMALL:
        op.execute(f"ALTER TABLE {table} SET (autovacuum_analyze_threshold = 0)")
    # It was defined before `failures` lost a column, and Citus cannot run it until it is again.
    query = connection.scalar(sa.text("SELECT pg_get_viewdef('report_conversions')"))
    connection.exec_driver_sql(f"CREATE OR REPLACE VIEW report_conversions AS {query}")
    if is_sharded(connection):
        beside = "colocate_with => 'conversions'"
        op.execute(f"SELECT create_distributed_table('days', 'project_id', {beside})")


def is_sharded(connection: sa.Connection) -> bool:
    if not connection.scalar(sa.text("SELECT to_regclass('pg_dist_partition')")):
        return False
    query = "SELECT partmethod FROM pg_dist_partition WHERE logicalrelid = 'conversions'::regclass"
    return bool(connection.scalar(sa.text(query)) == "h")
