"""The models that one failure has stopped."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from sqlalchemy import select

from convlog.store.engine.sql import lookup, one_of
from convlog.store.history.lines import History
from convlog.store.history.occurrences import failed, read_occurrences, whole_lines
from convlog.store.questions.declare import question
from convlog.store.questions.failures import one_failure, where_it_stands
from convlog.store.reading.projects import read_projects, with_state
from convlog.store.reading.selection import Selection
from convlog.store.schema import times
from convlog.store.schema.tables import lines, variants


@dataclass(frozen=True)
class FailedModel:
    project: str
    model: str
    conversions: int
    first_seen: datetime
    last_seen: datetime
    still_failing: bool
    variants: list[str]
    branches: list[str]
    failing_variants: list[str]
    """As in "int8 on main"."""
    inactive: bool
    only_on_other_branches: bool
    """If so, `still_failing` says nothing of those branches."""


@dataclass(slots=True)
class _InModel:
    conversions: int = 0
    times: list[int] = field(default_factory=list)
    variants: set[str] = field(default_factory=set)
    branches: set[str] = field(default_factory=set)
    is_on_branch: bool = False  # one of those that the state is of
    # By variant and branch, whether it is inactive.
    open_lines: dict[tuple[str, str], bool] = field(default_factory=dict)

    def add(self, variant: str, branch: str, has_state: bool) -> None:
        self.variants.add(variant)
        self.branches.add(branch)
        self.is_on_branch |= has_state


@question("/failures/{fingerprint}/models", "failures", "failure_models")
def failure_models(
    selection: Selection, fingerprint: str, history: History = "matching"
) -> list[FailedModel]:
    """The models that one failure has stopped."""
    selection = where_it_stands(one_failure(selection, fingerprint))
    if not (found := read_occurrences(selection, history)):
        return []
    [occurrences], models = found.values(), _counted(selection)
    numbers = [each.line for each in occurrences.uncounted + occurrences.open]
    about = whole_lines(selection).numbering.describe(np.array(numbers, int))
    builds = {number: names[2:] for number, names in zip(numbers, about, strict=True)}
    for each in occurrences.uncounted:
        models[each.model_id].add(*builds[each.line], True)
        models[each.model_id].times.append(each.ts)
    for each in occurrences.open:
        models[each.model_id].open_lines[builds[each.line]] = each.is_inactive
    names = selection.model_names(models)
    rows = (_row(*names[id_], model) for id_, model in models.items())
    return sorted(rows, key=lambda m: (not m.still_failing, -m.conversions, m.project, m.model))


def _counted(selection: Selection) -> dict[int, _InModel]:
    records, projects = failed(selection), read_projects(selection)
    models: dict[int, _InModel] = defaultdict(_InModel)
    for model_id, moments in records.split("ts", by="model_id"):
        models[model_id] = _InModel(len(moments), [int(moments[0]), int(moments[-1])])
    has_state = with_state(selection, selection.filters.get("branch"))
    query = select(*lines.c["project_id", "model_id", "branch"], variants.c.name, has_state)
    query = query.select_from(lookup(lines, variants, "variant_id"))
    rows = selection.rows(query.where(one_of(lines.c.line_id, records.distinct("line_id"))))
    for project_id, model_id, branch, variant, counts in rows:
        models[model_id].add(variant, branch or projects[project_id].default_branch, counts)
    return models


def _row(project: str, name: str, model: _InModel) -> FailedModel:
    failing = [
        " on ".join(filter(None, (variant or "unknown variant", branch)))
        for (variant, branch), is_inactive in model.open_lines.items()
        if not is_inactive
    ]
    return FailedModel(
        project,
        name,
        model.conversions,
        times.to_datetime(min(model.times)),
        times.to_datetime(max(model.times)),
        still_failing=bool(failing),
        variants=sorted(model.variants - {""}),
        branches=sorted(model.branches - {""}),
        failing_variants=sorted(failing),
        inactive=bool(model.open_lines and not failing),
        only_on_other_branches=not model.is_on_branch,
    )
