"""The two rollups: counts of facts by a period of time and by some of their columns."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, literal_column

from convlog.store import bulk, tables
from convlog.store.prepare import Fact
from convlog.store.times import DAY


@dataclass(frozen=True)
class Rollup:
    table: Table
    width: int  # of a period; period 0 starts at the Unix epoch
    key: Callable[[Fact, int], bulk.Row]  # from a fact and its period, in the table's order

    def period(self, ts: ColumnElement[int]) -> ColumnElement[int]:
        # Not a parameter: PostgreSQL must see the same text in SELECT and in GROUP BY.
        return ts.op("/")(literal_column(str(self.width))).label("period")

    def from_facts(self, column: str) -> ColumnElement[Any]:
        """One of the key's columns, as SQL over `conversions`."""
        facts = tables.conversions.c
        if column == "period":
            return self.period(facts.ts)
        if column == "timed":
            return facts.duration.is_not(None).label(column)
        return facts[column]


# It keeps the model in its key, so that distinct models can be counted exactly. Wide periods keep
# it small; a query reads the ends of its window from the facts.
USAGE = Rollup(
    tables.usage,
    16 * DAY,
    lambda f, period: (
        *(f.project_id, f.model_id, f.mix_id, f.source_mix_id),
        *(f.converter_id, period, f.status),
    ),
)
OUTCOMES = Rollup(
    tables.outcomes,
    DAY,
    lambda f, period: (
        *(period, f.project_id, f.converter_id),
        *(f.failure_id, f.status, f.duration is not None),
    ),
)
ROLLUPS = (USAGE, OUTCOMES)


def count(connection: Connection, facts: Iterable[Fact], step: int = 1) -> None:
    """Count facts in, or with a step of -1 out, in the transaction that adds or deletes them."""
    facts = list(facts)
    for rollup in ROLLUPS:
        counts = Counter(rollup.key(fact, fact.ts // rollup.width) for fact in facts)
        bulk.add_counts(connection, rollup.table, {key: n * step for key, n in counts.items()})
