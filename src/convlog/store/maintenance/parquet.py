"""The records as one Parquet table, for notebooks and warehouses."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from convlog.store.engine.database import Database
from convlog.store.engine.sql import batched
from convlog.store.questions.records import describe
from convlog.store.reading.assemble import Incomplete
from convlog.store.reading.contents import Contents
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.reading.walk import walk
from convlog.store.schema.facts import Fact

RECORDS_PER_ROW_GROUP = 5_000
RECORDS_PER_BATCH = 500  # Python objects take far more memory than Arrow's columns.

_TEXT, _TIME = pa.string(), pa.timestamp("us", tz="UTC")
_OPS = pa.list_(
    pa.struct(
        {
            "op": _TEXT,
            "kind": _TEXT,
            "version": pa.int32(),
            "data_type": _TEXT,
            "occurrences": pa.int64(),
        }
    )
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "project", "model", "status"), _TEXT),
        "start_time": _TIME,
        "received_time": _TIME,
        "duration_seconds": pa.float64(),
        **dict.fromkeys(("converter", "converter_version", "run_id", "variant", "format"), _TEXT),
        "size_bytes": pa.int64(),
        "op_count": pa.int64(),
        **dict.fromkeys(("quantization", "min_runtime", "hash"), _TEXT),
        "findings": pa.list_(_TEXT),
        **dict.fromkeys(("cause", "fingerprint", "message"), _TEXT),
        "blockers": pa.list_(pa.struct({"op": _TEXT, "data_type": _TEXT})),
        **dict.fromkeys(("commit", "branch", "job_url"), _TEXT),
        **dict.fromkeys(("tags", "options"), pa.map_(_TEXT, _TEXT)),
        "ops": _OPS,
        "source_ops": _OPS,
        **dict.fromkeys(("model_format", "base_branch"), _TEXT),
        "from_ci": pa.bool_(),
        **dict.fromkeys(("content_hash", "source_hash"), _TEXT),
    }
)


def export_parquet(db: Database, file: IO[bytes]) -> int:
    """Returns the number of rows."""
    count = 0
    with db.read(limited=False) as connection:
        writer = pq.ParquetWriter(file, SCHEMA, compression="zstd")
        for facts in walk(connection, RECORDS_PER_ROW_GROUP):
            selection = Selection(connection)
            batches = (
                pa.RecordBatch.from_pylist(_rows(selection, some), SCHEMA)
                for some in batched(facts, RECORDS_PER_BATCH)
            )
            writer.write_table(pa.Table.from_batches(batches, SCHEMA))
            count += len(facts)
        writer.close()
    return count


def _rows(selection: Selection, facts: list[Fact]) -> list[dict[str, Any]]:
    contents = Contents(selection, facts)
    mixes = read_mixes(selection, (id_ for f in facts for id_ in (f.mix_id, f.source_mix_id)))
    ops = {
        mix_id: sorted(
            (*selection.op_names[count.op_id][:2], *form)
            for count in mix.counts
            for form in count.forms
        )
        for mix_id, mix in mixes.items()
    }
    listed = {
        mix_id: [
            (op, kind, version or None, type_ or None, n) for op, kind, version, type_, n in uses
        ]
        for mix_id, uses in ops.items()
    }
    try:
        return [
            vars(record)
            | {
                "message": contents.failure(fact).message,
                "blockers": [vars(blocker) for blocker in record.blockers],
                "options": dict(sorted(contents.settings(fact).options.items())),
                "ops": listed.get(fact.mix_id, []),
                "source_ops": listed.get(fact.source_mix_id, []),
            }
            for fact, record in zip(facts, describe(selection, facts, contents), strict=True)
        ]
    except KeyError:
        raise Incomplete from None
