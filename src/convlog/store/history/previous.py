"""The record that each record follows on its line."""

from collections.abc import Sequence

import numpy as np

from convlog.store.history.lines import leading, newest
from convlog.store.history.numbering import UNKNOWN_VARIANT, numbering
from convlog.store.reading.matching import whole
from convlog.store.reading.projects import read_projects
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import FINISHED, Fact, ShortFact


def previous_facts(selection: Selection, facts: Sequence[Fact]) -> dict[bytes, Fact]:
    """By id, whatever the filters. A branch's first record follows the default branch's.

    A record of no known variant follows any of its model's. If it failed, any follows it.
    """
    models = selection.keeping("project").only(model_id=list({fact.model_id for fact in facts}))
    defaults = {id_: each.default_branch for id_, each in read_projects(models).items()}
    branches = models.find(tables.lines, (fact.line_id for fact in facts), "branch")
    variants = models.find(tables.variants, (fact.variant_id for fact in facts), "name")
    names = {*(branch for (branch,) in branches.values()), *defaults.values()}
    lines = numbering(models.where(branch=sorted(names)))
    builds = lines.builds(np.arange(len(lines)))
    timelines = lines.timelines(models.where(status=FINISHED))

    def before(fact: Fact, branch: str) -> list[ShortFact]:
        [variant], its = variants[fact.variant_id], builds[fact.model_id, branch]
        related = [v for v in its if UNKNOWN_VARIANT in (variant, v) or v == variant]
        numbers = np.array([its[each] for each in related], int)
        runs = timelines.at(numbers, timelines.last(numbers, fact.ts))
        return [
            earlier
            for other, run in zip(related, runs, strict=True)
            for earlier in run
            if variant in (UNKNOWN_VARIANT, other) or earlier.failure_id
        ]

    found: dict[bytes, ShortFact] = {}
    for fact in facts:
        [branch], default = branches[fact.line_id], defaults[fact.project_id]
        if earlier := before(fact, branch or default) or before(fact, default):
            found[fact.id] = leading(newest(earlier))
    return dict(zip(found, whole(models, found.values()), strict=True))
