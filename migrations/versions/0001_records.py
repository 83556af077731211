"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TYPES = {
    "int2": sa.SmallInteger,
    "int4": sa.Integer,
    "int8": sa.BigInteger,
    "bool": sa.Boolean,
    "text": sa.Text,
    "blob": sa.LargeBinary,
}

# Each table's key, then its other columns. A column is "name:type", with "?" if it may be NULL.
TABLES = {
    "projects": ("project_id:int8", "name:text"),
    "models": ("model_id:int8 project_id:int8", "name:text"),
    "variants": ("model_id:int8 project_id:int8 variant_id:int4", ""),
    "converters": ("converter_id:int8 project_id:int8", "name:text version:text"),
    "tags": ("details_id:blob project_id:int8 name:text", "value:text"),
    "graphs": ("graph_id:blob project_id:int8", "body:blob"),
    "details": ("details_id:blob project_id:int8", "body:blob"),
    "ops": ("op_id:int8 project_id:int8", "name:text kind:text"),
    "mixes": (
        "mix_id:int8 project_id:int8",
        "op_count:int8 min_runtime:text needs_flex:bool needs_custom:bool",
    ),
    "mix_ops": ("mix_id:int8 project_id:int8 op_id:int8", "n:int8"),
    "mix_variants": (
        "mix_id:int8 project_id:int8 op_id:int8 version:int4 data_type:text",
        "n:int8",
    ),
    "failures": ("failure_id:int8 project_id:int8", "fingerprint:text cause:text"),
    "blockers": ("failure_id:int8 project_id:int8 op:text data_type:text", ""),
    "conversions": (
        "id:blob project_id:int8",
        "ts:int8 received:int8 model_id:int8 converter_id:int8 mix_id:int8"
        " source_mix_id:int8 failure_id:int8 duration:int8? size_bytes:int8"
        " variant_id:int4 status:int2 leads_run:bool details_id:blob failure_details_id:blob?"
        " graph_id:blob? source_graph_id:blob? file_hash:blob? rest:blob batch:int8",
    ),
    "usage": (
        "project_id:int8 model_id:int8 mix_id:int8 source_mix_id:int8 converter_id:int8"
        " period:int4 status:int2",
        "n:int8",
    ),
    "outcomes": (
        "period:int4 project_id:int8 converter_id:int8 failure_id:int8 status:int2 timed:bool",
        "n:int8",
    ),
    "runtimes": ("project_id:int8 name:text", "profile:text"),
    "tokens": (
        "token_id:text project_id:int8",
        "project:text? scope:text digest:blob label:text created:int8 revoked:int8?",
    ),
}

INDEXES = {
    "time": "(ts, project_id, mix_id)",
    "batch": "(batch)",
    "model": "(model_id, ts, converter_id, variant_id, status)",
    "duration": "(converter_id, duration, ts, project_id)",
    "hash": "(substr(file_hash, 1, 4))",
    "failure": "(failure_id, model_id, ts, project_id) WHERE failure_id <> 0",
}

# What the views need that the two databases spell differently.
SPELLINGS = {
    "sqlite": {
        "id": "lower(hex(substr(c.id, 1, 4)) || '-' || hex(substr(c.id, 5, 2)) || '-'"
        " || hex(substr(c.id, 7, 2)) || '-' || hex(substr(c.id, 9, 2)) || '-'"
        " || hex(substr(c.id, 11)))",
        "time": "strftime('%Y-%m-%dT%H:%M:%fZ', c.ts / 1e6, 'unixepoch')",
        "hash": "nullif(lower(hex(c.file_hash)), '')",
    },
    "postgresql": {
        "id": "CAST(encode(c.id, 'hex') AS uuid)",
        "time": "to_timestamp(c.ts / 1e6)",
        "hash": "encode(c.file_hash, 'hex')",
    },
}
WHO = "{id} AS id, p.name AS project, m.name AS model, {time} AS start_time"
FACTS = """conversions c
    JOIN projects p ON p.project_id = c.project_id
    JOIN models m ON m.project_id = c.project_id AND m.model_id = c.model_id"""
VIEWS = {
    "report_conversions": f"""
        SELECT {WHO},
            CASE c.status WHEN 1 THEN 'succeeded' WHEN 2 THEN 'failed' WHEN 3 THEN 'crashed'
                ELSE 'interrupted' END AS status,
            v.name AS converter, v.version AS converter_version,
            c.duration / 1e6 AS duration_seconds, nullif(c.size_bytes, 0) AS size_bytes,
            x.op_count, nullif(x.min_runtime, '') AS min_runtime, {{hash}} AS hash,
            f.cause, f.fingerprint
        FROM {FACTS}
        JOIN converters v ON v.project_id = c.project_id AND v.converter_id = c.converter_id
        LEFT JOIN mixes x ON x.project_id = c.project_id AND x.mix_id = c.mix_id
        LEFT JOIN failures f ON f.project_id = c.project_id AND f.failure_id = c.failure_id""",
    "report_ops": f"""
        SELECT {WHO}, o.name AS op, o.kind, nullif(x.version, 0) AS version,
            nullif(x.data_type, '') AS data_type, x.n AS occurrences
        FROM {FACTS}
        JOIN mix_variants x ON x.project_id = c.project_id AND x.mix_id = c.mix_id
        JOIN ops o ON o.project_id = x.project_id AND o.op_id = x.op_id""",
    "report_blockers": f"""
        SELECT {WHO}, b.op, nullif(b.data_type, '') AS data_type
        FROM {FACTS}
        JOIN blockers b ON b.project_id = c.project_id AND b.failure_id = c.failure_id""",
}


def column(spec: str) -> sa.Column:
    name, kind = spec.rstrip("?").split(":")
    return sa.Column(name, TYPES[kind], nullable=spec.endswith("?"), autoincrement=False)


def upgrade() -> None:
    for table, (key, values) in TABLES.items():
        keys = [column(spec) for spec in key.split()]
        op.create_table(
            table,
            *keys,
            *map(column, values.split()),
            sa.PrimaryKeyConstraint(*(part.name for part in keys), name=f"pk_{table}"),
            sqlite_with_rowid=":blob" in values,
        )
    for name, definition in INDEXES.items():
        op.execute(f"CREATE INDEX ix_conversions_{name} ON conversions {definition}")
    spellings = SPELLINGS[op.get_bind().dialect.name]
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query.format(**spellings)}")
