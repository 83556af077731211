"""Where each model stands now."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from convlog.checks.findings import CODES
from convlog.store.engine.sql import in_byte_order
from convlog.store.history.lines import History, Inactive
from convlog.store.questions.declare import Paging, question
from convlog.store.questions.standings import ORDER, Model, Standings
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import tables

MAX_MODELS_PER_STATEMENT = 1_000

if TYPE_CHECKING:
    FindingCode = str
else:
    FindingCode = Annotated[Literal[CODES], AnyCase]
Finding = Annotated[FindingCode | None, Field(description="Only the models with this finding.")]
BlockedBy = Annotated[str, Field(description="Only those that this blocks, as in `Erf (int8)`.")]


@question(
    "/models",
    "models",
    "models",
    columns="project model start_time status converter_version size_bytes op_count min_runtime"
    " quantization findings branch variants",
    key=lambda row: (row.project, row.model, row.branch),
    search="model",
    order=" ".join(ORDER),
)
def list_models(
    selection: Selection,
    finding: Finding = None,
    history: History = "matching",
    blocker: BlockedBy = "",
    inactive: Inactive = False,
    paging: Paging = Paging(),
    *,
    q: str = "",
    order: str = "",
) -> Iterator[Model]:
    """Where each model stands. `finding=needs_flex` gives those that keep Flex in a binary."""

    def listed(some: Selection) -> Iterator[Model]:
        standings = Standings(some, history)
        mask = standings.chosen(finding, blocker, inactive) & standings.named(q)
        return standings.models(standings.places(mask, order, after))

    after = paging.key(str, str, str) or ()
    if order:
        yield from listed(selection)
        return
    for ids in _model_ids(selection, after, paging.size):
        yield from listed(selection.forgetful().only(model_id=ids))


def _model_ids(selection: Selection, start: tuple[str, ...], size: int) -> Iterator[list[int]]:
    """In the order of their names, in groups that grow while the caller asks for more."""
    models = tables.models
    name = in_byte_order(selection.connection, models.c.name)
    query = select(models.c.model_id, models.c.name).where(*selection.conditions(models))
    ids: list[int] = []
    for project_id, project in sorted(selection.project_names.items(), key=lambda item: item[1]):
        if start and project < start[0]:
            continue
        onward = [name >= start[1]] if start and project == start[0] else []
        while True:
            page = query.where(models.c.project_id == project_id, *onward).order_by(name)
            rows = selection.rows(page.limit(size - len(ids)))
            ids += (row.model_id for row in rows)
            if len(ids) < size:
                break
            yield ids
            ids, size = [], min(2 * size, MAX_MODELS_PER_STATEMENT)
            onward = [name > rows[-1].name]
    if ids:
        yield ids
