"""Failures grouped by fingerprint, and whether each is new, ongoing, fixed or back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from convlog.failures.causes import hint
from convlog.store.engine.sql import batched
from convlog.store.history.lines import History
from convlog.store.history.occurrences import Occurrences, failed, read_occurrences, seen_on_branch
from convlog.store.questions.declare import question
from convlog.store.reading.contents import Blocker, read_failures
from convlog.store.reading.periods import Interval, series
from convlog.store.reading.projects import EVERY_BRANCH
from convlog.store.reading.selection import NotFound, Selection
from convlog.store.reading.triage import Triage, TriageStatus, read_triage, triage_history
from convlog.store.reading.values import AnyCase
from convlog.store.reading.versions import version_key
from convlog.store.schema import identity, tables, times
from convlog.store.schema.names import name

State = Literal["new", "ongoing", "fixed", "back"]

NEW_FOR = 7 * times.DAY
TREND_DAYS = 30
COLUMNS = "fingerprint state cause blockers models conversions last_seen"


@dataclass(frozen=True)
class FailureGroup:
    fingerprint: str
    state: State
    cause: str
    blockers: list[Blocker]
    """Those of the models that it still stops, or else of its latest conversion."""
    message: str
    """From the latest conversion that it stopped."""
    hint: str
    conversions: int
    models: int
    models_still_failing: int
    """Those of `models` that it still stops."""
    first_seen: datetime
    """It may lie before `since`, and it outlives pruning."""
    last_seen: datetime
    converter_versions: list[str]
    trend: list[int]
    """Conversions on each of the window's last 30 days."""
    models_inactive: int
    """Those of `models` in which it stops only inactive variants."""
    triage: TriageStatus
    """What people have said. Across projects that differ, it is `open`."""
    triage_note: str
    triaged_by: str | None
    triaged_at: datetime | None


@dataclass(frozen=True)
class TriageEntry:
    time: datetime
    project: str
    status: TriageStatus
    by: str
    note: str


@dataclass(frozen=True)
class FailuresInPeriod:
    start: date
    conversions: int


@question(
    "/failures",
    "failures",
    "failures",
    columns=f"{COLUMNS} models_still_failing triage",
    search="cause blockers message fingerprint",
    order="models_still_failing conversions last_seen",
)
def list_failures(
    selection: Selection,
    state: Annotated[State, AnyCase] | None = None,
    history: History = "matching",
    blocker: Annotated[str, Field(description="Only the groups with this op as a blocker.")] = "",
) -> list[FailureGroup]:
    """Failures, grouped by fingerprint. Those that stop the most models come first."""
    found = read_occurrences(selection, history)
    wanted = {id_: it for id_, it in found.items() if state in (None, _state(selection, it))}
    return sorted(
        (g for g in _groups(selection, wanted) if blocker in ("", *(b.op for b in g.blockers))),
        key=lambda g: (-g.models_still_failing, -g.models, -g.conversions, g.fingerprint),
    )


def one_failure(selection: Selection, fingerprint: str) -> Selection:
    fingerprint = name(fingerprint)
    id_ = identity.failure_id(fingerprint)
    if not selection.find(tables.failures, [id_], "fingerprint"):
        raise NotFound(f"there is no failure with the fingerprint {fingerprint!r}")
    return selection.only(failure_id=[id_])


def where_it_stands(selection: Selection) -> Selection:
    """Takes one failure. If the default branch has never had it, it stands as on the others."""
    if "branch" in selection.filters or seen_on_branch(selection):
        return selection
    models = failed(selection.keeping("project", "model")).distinct("model_id")
    return selection.where(branch=[EVERY_BRANCH]).only(model_id=models)


def find_failure(selection: Selection, fingerprint: str, history: History) -> FailureGroup:
    selection = where_it_stands(one_failure(selection, fingerprint))
    groups = _groups(selection, read_occurrences(selection, history))
    if not groups:
        raise NotFound(f"no conversion that matches the filters has the failure {fingerprint}")
    return groups[0]


@question("/failures/{fingerprint}/series", "failures", "failure_series", page_size=1_000)
def failure_series(
    selection: Selection, fingerprint: str, interval: Interval = "day"
) -> list[FailuresInPeriod]:
    """One failure by day, week or month."""
    days = failed(one_failure(selection, fingerprint)).counts("day")
    periods = series(((day, None, n) for day, n in days), interval, selection)
    return [FailuresInPeriod(start, n.total()) for start, n in periods.items()]


