"""Counts attachments by day, so that the column index can follow them too."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("DROP INDEX ix_attachments_target")
    op.execute("CREATE INDEX ix_attachments_time ON attachments (ts)")
    op.create_table(
        "attachment_days",
        *(
            sa.Column(name, sa.BigInteger, nullable=False, autoincrement=False)
            for name in ("day", "project_id", "n", "stamp", "written")
        ),
        sa.PrimaryKeyConstraint("day", "project_id", name="pk_attachment_days"),
        sqlite_with_rowid=False,
    )
    if is_sharded(op.get_bind()):
        beside = "colocate_with => 'conversions'"
        op.execute(f"SELECT create_distributed_table('attachment_days', 'project_id', {beside})")


def is_sharded(connection: sa.Connection) -> bool:
    if connection.dialect.name != "postgresql":
        return False
    if not connection.scalar(sa.text("SELECT to_regclass('pg_dist_partition')")):
        return False
    query = "SELECT partmethod FROM pg_dist_partition WHERE logicalrelid = 'conversions'::regclass"
    return bool(connection.scalar(sa.text(query)) == "h")
