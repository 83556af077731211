"""A few models' lines on the default branch, read through the database's own index.

Questions take state from the column index (see history/state.py), which has only what is committed.
Events must see their own batch.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, func, select

from convlog.store.engine.sql import Condition, batched, join, lookup, same
from convlog.store.history.lines import newest
from convlog.store.history.numbering import UNKNOWN_VARIANT
from convlog.store.reading.projects import with_state
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import SUCCEEDED, Fact, ShortFact
from convlog.store.schema.tables import SHORT_COLUMNS, conversions, lines, variants


@dataclass(slots=True)
class Line:
    project_id: int
    ids: list[int] = field(default_factory=list)  # its rows of `lines`
    # Its newest successes, and all from its newest decisive record on.
    facts: list[ShortFact] = field(default_factory=list)
    last_success: int = 0  # for the unknown variant, that of any of the model's

    @property
    def outputs(self) -> list[ShortFact]:
        return newest(fact for fact in self.facts if fact.status == SUCCEEDED)

    @property
    def open_failures(self) -> list[ShortFact]:
        since = max([self.last_success, *(fact.ts for fact in self.facts if fact.decisive)])
        return [fact for fact in self.facts if fact.failure_id and fact.ts >= since]


class Lines:
    """Each model's are read once."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._by_model: dict[int, list[Line]] = {}

    def of(self, model_ids: Iterable[int]) -> list[Line]:
        wanted = set(model_ids)
        for some in batched(wanted - self._by_model.keys()):
            found = _read(self.selection.only(model_id=some))
            self._by_model |= {id_: [it for it in found[id_].values() if it.facts] for id_ in some}
        return [line for id_ in wanted for line in self._by_model[id_]]

    def by_id(self, facts: Iterable[Fact]) -> dict[int, Line]:
        """Those of the facts' models, by `line_id`."""
        return {id_: line for line in self.of(f.model_id for f in facts) for id_ in line.ids}


def _read(selection: Selection) -> dict[int, dict[str, Line]]:
    """By model and variant."""
    which = *selection.conditions(lines), with_state(selection, None)
    tails = _tails(selection, *which)
    query = select(*lines.c["line_id", "project_id", "model_id"], variants.c.name)
    query = query.select_from(lookup(lines, variants, "variant_id")).where(*which)
    found: dict[int, dict[str, Line]] = defaultdict(dict)
    for id_, project_id, model_id, variant in selection.rows(query):
        line = found[model_id].setdefault(variant, Line(project_id))
        line.ids.append(id_)
        line.facts += tails[id_]
        line.last_success = max((fact.ts for fact in line.outputs), default=0)
    for its in found.values():
        if unknown := its.get(UNKNOWN_VARIANT):
            unknown.last_success = max(line.last_success for line in its.values())
    return found


def _tails(selection: Selection, *which: Condition) -> dict[int, list[ShortFact]]:
    records, earlier = selection.without("project_id", "model_id"), conversions.alias()

    def last(condition: Condition) -> ColumnElement[int]:
        query = select(earlier.c.ts).where(same(earlier, lines, "line_id"), condition)
        query = query.where(*records.conditions(earlier)).order_by(earlier.c.ts.desc())
        return func.coalesce(query.limit(1).scalar_subquery(), 0)

    success, decided = last(earlier.c.status == SUCCEEDED), last(earlier.c.decisive)
    times = select(*lines.c["line_id", "project_id"], success.label("success"))
    # OFFSET keeps the look-ups from being folded into the join and run again there.
    ends = times.add_columns(decided.label("decided")).where(*which).offset(0).subquery()
    ts = conversions.c.ts
    wanted = (ts == ends.c.success) | (ts >= ends.c.decided)
    on = and_(same(ends, conversions, "line_id"), ts >= ends.c.success, wanted)
    query = select(*SHORT_COLUMNS.values()).select_from(join(ends, (conversions, on)))
    found = defaultdict(list)
    for row in selection.rows(query.where(*records.conditions())):
        found[row.line_id].append(ShortFact(*row))
    return found