@question(
    "/failures/{fingerprint}/triage", "failures", "failure_triage", filters=frozenset(["project"])
)
def failure_triage(selection: Selection, fingerprint: str) -> list[TriageEntry]:
    """Who resolved, ignored or reopened one failure, and when. Newest first."""
    history = triage_history(selection, one_failure(selection, fingerprint).ids["failure_id"])
    projects = selection.project_names
    return [
        TriageEntry(
            times.to_datetime(it.ts), projects[it.project_id], it.status, it.author, it.note
        )
        for it in reversed(history)
        if it.project_id in projects
    ]


def _triage(selection: Selection, failure_ids: Iterable[int]) -> dict[int, Triage]:
    """The last change to each group on which all the projects that have it agree."""
    current, c = read_triage(selection, failure_ids), tables.failures.c
    query = select(c.failure_id, c.project_id).where(*selection.in_projects(tables.failures))
    changes: dict[int, list[Triage | None]] = defaultdict(list)
    for some in batched({failure_id for failure_id, _ in current}):
        for failure_id, project_id in selection.rows(query.where(c.failure_id.in_(some))):
            changes[failure_id].append(current.get((failure_id, project_id)))
    return {
        id_: max(filter(None, its), key=lambda each: each.ts)
        for id_, its in changes.items()
        if any(its) and len({each.status if each else "open" for each in its}) == 1
    }


def _state(selection: Selection, found: Occurrences) -> State:
    if not found.is_open:
        return "fixed"
    if found.is_back:
        return "back"
    return "new" if selection.end - found.first_on_branch < NEW_FOR else "ongoing"


def _groups(selection: Selection, found: dict[int, Occurrences]) -> list[FailureGroup]:
    if not found:
        return []
    marks = selection.find(tables.failures, found, "fingerprint")
    versions, trends = _converter_versions(selection), _trends(selection)
    examples = {id_: each.latest for id_, each in found.items()}
    stopping = {id_: each.stopping() for id_, each in found.items()}
    records = chain(examples.values(), *stopping.values())
    summaries = read_failures(selection, (each.failure_details_id for each in records))
    triage = _triage(selection, found)

    groups = []
    for id_, each in found.items():
        latest = summaries[examples[id_].failure_details_id]
        keys = dict.fromkeys(it.failure_details_id for it in stopping[id_] or [examples[id_]])
        blockers = (summaries[key].blockers for key in keys)
        failing = len({it.model_id for it in stopping[id_]})
        said = triage.get(id_)
        groups.append(
            FailureGroup(
                fingerprint=marks[id_][0],
                state=_state(selection, each),
                cause=name(latest.cause),
                blockers=list(dict.fromkeys(op for some in blockers for op in some)),
                message=latest.message,
                hint=hint(latest.cause, latest.message),
                conversions=each.conversions,
                models=len(each.model_ids),
                models_still_failing=failing,
                first_seen=times.to_datetime(each.first),
                last_seen=times.to_datetime(examples[id_].ts),
                converter_versions=versions[id_],
                trend=trends[id_],
                models_inactive=len({it.model_id for it in each.open}) - failing,
                triage=said.status if said else "open",
                triage_note=said.note if said else "",
                triaged_by=said.author if said else None,
                triaged_at=times.to_datetime(said.ts) if said else None,
            )
        )
    return groups


def _converter_versions(selection: Selection) -> dict[int, list[str]]:
    names = {id_: version for id_, (_, version) in selection.converter_names.items()}
    ranks = {name: n for n, name in enumerate(sorted(set(names.values()), key=version_key))}
    versions = defaultdict(list)
    for id_, converters in failed(selection).distinct_by("converter_id", by="failure_id"):
        versions[id_] = sorted({names[each] for each in converters} - {""}, key=ranks.__getitem__)
    return versions


def _trends(selection: Selection) -> dict[int, list[int]]:
    last_day = selection.end // times.DAY
    first_day = last_day - TREND_DAYS + 1
    recent = selection.where(since=max(first_day * times.DAY, selection.since or 0))
    trends: dict[int, list[int]] = defaultdict(lambda: [0] * TREND_DAYS)
    for failure_id, day, n in failed(recent).counts("failure_id", "day"):
        # A client's clock may be a little ahead.
        trends[failure_id][min(day, last_day) - first_day] += n
    return trends
