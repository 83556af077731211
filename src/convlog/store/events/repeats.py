"""Tells, in one statement, which models a batch leaves as they were. Most batches leave all so.

It errs only towards "may have changed", and the lines' whole state then decides.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select

from convlog.store.engine.sql import batched, by_index, lookup, same, unindexed
from convlog.store.history.numbering import UNKNOWN_VARIANT
from convlog.store.reading.selection import Selection
from convlog.store.schema.tables import conversions, lines, variants
from convlog.store.writing.prepare import Prepared


def _last_records() -> Any:
    """For each row of `lines`, its last record from before the batch."""
    earlier, c, batch = (
        conversions.alias(),
        conversions.c,
        bindparam("batch", type_=lines.c.line_id.type),
    )
    last = select(earlier.c.ts).where(
        same(earlier, lines, "line_id"), unindexed(earlier.c.batch) != batch
    )
    rows = select(*lines.c["line_id", "project_id", "model_id"], variants.c.name)
    rows = rows.add_columns(
        last.order_by(earlier.c.ts.desc()).limit(1).scalar_subquery().label("ts")
    )
    rows = rows.select_from(lookup(lines, variants, "variant_id")).where(
        lines.c.model_id.in_(bindparam("models")), lines.c.branch.in_(bindparam("branches"))
    )
    ends = rows.offset(0).subquery()  # OFFSET, as in lines.py
    query = select(
        *ends.c["line_id", "model_id", "name", "ts"], *c["status", "failure_id", "mix_id"]
    )
    query = query.select_from(lookup(ends, conversions, "line_id", "ts"))
    return by_index(query.where(unindexed(c.batch) != batch))


_LAST_RECORDS = _last_records()  # Building it takes longer than running it.


def changing_models(
    selection: Selection, records: Sequence[Prepared], batch: int, defaults: set[str]
) -> set[int]:
    """Takes all of the batch's records on the default branch, of each model that is asked about."""
    given = {"batch": batch, "branches": [*defaults, ""]}
    last: dict[int, list[Any]] = defaultdict(list)
    for some in batched({each.fact.model_id for each in records}):
        for row in selection.rows(_LAST_RECORDS, given | {"models": some}):
            last[row.model_id].append(row)
    changing, known, unknown = set[int](), set[int](), set[int]()
    for each in records:
        model_id = each.fact.model_id
        (unknown if each.details.build.variant == UNKNOWN_VARIANT else known).add(model_id)
        if not _is_repeat(each, last[model_id]):
            changing.add(model_id)
    # A success of any variant may have fixed a failure of no known variant, within the batch.
    return changing | (known & unknown)


def _is_repeat(record: Prepared, last: list[Any]) -> bool:
    """Whether it ends as its row's last did, with none since that could share their state."""
    fact, variant = record.fact, record.details.build.variant
    outcome = fact.line_id, fact.status, fact.failure_id, fact.mix_id
    for own in last:
        if (own.line_id, own.status, own.failure_id, own.mix_id) == outcome:
            return not any(
                other.line_id != own.line_id
                and other.ts >= own.ts
                and variant in (other.name, UNKNOWN_VARIANT)
                for other in last
            )
    return False
