"""Each variant that a commit built, beside the same variant on the base."""

from collections import defaultdict
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from convlog.checks.gate.builds import BranchComparison, BuildPair
from convlog.errors import ConvlogError
from convlog.store.history.builds import read_builds
from convlog.store.history.commits import Branch
from convlog.store.history.pairing import Facts, Variants, pairs_of_model, updated
from convlog.store.questions.declare import question
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.projects import EVERY_BRANCH, Project, on_branches, read_projects
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import INTERRUPTED, SUCCEEDED, Fact
from convlog.store.schema.times import DAY
from convlog.store.writing.lines import branch_name

Base = Annotated[str, Field(description="The branch to compare with; by default, the default one.")]
BaseCommit = Annotated[
    str, Field(description="The merge base. A variant with no record there takes its latest.")
]


@question(
    "/gate",
    "gate",
    "gate",
    columns="project branch commit base base_commit",
    sections={"models": "model variant"},
    filters=frozenset(["project", "model", "branch", "commit"]),
)
def compare_branch(
    selection: Selection, base: Base = "", base_commit: BaseCommit = ""
) -> BranchComparison:
    """What `convlog gate` judges: each variant at a branch's newest commit, and on the base.

    With `commit`, that one. A branch that is its own base is compared with what came before.
    """
    branch, commit, base = _one(selection, "branch"), _one(selection, "commit"), branch_name(base)
    if EVERY_BRANCH in (branch, base):
        raise ConvlogError(f"{'base' if base == EVERY_BRANCH else 'branch'}: name one branch")
    merge_base: str | None = FILTERS["commit"].parse(base_commit, 0) or None
    project = _project(selection)
    if project is None:
        return BranchComparison(None, branch or "", commit, None, base, merge_base, "", False, [])
    selection, default = selection.where(project=[project.project]), project.default_branch
    branch, base = branch or default, base or default

    own, parent = Branch(selection, branch), Branch(selection, base)
    newest = own.newest_commit()
    records = own.records_of(commit or newest)
    if len(commits := {fact.commit_id for fact in records}) > 1:
        raise ConvlogError(f"commit: several start with {commit}; give more digits")
    commit, heads = next(iter(commits), commit), own.by_variant(records)

    bases: Facts = {}
    # A base that has not built a variant still has the default branch's.
    parents = [parent] if base == default else [Branch(selection, default), parent]
    for each in parents:
        is_own = each is parent and base == branch
        bases = updated(bases, _before(own, records, heads) if is_own else each.latest())
        if merge_base and not (is_own and commit and commit.startswith(merge_base)):
            there = [fact for fact in each.records_of(merge_base) if fact.status != INTERRUPTED]
            bases = updated(bases, each.by_variant(there))
            merge_base = there[0].commit_id if there else merge_base
    pairs = _paired(selection, project, parents, bases, heads) if heads else []
    return BranchComparison(
        project.project,
        branch,
        commit,
        newest,
        base,
        merge_base,
        default,
        parent.has_records,
        pairs,
    )


def _one(selection: Selection, filter: str) -> str | None:
    values: set[str] = set(selection.filters.get(filter, ()))
    if len(values) > 1:
        raise ConvlogError(f"{filter}: name one {filter}")
    return next(iter(values), None)


def _project(selection: Selection) -> Project | None:
    """The only one chosen, or else the only one that has built the branch and commit."""
    projects = read_projects(selection)
    if len(projects) > 1:
        branches = selection.filters.get("branch")
        query = select(tables.lines.c.project_id).where(on_branches(selection, branches))
        if "commit" in selection.filters:
            query = select(tables.conversions.c.project_id).where(*selection.conditions())
        having = {id_ for (id_,) in selection.rows(query.distinct())}
        projects = {id_: each for id_, each in projects.items() if id_ in having}
    if len(projects) > 1:
        names = ", ".join(sorted(each.project for each in projects.values()))
        raise ConvlogError(f"project: name one of {names}")
    return next(iter(projects.values()), None)


def _before(branch: Branch, records: list[Fact], heads: Facts) -> Facts:
    """The branch as it was until the commit was first built. With no commit, one record back."""
    start = min((fact.ts for fact in records), default=0)
    if any(fact.commit_id for fact in records):
        return branch.latest(lambda _: start)
    return branch.latest(lambda key: heads[key].ts if key in heads else start)


def _paired(
    selection: Selection, project: Project, parents: list[Branch], bases: Facts, heads: Facts
) -> list[BuildPair]:
    active_since = selection.now - project.inactive_days * DAY if project.inactive_days else 0
    models: dict[int, tuple[Variants, Variants]] = defaultdict(lambda: ({}, {}))
    for side, facts in enumerate((bases, heads)):
        for (model_id, variant), fact in facts.items():
            models[model_id][side][variant] = fact
    rows = [
        (model_id, variant, old, new)
        for model_id, sides in models.items()
        for variant, old, new in pairs_of_model(*sides)
        if new or (old and old.ts >= active_since)
    ]
    repaired = {
        (model_id, variant): old.ts
        for model_id, variant, old, new in rows
        if old and new and old.status != SUCCEEDED and new.status == SUCCEEDED
    }
    outputs = {key: fact for each in parents for key, fact in each.last_outputs(repaired).items()}
    compared = [(*row, outputs.get(row[:2])) for row in rows]
    judged = [fact for row in compared if row[3] for fact in row[2:] if fact]
    builds = read_builds(selection, judged, [old for _, _, old, new in rows if old and not new])
    names = selection.find(tables.models, models, "name")
    pairs = (
        BuildPair(names[id_][0], variant or None, *(fact and builds[fact.id] for fact in facts))
        for id_, variant, *facts in compared
    )
    return sorted(pairs, key=lambda pair: (pair.model, pair.variant or ""))
