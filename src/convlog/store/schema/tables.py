"""The schema. docs/architecture.md gives the reasons for its shape.

Ids are digests of content (see identity.py), so a writer needs no sequence and no look-up; 0 or
NULL means none. `project_id` is in every key, which Citus needs to shard by project. There are no
foreign keys: a fact and what it points at are written in one transaction.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

from convlog.store.schema.facts import ShortFact

REVISION = "0007"  # the migration that makes these tables

metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s"})

_Type = type[TypeEngine[Any]]


def _table(
    table: str, key: dict[str, _Type], *, optional: tuple[str, ...] = (), **values: _Type
) -> Table:
    columns = [
        Column(name, kind, nullable=name in optional, autoincrement=False)
        for name, kind in (key | values).items()
    ]
    # SQLite is faster with narrow rows inside the key's own tree, and with wide ones outside it.
    narrow = LargeBinary not in values.values()
    return Table(
        table, metadata, *columns, PrimaryKeyConstraint(*key), sqlite_with_rowid=not narrow
    )


def _content(id_column: str, kind: _Type = BigInteger, **more: _Type) -> dict[str, _Type]:
    """The id leads, because a writer looks ids up across the projects of a batch."""
    return {id_column: kind, "project_id": BigInteger, **more}


projects = _table("projects", {"project_id": BigInteger}, name=Text)
models = _table("models", _content("model_id"), name=Text)
variants = _table("variants", _content("variant_id"), name=Text, model_format=Text)
# One model's variant on one branch: see history/lines.py. An empty branch is none.
_LINE: dict[str, _Type] = {
    "model_id": BigInteger,
    "variant_id": BigInteger,
    "branch": Text,
    "from_ci": Boolean,
}
lines = _table("lines", _content("line_id"), optional=(), **_LINE)
converters = _table("converters", _content("converter_id"), name=Text, version=Text)

# A log's ops and signatures, compressed.
graphs = _table("graphs", _content("graph_id", LargeBinary), body=LargeBinary)
# The parts of a record that many records share: options, tags, flags, findings. A failure is long,
# and comes with many different options, so it has a row to itself.
details = _table("details", _content("details_id", LargeBinary), body=LargeBinary)
# What lists and views show of the details. It has a body only if theirs is long.
summaries = _table(
    "summaries",
    _content("details_id", LargeBinary),
    quantization=Text,
    cause=Text,
    body=LargeBinary,
    optional=("body",),
)
blockers = _table("blockers", _content("details_id", LargeBinary, op=Text, data_type=Text))
tags = _table("tags", _content("details_id", LargeBinary, name=Text), value=Text)

# The ops of source graphs have no format.
ops = _table("ops", _content("op_id"), name=Text, kind=Text, model_format=Text)
mixes = _table(
    "mixes",
    _content("mix_id"),
    op_count=BigInteger,
    min_runtime=Text,
    needs_flex=Boolean,
    needs_custom=Boolean,
    model_format=Text,
    features=Text,  # a JSON list
    op_table=BigInteger,  # the one that min_runtime came from
)
# How often each op occurs, by version and data type. Version 0 and an empty type are unknown.
mix_ops = _table(
    "mix_ops",
    _content("mix_id", op_id=BigInteger, version=Integer, data_type=Text),
    n=BigInteger,
)

failures = _table("failures", _content("failure_id"), fingerprint=Text)

conversions = _table(
    "conversions",
    _content("id", LargeBinary),
    ts=BigInteger,  # the start, in Unix microseconds like every time here
    received=BigInteger,
    model_id=BigInteger,
    converter_id=BigInteger,
    mix_id=BigInteger,
    source_mix_id=BigInteger,
    failure_id=BigInteger,
    duration=BigInteger,
    size_bytes=BigInteger,
    variant_id=BigInteger,
    line_id=BigInteger,
    commit_id=Text,
    status=SmallInteger,
    decisive=Boolean,  # whether it succeeded or lists blockers, and so ends earlier failures
    leads_run=Boolean,  # whether its run id is its own id
    details_id=LargeBinary,
    failure_details_id=LargeBinary,
    graph_id=LargeBinary,
    source_graph_id=LargeBinary,
    file_hash=LargeBinary,
    content_hash=LargeBinary,
    rest=LargeBinary,  # the fields that are this record's alone and have no column
    batch=BigInteger,  # when it was written; a cursor pins this, so that pages agree
    optional=(
        "commit_id",
        "duration",
        "failure_details_id",
        "graph_id",
        "source_graph_id",
        "file_hash",
        "content_hash",
    ),
)

_c = conversions.c
SHORT_COLUMNS: dict[str, ColumnElement[Any]] = {
    name: _c[name] if name in _c else _c.content_hash.is_not(None) for name in ShortFact._fields
}
# Queries spell these exactly so, or neither database would match them to their index.
FAILED = "failure_id <> 0"
HASH_PREFIX_BYTES = 2  # so few that PostgreSQL stores each once, with a list of its rows
COMMIT_PREFIX_CHARS = 4
COMMIT_PREFIX = f"substr(commit_id, 1, {COMMIT_PREFIX_CHARS})"
HASH_PREFIXES = {
    column: f"substr({column}, 1, {HASH_PREFIX_BYTES})" for column in ("file_hash", "content_hash")
}

Index("ix_conversions_time", _c.ts)
Index("ix_conversions_batch", _c.batch)
Index("ix_conversions_line", _c.line_id, _c.ts)
Index("ix_conversions_commit", text(COMMIT_PREFIX), _table=conversions)
Index("ix_conversions_hash", text(HASH_PREFIXES["file_hash"]), _table=conversions)
Index("ix_conversions_content", text(HASH_PREFIXES["content_hash"]), _table=conversions)
Index(
    "ix_conversions_failure",
    *(_c.failure_id, _c.line_id, _c.ts, _c.project_id),
    sqlite_where=text(FAILED),
    postgresql_where=text(FAILED),
)

Index("ix_lines_branch", lines.c.branch)
Index("ix_lines_model", lines.c.model_id, lines.c.branch)
# On PostgreSQL it is in the order of the names' bytes, as it is on SQLite.
Index("ix_models_name", models.c.project_id, models.c.name)

# A trial, a comparison or measurements. reading/attachments.py finds its conversions, which may
# come later. One that names a conversion's id has no hashes here.
attachments = _table(
    "attachments",
    _content("id", LargeBinary),
    ts=BigInteger,
    received=BigInteger,
    conversion_id=LargeBinary,
    file_hash=LargeBinary,
    content_hash=LargeBinary,
    kind=Text,
    target=Text,
    body=LargeBinary,  # the Attachment, which may lack the id and hashes that these columns give
    optional=("conversion_id", "file_hash", "content_hash"),
)
Index("ix_attachments_time", attachments.c.ts)
Index("ix_attachments_conversion", attachments.c.conversion_id)
Index("ix_attachments_file", attachments.c.file_hash)
Index("ix_attachments_content", attachments.c.content_hash)

# These two repeat parts of an attachment's body, for the SQL views.
TRIAL_FIGURES: dict[str, _Type] = {
    "loads": Boolean,
    **dict.fromkeys(("ops", "accelerated_ops", "partitions", "arena_bytes"), BigInteger),
    "host_latency_ms": Double,
    "host_peak_memory_bytes": BigInteger,
    "estimated_latency_ms": Double,
    **dict.fromkeys(("estimated_sram_bytes", "estimated_flash_bytes"), BigInteger),
}
trials = _table(
    "trials",
    _content("id", LargeBinary),
    runtime=Text,
    runtime_version=Text,
    cause=Text,
    optional=tuple(TRIAL_FIGURES),
    **TRIAL_FIGURES,
)
measurements = _table("measurements", _content("id", LargeBinary, name=Text), value=Double)

# These two outlive pruning. In each, the row with the earliest `first` stands.
first_failures = _table(
    "first_failures",
    _content("failure_id", line_id=BigInteger),
    optional=(),
    first=BigInteger,
    **_LINE,
)
Index("ix_first_failures_line", first_failures.c.line_id)
# The candidates for a project's default branch, of which the lowest rank wins.
default_branches = _table(
    "default_branches",
    {"project_id": BigInteger, "rank": SmallInteger},
    first=BigInteger,
    branch=Text,
)
project_settings = _table(
    "project_settings",
    {"project_id": BigInteger},
    name=Text,
    default_branch=Text,
    inactive_days=Integer,
    ci_only=Boolean,
    optional=("default_branch", "inactive_days"),
)

# The only rollups: see writing/days.py.
days, attachment_days = (
    _table(name, _content("day"), n=BigInteger, stamp=BigInteger, written=BigInteger)
    for name in ("days", "attachment_days")
)
DAY_COUNTS = {conversions: days, attachments: attachment_days}

# In these two, a project_id of 0 means every project.
runtimes = _table("runtimes", {"project_id": BigInteger, "name": Text}, profile=Text)
tokens = _table(
    "tokens",
    {"token_id": Text, "project_id": BigInteger},
    project=Text,
    scope=Text,
    digest=LargeBinary,
    label=Text,
    created=BigInteger,
    revoked=BigInteger,
    optional=("project", "revoked"),
)

# A browser that has signed in with a token. Like tokens, it is not sharded. It is never exported.
sessions = _table("sessions", _content("digest", LargeBinary), token_id=Text, expires=BigInteger)

# Each change that someone has made to a failure group. The last one stands.
triage = _table(
    "triage", _content("failure_id", ts=BigInteger), status=Text, note=Text, author=Text
)

# In these two, the body is an Event as JSON, and the other columns are to find it by.
events = _table(
    "events",
    _content("event_id"),
    ts=BigInteger,
    model_id=BigInteger,
    variant_id=BigInteger,
    commit_id=Text,
    type=Text,
    body=LargeBinary,
    optional=("commit_id",),
)
Index("ix_events_time", events.c.ts, events.c.event_id)
# The events that an alert has yet to put in a message.
outbox = _table(
    "outbox",
    _content("alert_id", Text, event_id=BigInteger),
    created=BigInteger,
    model_id=BigInteger,
    commit_id=Text,
    body=LargeBinary,
    optional=("commit_id",),
)
# As with tokens, a project_id of 0 means every project, and it is not sharded.
alerts = _table(
    "alerts",
    _content("alert_id", Text),
    project=Text,
    url=Text,
    secret=Text,
    service_url=Text,
    events=Text,  # the types, with spaces between; empty for all
    label=Text,
    created=BigInteger,
    message=Text,  # composed, and not yet delivered
    due=BigInteger,  # no sender may take it before then
    failures=Integer,
    last_commit=Text,  # what the last message was about
    repeats=Integer,  # how many in a row were about that commit
    delivered=BigInteger,
    failed=BigInteger,
    error=Text,
    optional=("project", "secret", "message", "last_commit", "delivered", "failed", "error"),
)
