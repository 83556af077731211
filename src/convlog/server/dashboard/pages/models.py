"""All models, and one model's history."""

from collections import Counter
from functools import cache, partial
from typing import Annotated
from uuid import UUID

from fastapi import Query, Response

from convlog.server.dashboard import charts
from convlog.server.dashboard.attachment_views import trends
from convlog.server.dashboard.history import History
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged, sort_of
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.segments import named
from convlog.server.dashboard.visit import Values, Visit, outside
from convlog.server.rest.parameters import Filters
from convlog.store.questions.declare import ask
from convlog.store.questions.models import Finding, list_models
from convlog.store.questions.projects import list_projects
from convlog.store.questions.records import (
    Record,
    count_conversions,
    describe,
    find_fact,
    list_conversions,
    newest,
    one_model,
    previous,
)
from convlog.store.questions.standings import Standings
from convlog.store.questions.summary import model_outcomes
from convlog.store.reading.projects import EVERY_BRANCH
from convlog.store.reading.selection import NotFound, Selection

router = page_router()

MAX_TIMELINE_RECORDS = 500


class ModelList(Filters):
    q: str = ""
    finding: Finding = None
    blocker: str = ""
    inactive: bool = False
    sort: Annotated[str, sort_of(list_models)] = "-start_time"
    page: int = 1


class OutcomeList(Filters):
    q: str = ""
    sort: Annotated[str, sort_of(model_outcomes)] = "-conversions"
    page: int = 1


class OneModel(History):
    variants_page: int = 1
    before: UUID | None = None
    after: UUID | None = None


@router.get("/models")
def models_page(visit: Visit, query: Annotated[ModelList, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        standings = Standings(selection, "all")
        named = standings.named(query.q)
        models = named & standings.chosen(None, query.blocker, query.inactive)
        found = models & (query.inactive | ~standings.is_inactive)
        wanted = named & standings.chosen(query.finding, query.blocker, True)
        shown = named & standings.chosen(query.finding, query.blocker, query.inactive)
        inactive = wanted & standings.is_inactive
        return {
            "models": paged(standings.places(shown, query.sort), query.page).read(standings.models),
            "distinct": standings.count_models(shown),
            "total": models.sum(),
            "findings": Counter({c: (its & found).sum() for c, its in standings.findings.items()}),
            "inactive": inactive.sum() if query.finding or query.blocker else 0,
            "outside": 0,
        }

    return visit.show("models.html", query, answer)


@router.get("/outcomes")
def outcomes_page(visit: Visit, query: Annotated[OutcomeList, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        rows = ask(model_outcomes, selection, q=query.q, order=query.sort)
        return {"models": paged(rows, query.page)}

    return visit.show("outcomes.html", query, answer)


@router.get("/projects/{project}/models/{model:name}")
def model_page(visit: Visit, model: str, query: Annotated[OneModel, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        conversion = cache(visit.links.conversion)  # Each record is on several charts.

        def link(record: Record) -> str:
            return conversion(record.project, record.id)

        selection = one_model(visit.in_project(selection), named(model))
        if not (total := count_conversions(selection)):
            raise NotFound("the model has no conversions on record")
        # The charts are of outputs, so a status narrows only the history below them.
        any_status = selection.where(status=None)
        recent = newest(any_status, MAX_TIMELINE_RECORDS)
        branches = selection.filters.get("branch", [EVERY_BRANCH])
        [project] = list_projects(selection)
        standings = Standings(any_status.where(branch=branches), "all")
        places, lines = standings.by_branch()
        first = next(standings.models(places[:1]), None)
        charted = [
            r for r in recent if first and (r.branch or project.default_branch) == first.branch
        ]
        history = query.read(partial(list_conversions, selection), total)
        earlier = previous(selection, history["records"])
        return {
            "standings": paged(lines, query.variants_page, SHORT_PAGE_ROWS).read(
                standings.variants
            ),
            "project": selection.projects[0],
            "name": selection.filters["model"][0],
            "model": first,
            "charts": {
                field: charts.timeline(charted, field, link)
                for field in ("size_bytes", "op_count", "min_runtime")
            },
            "trends": trends(any_status, charted, link),
            "chart_limits": _chart_limits(recent, charted),
            "changes": {
                record.id: (word, earlier[record.id].id)
                for record in history["records"]
                if record.id in earlier and (word := _change(earlier[record.id], record))
            },
            "picks": _picks(selection, query, history["records"], earlier),
            "outside": outside(selection),
            **history,
        }

    return visit.show("model.html", query, answer)


def _chart_limits(recent: list[Record], charted: list[Record]) -> list[str]:
    limits = {
        f"the latest {len(recent)} conversions": len(recent) == MAX_TIMELINE_RECORDS,
        "the first branch above": len(charted) < len(recent),
        f"{charts.MAX_LINES} variants": len({each.variant for each in charted}) > charts.MAX_LINES,
    }
    return [text for text, applies in limits.items() if applies]


def _change(before: Record, after: Record) -> str:
    def facts(record: Record) -> tuple[object, ...]:
        output = record.size_bytes, record.op_count, record.quantization, record.min_runtime
        return record.status, record.fingerprint, record.converter_version, *output

    if after.status == "interrupted":
        return ""
    if (before.status == "succeeded") != (after.status == "succeeded"):
        return "Fixed" if after.status == "succeeded" else "Broke"
    if facts(before) != facts(after):
        return "Changed"
    # Each retraining does this, so it is told apart from the changes that are worth a look.
    return "New file" if before.hash != after.hash else ""


def _picks(
    selection: Selection, query: OneModel, shown: list[Record], earlier: dict[str, Record]
) -> dict[str, Record | None]:
    """The two to compare: at first, the newest and the one before it on its line."""
    if not (query.before or query.after):
        latest = next((each for each in shown if each.id in earlier), None)
        return {"before": latest and earlier[latest.id], "after": latest}
    own = selection.keeping("project")
    return {
        side: describe(own, [find_fact(own, id_)])[0] if id_ else None
        for side, id_ in (("before", query.before), ("after", query.after))
    }
