"""The record that each record follows on its line."""

from collections import defaultdict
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
    every = np.arange(len(lines))
    builds, timelines = lines.builds(every), lines.timelines(models.where(status=FINISHED), every)

    def before(asked: dict[Fact, str]) -> dict[Fact, list[ShortFact]]:
        """Takes the branch on which to look for each."""
        related = [
            (fact, number, variant in (UNKNOWN_VARIANT, other))
            for fact, branch in asked.items()
            for variant in variants[fact.variant_id]
            for other, number in builds[fact.model_id, branch].items()
            if UNKNOWN_VARIANT in (variant, other) or other == variant
        ]
        numbers = np.array([number for _, number, _ in related], int)
        times = np.array([fact.ts for fact, _, _ in related], np.int64)
        runs = timelines.at(numbers, timelines.last(numbers, times))
        found: dict[Fact, list[ShortFact]] = defaultdict(list)
        for (fact, _, is_own), run in zip(related, runs, strict=True):
            found[fact] += (earlier for earlier in run if is_own or earlier.failure_id)
        return found

    on_default = {fact: defaults[fact.project_id] for fact in facts}
    own = before({fact: branches[fact.line_id][0] or name for fact, name in on_default.items()})
    others = before({fact: name for fact, name in on_default.items() if not own[fact]})
    found = {f.id: leading(newest(earlier)) for f in facts if (earlier := own[f] or others[f])}
    return dict(zip(found, whole(models, found.values()), strict=True))
