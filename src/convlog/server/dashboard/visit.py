"""What all pages of data share: the filter bar, and one snapshot to read from."""

import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from convlog.errors import ConvlogError, ServiceError
from convlog.server.dashboard.links import ALL_TIME, Links
from convlog.server.dashboard.menus import filter_bar
from convlog.server.dashboard.responses import error_page, links_of, page, with_parameters
from convlog.server.dashboard.segments import named
from convlog.server.deps import CanRead, Db
from convlog.server.rest.parameters import Filters
from convlog.store.questions.projects import unknown_names
from convlog.store.questions.records import count_conversions
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import NotFound, Selection
from convlog.store.reading.values import parse_time, parsed
from convlog.store.schema import times
from convlog.store.schema.names import name

PERIOD = ("since", "until")
# What a page about one thing gives up to find it, in turn, and how it then says so.
WIDER = (
    ("the project", ()),
    ("the period", PERIOD),
    ("the filters", tuple(FILTERS.keys() - {"project"})),
    ("the filters", tuple(FILTERS)),
)

Values = dict[str, Any]
Answer = Callable[[Selection], Values | Response]


def outside(selection: Selection, count: Callable[[Selection], int] = count_conversions) -> int:
    """How many conversions only the period leaves out."""
    if selection.since is None and selection.until is None:
        return 0
    return count(selection.where(since=None, until=None)) - count(selection)


@dataclass
class _Visit:
    request: Request
    db: Db
    grant: CanRead

    @property
    def links(self) -> Links:
        return links_of(self.request)

    def show(self, template: str, query: Filters, answer: Answer) -> Response:
        """`answer` gives the template's values.

        Its `outside` replaces the count of all records, and its `http_status` replaces 200.
        If the path names a thing and `answer` raises NotFound, it is tried with fewer filters.
        """
        since = None if self.links.is_all_time else self.links.since
        mistake = _period_mistake(since, getattr(query, "until", None))
        period = dict.fromkeys(PERIOD) if mistake else {"since": since}
        with query.model_copy(update=period).select(self.db, self.grant) as selection:
            frame = self._frame(selection, query)
            if not frame["menus"]["project"]:
                return self._welcome()
            if mistake:
                return page(self.request, "layout.html", 422, **frame, period_mistake=mistake)
            is_about_one = bool(self.request.path_params)
            # An empty page would pass for an all-clear.
            missing = Counter(each.filter for each in frame["unknown"])
            if not is_about_one and any(n == len(selection.filters[f]) for f, n in missing.items()):
                return page(self.request, "layout.html", **frame)
            try:
                values = self._find(selection, query, answer) if is_about_one else answer(selection)
            except ServiceError:
                raise
            except ConvlogError as error:  # With the filter bar, as a filter may be the cause.
                return error_page(self.request, error, **frame)
            if isinstance(values, Response):
                return values
            if "outside" not in values and not is_about_one:
                frame["outside"] = outside(selection)
        return page(self.request, template, values.pop("http_status", 200), **frame | values)

    def in_project(self, selection: Selection) -> Selection:
        """Kept to the project that the path names, whatever the filter bar says."""
        project = self.grant.narrow(name(named(self.request.path_params.get("project", ""))))
        return selection.where(project=[project] if project else None)

    def unfiltered(self, selection: Selection) -> Selection:
        """For finding a record by its id."""
        return self.in_project(selection).keeping("project")

    def _frame(self, selection: Selection, query: Filters) -> Values:
        own = self.in_project(selection) if "project" in self.request.path_params else selection
        return filter_bar(own, self.request.state.asked) | {
            "query": query,
            "now": times.to_datetime(selection.now),
            "unknown": unknown_names(selection),
            "outside": 0,
        }

    def _find(self, selection: Selection, query: Filters, answer: Answer) -> Values | Response:
        asked, own = self.request, self.in_project(selection).projects
        is_elsewhere = selection.projects and not set(own) <= set(selection.projects)
        for given_up, others in WIDER:
            dropped = dict.fromkeys((*others, "project") if is_elsewhere else others)
            wider = selection.where(**dropped)
            wider = wider.where(project=wider.projects or wider.readable)
            self.request = with_parameters(asked, dropped | ({"since": ALL_TIME} if others else {}))
            try:
                values = answer(wider)
            except NotFound as error:
                # Not the error, whose traceback would keep this frame's arrays in a cycle.
                reason = str(error)
                continue
            if not dropped or isinstance(values, Response):
                return values
            cleared: Values = {each: [] if FILTERS[each].repeats else None for each in dropped}
            frame = self._frame(wider, query.model_copy(update=cleared))
            return frame | {"given_up": given_up} | values
        self.request = asked
        raise NotFound(reason)

    def _welcome(self) -> Response:
        origin = str(self.request.url.replace(path="", query=""))
        project = self.grant.project or "my-project"
        values = {"origin": origin, "project": project, "shell_project": shlex.quote(project)}
        return page(self.request, "welcome.html", **values)


def _period_mistake(since: str | None, until: str | None) -> str:
    now = times.now()
    try:
        start = parsed("since", parse_time, since, now) if since else 0
        end = parsed("until", FILTERS["until"].parse, until, now) if until else None
    except ConvlogError as error:
        return str(error)
    return "The period ends before it starts." if end is not None and start >= end else ""


Visit = Annotated[_Visit, Depends()]
