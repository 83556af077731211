"""Each project's settings, and so its default branch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Table, or_, true

from convlog.store.engine.sql import Condition, one_of
from convlog.store.schema.tables import default_branches, lines, project_settings

if TYPE_CHECKING:
    from convlog.store.reading.selection import Selection

EVERY_BRANCH = "*"  # git allows no such name


@dataclass(frozen=True)
class Project:
    project: str
    default_branch: str
    """Empty if its first record had no branch, and none since has had `main` or `master`."""
    default_branch_is_set: bool
    inactive_days: int | None
    """A variant that has not been built for this long is counted apart, as inactive."""
    ci_only: bool
    """Whether the state of the default branch comes from CI's records alone."""


def read_projects(selection: "Selection") -> dict[int, Project]:
    """By id. A project may have settings before it has records."""
    return selection.once(("settings", *selection.projects), lambda: _read_projects(selection))


def _read_projects(selection: "Selection") -> dict[int, Project]:
    candidates = selection.small_table(default_branches)
    guessed = {row.project_id: row.branch for row in sorted(candidates, key=lambda r: -r.rank)}
    projects = {
        id_: Project(name, guessed.get(id_, ""), False, None, False)
        for id_, name in selection.project_names.items()
    }
    for id_, name, branch, days, ci_only in selection.small_table(project_settings):
        projects[id_] = Project(name, branch or guessed.get(id_, ""), bool(branch), days, ci_only)
    return projects


def on_branches(
    selection: "Selection", branches: list[str] | None, table: Table = lines
) -> Condition:
    """None is each project's default branch, which has the records with no branch too."""
    if branches and EVERY_BRANCH in branches:
        return true()
    by_default: dict[str, list[int]] = {}
    for id_, project in read_projects(selection).items():
        by_default.setdefault(project.default_branch, []).append(id_)
    branch, project_id = table.c.branch, table.c.project_id
    # One plain list is what an index can serve. The rest is checked on the rows that it finds.
    candidates, name_of = branch.in_([*(branches or by_default), ""]), branch.concat("")
    if branches is None:
        own = ((name_of == name) & one_of(project_id, ids) for name, ids in by_default.items())
        return candidates & or_(name_of == "", *own)
    ids = [id_ for name in branches for id_ in by_default.get(name, ())]
    return candidates & (name_of.in_(branches) | one_of(project_id, ids))


def with_state(
    selection: "Selection", branches: list[str] | None, table: Table = lines
) -> Condition:
    """The same, less the records from outside CI where a project takes its state from CI alone."""
    condition = on_branches(selection, branches, table)
    if ci_only := [id_ for id_, each in read_projects(selection).items() if each.ci_only]:
        is_local = one_of(table.c.project_id, ci_only) & ~table.c.from_ci
        condition &= ~(is_local & on_branches(selection, None, table))
    return condition
