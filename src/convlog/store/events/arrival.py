"""A batch inside its own transaction, and the lines of history as they were and as they now are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection, FromClause

from convlog.store.engine.database import prepare_for_queries
from convlog.store.engine.sql import Condition, unindexed
from convlog.store.events.lines import Lines
from convlog.store.events.repeats import changing_models
from convlog.store.reading.projects import Project, read_projects
from convlog.store.reading.selection import Selection
from convlog.store.schema import times
from convlog.store.schema.facts import Fact
from convlog.store.schema.tables import conversions
from convlog.store.writing.prepare import Prepared

# What is older when it arrives is history, such as an archive that someone uploads.
RECENT_FOR = times.DAY


@dataclass(frozen=True)
class _WithoutBatch(Selection):
    """Not `as_of`, which would also hide a later batch that another replica has committed."""

    batch: int = 0

    def conditions(self, table: FromClause = conversions) -> list[Condition]:
        own = [unindexed(table.c.batch) != self.batch] if "batch" in table.c else []
        return super().conditions(table) + own


class Arrival:
    def __init__(
        self,
        connection: Connection,
        projects: Iterable[str],
        records: Sequence[Prepared] = (),
        batch: int = 0,
    ) -> None:
        prepare_for_queries(connection)
        self.records, self.batch = records, batch
        self.selection = now = Selection(connection, {"project": sorted(set(projects))})
        self.after = Lines(now)
        self.before = Lines(_WithoutBatch(**vars(now), batch=batch))

    @cached_property
    def projects(self) -> dict[int, Project]:
        return read_projects(self.selection)

    def changing(self, model_ids: set[int]) -> set[int]:
        """Those of the models whose records are not all plain repeats of their last ones."""
        asked = (each for each in self.records if each.fact.model_id in model_ids)
        records = list(filter(self.has_state, asked))
        defaults = {self.projects[each.fact.project_id].default_branch for each in records}
        return changing_models(self.selection, records, self.batch, defaults)

    def is_recent(self, ts: int) -> bool:
        return ts > self.selection.now - RECENT_FOR

    def has_state(self, record: Prepared) -> bool:
        """Whether it counts towards the state of its project's default branch."""
        project, origin = self.projects[record.fact.project_id], record.origin
        is_counted = origin.from_ci or not project.ci_only
        return is_counted and origin.branch in ("", project.default_branch)

    def on_default_branch(self, records: Iterable[Prepared]) -> list[Fact]:
        return [each.fact for each in records if self.has_state(each)]
