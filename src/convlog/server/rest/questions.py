"""A route for each question that the store declares."""

import inspect
import threading
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from itertools import chain, islice
from typing import Annotated, Any

from cachetools import TTLCache
from fastapi import APIRouter, Query, Response
from pydantic import create_model

from convlog.server.deps import CanRead, Db
from convlog.server.rest.pages import MAX_PAGE_ITEMS, Cursor, Page, Paged, parse_cursor
from convlog.server.rest.parameters import Parameters, filter_fields
from convlog.server.rest.spreadsheet import attachment, to_csv
from convlog.store.questions.declare import Paging, Question, questions
from convlog.store.reading.selection import Selection

MAX_CACHED_ROWS = 100_000
CACHED_SECONDS = 60

OR_CSV: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}

# Kept between pages, so that paging through a ranking does not work it out for each.
_rankings: MutableMapping[str, list[Any]] = TTLCache(MAX_CACHED_ROWS, CACHED_SECONDS, getsizeof=len)
_lock = threading.Lock()


def router() -> APIRouter:
    routes = APIRouter(prefix="/v1")
    for question in questions():
        routes.add_api_route(
            question.path.replace("}", ":name}"),
            _endpoint(question),
            name=question.answer.__name__,
            description=inspect.getdoc(question.answer),
            tags=[question.tag],
            response_model=Page[question.row] if question.is_list else question.row,  # type: ignore[name-defined]
            responses=OR_CSV if question.is_list else None,
        )
    return routes


def _endpoint(question: Question) -> Any:
    in_path = [each for each in question.parameters if question.in_path(each)]
    own: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in question.parameters
        if each not in in_path
    }
    filters = filter_fields(question.filters | question.ignored, question.ignored)
    base = Paged if question.is_list else Parameters
    model = create_model("Parameters", __base__=base, **filters, **own)

    def endpoint(db: Db, grant: CanRead, query: Any, **arguments: Any) -> Any:
        arguments |= {name: getattr(query, name) for name in own}
        cursor = parse_cursor(query.cursor) if question.is_list and query.cursor else None
        with query.select(db, grant, *(cursor[:2] if cursor else ())) as selection:
            selection = selection.keeping(*question.filters)
            if question.is_list:
                return _page(question, selection, arguments, query, cursor)
            return question.answer(selection, **arguments)

    db, grant, query, _ = inspect.signature(endpoint).parameters.values()
    query = query.replace(annotation=Annotated[model, Query()])
    endpoint.__signature__ = inspect.Signature([db, grant, query, *in_path])  # type: ignore[attr-defined]
    return endpoint


def _page(
    question: Question,
    selection: Selection,
    arguments: dict[str, Any],
    query: Paged,
    cursor: Cursor | None,
) -> Page[Any] | Response:
    size, start = query.size(question.page_size), cursor.given if cursor else 0
    rows: Iterable[Any]
    key_of = None if question.order and arguments["order"] else question.key
    if key_of:
        paging = Paging(cursor and cursor.key, min(size, MAX_PAGE_ITEMS) + 1)
        rows = question.ask(selection, **arguments, paging=paging)
    elif cursor:
        rows = islice(_ranking(question, selection, arguments), start, None)
    else:
        rows = question.ask(selection, **arguments)
    following = None

    def shown() -> Iterator[Any]:
        """One at a time, so that a long CSV is held only as text."""
        nonlocal following
        remaining = iter(rows)
        for row in islice(remaining, size):
            yield row
            last = row
        if next(remaining, None):
            as_of = cursor.as_of if cursor else selection.last_batch()
            key: Sequence[Any] = key_of(last) if key_of else ()
            following = str(Cursor(selection.now, as_of, start + size, tuple(key)))

    if query.format == "json":
        return Page(list(shown()), following)
    text = to_csv(question.row, shown(), query.spreadsheet)
    headers = {"Next-Cursor": following} if following else {}
    if query.spreadsheet:
        about = [*selection.projects, *selection.filters.get("model", ())]
        path = (part.format_map(arguments) for part in question.path.split("/"))
        named = (arguments.get(each) for each in ("runtime", "base", "target", "side"))
        headers["Content-Disposition"] = attachment([*about, *path, *named])
    return Response(text, media_type="text/csv", headers=headers)


def _ranking(question: Question, selection: Selection, arguments: dict[str, Any]) -> Iterable[Any]:
    asked = question.path, arguments, selection.filters, selection.readable
    key = repr((selection.connection.engine.url, *asked, selection.now, selection.as_of))
    with _lock:
        rows = _rankings.get(key)
    if rows is None:
        remaining = iter(question.ask(selection, **arguments))
        rows = list(islice(remaining, MAX_CACHED_ROWS + 1))
        if len(rows) > MAX_CACHED_ROWS:
            return chain(rows, remaining)
        with _lock:
            _rankings[key] = rows
    return rows
