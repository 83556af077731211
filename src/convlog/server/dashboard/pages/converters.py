"""Converter versions, and two of them side by side."""

from collections import defaultdict
from typing import Annotated

from fastapi import Query, Response

from convlog.errors import ConvlogError, ServiceError
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.questions.converters import ConverterStats, list_converters
from convlog.store.questions.declare import ask
from convlog.store.questions.upgrades import Change, Upgrade
from convlog.store.reading.selection import Selection
from convlog.store.reading.versions import version_key
from convlog.store.schema.names import name

router = page_router()

# Comparing reads the ops of every model twice, so past this it waits to be asked for.
MAX_MODELS_UNASKED = 500
ORDER = "converter,-converter_version"


class Versions(Filters):
    of: str = ""  # the converter; unlike the filter, this does not follow to other pages
    base: str = ""
    target: str = ""
    change: Change | None = None
    page: int = 1
    ops_page: int = 1
    models_page: int = 1


@router.get("/converters")
def converters_page(visit: Visit, query: Annotated[Versions, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        # An upgrade is compared whatever the period, which the older version soon falls out of.
        ever = selection.where(since=None)
        stats = ask(list_converters, selection, order=ORDER)
        every = stats if selection.since is None else list_converters(ever)
        versions = _by_converter(every)
        listed = {(each.converter, each.converter_version) for each in stats}
        values: Values = {
            "stats": paged(stats, query.page, SHORT_PAGE_ROWS),
            "api": visit.links.api("/converters", order=ORDER),
            "versions": versions,
            "earlier": [v for v in every if (v.converter, v.converter_version) not in listed],
            "comparison": None,
            "suggested": _suggested(_by_converter(stats))
            or _suggested({converter: its[-2:] for converter, its in versions.items()}),
        }
        if query.base and query.target:
            pair = name(query.of), name(query.base.strip()), name(query.target.strip())
        elif (two := values["suggested"]) and two[0].models <= MAX_MODELS_UNASKED:
            pair = two[0].converter, two[0].converter_version, two[1].converter_version
        else:
            return values
        try:
            return values | _compared(ever, query, versions, *pair)
        except ServiceError:
            raise
        except ConvlogError as error:  # As after choosing a project that lacks one of the two.
            return values | {"not_compared": str(error)}

    return visit.show("converters.html", query, answer)


def _by_converter(stats: list[ConverterStats]) -> dict[str, list[ConverterStats]]:
    """The known versions of each, oldest first."""
    versions = defaultdict(list)
    for each in sorted(stats, key=lambda each: version_key(each.converter_version)):
        if each.converter_version:
            versions[each.converter].append(each)
    return versions


def _suggested(versions: dict[str, list[ConverterStats]]) -> list[ConverterStats]:
    """Of the most used converter that has several: its most used older version, and its newest."""
    several = [each for each in versions.values() if len(each) > 1]
    if not several:
        return []
    *older, newest = max(several, key=lambda each: sum(version.conversions for version in each))
    return [max(older, key=lambda version: version.conversions), newest]


def _compared(
    selection: Selection,
    query: Versions,
    versions: dict[str, list[ConverterStats]],
    converter: str,
    base: str,
    target: str,
) -> Values:
    within = selection.where(converter=(converter,)) if converter else selection
    upgrade = Upgrade(within, base, target)
    comparison = upgrade.summary()
    by_version = {each.converter_version: each for each in versions[comparison.converter]}
    shown = upgrade.chosen(query.change, worst_first=True)
    return {
        "comparison": comparison,
        "sides": [by_version.get(base), by_version.get(target)],
        "options": sorted({*by_version, base, target}, key=version_key),
        "ops": paged(comparison.ops, query.ops_page, SHORT_PAGE_ROWS),
        "changes": paged(shown, query.models_page, SHORT_PAGE_ROWS).read(upgrade.rows),
    }
