"""Each model's latest output against a few runtime profiles."""

from itertools import chain, zip_longest
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from convlog.ops.variants import DEFAULT_FORMAT
from convlog.runtimes.profiles import folded, shipped
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.history.lines import inactive_lines
from convlog.store.managed.runtimes import list_runtimes
from convlog.store.questions.verdicts import Judged
from convlog.store.reading.selection import Selection

router = page_router()

MAX_COLUMNS = 6
# By format, after a team's own profiles. 2.14 is the last tflite-runtime wheel.
USUAL = {
    "tflite": ("tflite-2.8", "tflite-2.14", "litert-2.4", "tflite-micro"),
    "onnx": ("onnxruntime-1.32",),
    "executorch": ("executorch-1.5",),
}


class Matrix(Filters):
    runtime: list[str] = Field([], max_length=MAX_COLUMNS)
    all: bool = False
    inactive: bool = False
    page: int = 1
    unjudged_page: int = 1


def _usual(selection: Selection, known: dict[str, str]) -> list[str]:
    """Each format on record gets a column before any gets a second."""
    recorded = {model_format for _, _, model_format in selection.op_names.values()}
    wanted = selection.filters.get("model_format", recorded)
    own = [name for name in known if name not in shipped()]
    by_format = [
        [*(name for name in own if known[name] == model_format), *USUAL[model_format]]
        for model_format in [each for each in USUAL if each in wanted] or [DEFAULT_FORMAT]
    ]
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*by_format))))[:MAX_COLUMNS]
    return [name for names in by_format for name in names if name in in_turn]


@router.get("/runtimes")
def runtimes_page(visit: Visit, query: Annotated[Matrix, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        known = {profile.name: profile.model_format for profile in list_runtimes(selection)}
        asked = dict.fromkeys(map(folded, query.runtime))
        # One project's own profile stays in the address when another project is chosen.
        chosen = [name for name in asked if name in known] or _usual(selection, known)
        judged = Judged(selection, chosen, "all", query.inactive)
        rows, stopped = judged.outputs, judged.stopped
        return {
            "known": known,
            "chosen": chosen,
            "missing": [name for name in asked if name not in known],
            "has_room": len(chosen) < MAX_COLUMNS,
            "loading": judged.loading,
            "inactive": len(inactive_lines(selection).having("outputs")),
            "total": len(rows),
            "stopped": len(stopped),
            "rows": paged(rows if query.all else stopped, query.page).read(judged.verdicts),
            "unjudged": paged(judged.left_out, query.unjudged_page, SHORT_PAGE_ROWS).read(
                judged.reasons
            ),
            "outside": 0,
        }

    return visit.show("runtimes.html", query, answer)
