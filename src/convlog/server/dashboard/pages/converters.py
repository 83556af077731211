"""Converter versions, and two of them side by side."""

from collections import defaultdict
from typing import Annotated

from fastapi import Query, Response

from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.names import name
from convlog.store.queries.converters import ConverterStats, list_converters
from convlog.store.queries.scope import Scope
from convlog.store.queries.upgrades import ModelChange, compare
from convlog.store.queries.versions import version_key

router = page_router()


class Versions(Filters):
    of: str = ""  # the converter; unlike the filter, this does not follow to other pages
    base: str = ""
    target: str = ""
    page: int = 1
    ops_page: int = 1
    models_page: int = 1


@router.get("/converters")
def converters_page(visit: Visit, query: Annotated[Versions, Query()]) -> Response:
    def answer(scope: Scope) -> Values:
        stats = list_converters(scope)
        versions: dict[str, list[ConverterStats]] = defaultdict(list)
        for each in stats:
            if each.converter_version:
                versions[each.converter].append(each)
        values = {"stats": paged(stats, query.page, SHORT_PAGE_ROWS), "versions": dict(versions)}
        converter, base, target = _pair(query, versions)
        if not base:
            return values | {"comparison": None}
        within = scope.but(converters=(converter,)) if converter else scope
        comparison, changes = compare(within, base, target)
        by_version = {each.converter_version: each for each in versions[comparison.converter]}
        return values | {
            "comparison": comparison,
            "sides": [by_version.get(base), by_version.get(target)],
            "options": sorted({*by_version, base, target}, key=version_key),
            "ops": paged(comparison.ops, query.ops_page, SHORT_PAGE_ROWS),
            "changes": paged(sorted(changes, key=_urgency), query.models_page, SHORT_PAGE_ROWS),
        }

    return visit.show("converters.html", query, answer)


def _pair(query: Versions, versions: dict[str, list[ConverterStats]]) -> tuple[str, str, str]:
    """The versions asked for, or else the two most used of the most used converter with two."""
    if query.base and query.target:
        return name(query.of), name(query.base.strip()), name(query.target.strip())
    several = [each for each in versions.values() if len(each) > 1]
    if not several:
        return "", "", ""
    busiest = max(several, key=lambda each: sum(version.conversions for version in each))
    two = sorted(busiest, key=lambda version: version.conversions)[-2:]
    base, target = sorted((version.converter_version for version in two), key=version_key)
    return busiest[0].converter, base, target


def _urgency(change: ModelChange) -> tuple[bool, ...]:
    return (
        change.outcome != "newly_failing",
        not change.min_runtime_raised,
        change.outcome != "newly_passing",
        not change.ops_changed,
    )
