"""More rollups, one table of op counts in place of two, and two narrower indexes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

DAY = 86_400_000_000
USE = "project_id model_id mix_id source_mix_id"
TYPES = {
    "period": sa.Integer,
    "variant_id": sa.Integer,
    "status": sa.SmallInteger,
    "timed": sa.Boolean,
    **dict.fromkeys(("name", "value"), sa.Text),
    **dict.fromkeys(("graph_id", "source_graph_id"), sa.LargeBinary),
}
FACTS = "conversions c"
TAGGED = f"{FACTS} JOIN tags t ON t.project_id = c.project_id AND t.details_id = c.details_id"

# Each rollup's key, what it counts, and the width of its periods.
ROLLUPS = {
    "mix_totals": (f"{USE} status", FACTS, 0),
    "graph_totals": (f"{USE} graph_id source_graph_id variant_id status", FACTS, 0),
    "converter_totals": ("converter_id project_id model_id status timed", FACTS, 0),
    "tag_totals": (f"name value {USE} status", TAGGED, 0),
    "mix_periods": (f"period status {USE} converter_id", FACTS, 16 * DAY),
    "mix_days": ("period status project_id mix_id", FACTS, DAY),
}
INDEXES = {"time": "(ts, project_id)", "hash": "(substr(file_hash, 1, 2))"}


def upgrade() -> None:
    connection = op.get_bind()
    is_postgresql = connection.dialect.name == "postgresql"
    sharded = is_postgresql and is_sharded(connection)
    # A replica of the last release would leave the new rollups short. Without `usage` it can
    # neither store nor delete a record, and its clients keep theirs.
    op.drop_table("usage")
    op.drop_table("mix_ops")
    for name, definition in INDEXES.items():
        op.execute(f"DROP INDEX ix_conversions_{name}")
        op.execute(f"CREATE INDEX ix_conversions_{name} ON conversions {definition}")

    no_graph = "''" if is_postgresql else "x''"
    for table, (key, counted, width) in ROLLUPS.items():
        create(table, key.split(), sharded)
        derived = {
            "period": f"c.ts / {width}",
            "timed": "c.duration IS NOT NULL",
            "name": "t.name",
            "value": "t.value",
            "graph_id": f"coalesce(c.graph_id, {no_graph})",
            "source_graph_id": f"coalesce(c.source_graph_id, {no_graph})",
        }
        values = ", ".join(derived.get(column, f"c.{column}") for column in key.split())
        counts = f"SELECT {values}, count(*) FROM {counted} GROUP BY {values}"
        op.execute(f"INSERT INTO {table} {counts}")


def create(table: str, key: list[str], sharded: bool) -> None:
    op.create_table(
        table,
        *(
            sa.Column(name, TYPES.get(name, sa.BigInteger), nullable=False, autoincrement=False)
            for name in (*key, "n")
        ),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"),
        sqlite_with_rowid=False,
    )
    if sharded:
        beside = "colocate_with => 'conversions'"
        op.execute(f"SELECT create_distributed_table('{table}', 'project_id', {beside})")


def is_sharded(connection: sa.Connection) -> bool:
    if not connection.scalar(sa.text("SELECT to_regclass('pg_dist_partition')")):
        return False
    query = "SELECT partmethod FROM pg_dist_partition WHERE logicalrelid = 'conversions'::regclass"
    return bool(connection.scalar(sa.text(query)) == "h")
