"""Every question and page under every filter, generated from their declarations.

Values are unfavourable but realistic: the largest project, the busiest model, a common tag.
"""

import pkgutil
import re
from collections.abc import Collection, Iterator
from importlib import import_module
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from benchmarks import shapes
from benchmarks.workload import CONVERTERS, GATE_BRANCH, MAIN, VERSIONS, Commit, Workload
from convlog.server.dashboard import pages
from convlog.store.questions.declare import questions
from convlog.store.reading.filters import FILTERS
from convlog.wire.messages import Conversion

TAG = "trigger=nightly"  # on a third of the records

# By filter. A name in braces stands for a value of `values`.
SAMPLES = {
    "project": ["{project}"],
    "model": ["{model}"],
    "branch": [MAIN, "*", "{short_branch}"],
    "variant": ["float32"],
    "model_format": ["tflite"],
    "commit": ["{commit}"],
    "since": ["{midyear}"],
    "until": ["{midyear}"],
    "converter": [CONVERTERS["tflite"]],
    "converter_version": [VERSIONS[len(VERSIONS) // 2]],
    "status": ["succeeded"],
    "tag": [TAG, "unused"],
}
# A page shows 30 days unless it is asked for more.
PAGE_SAMPLES = SAMPLES | {"since": [*SAMPLES["since"], "all"]}

# What an address needs besides its required parameters, by its start. A filter replaces it.
NEEDED = {
    "/v1/converters/compare": {"converter": CONVERTERS["tflite"]},
    "/v1/gate": {"project": "{project}", "branch": GATE_BRANCH},
    "/diff": {"before": "{before}", "after": "{after}"},
    "/search": {"q": "{q}"},
}
# The gate compares one branch.
MEANINGLESS = {("/v1/gate", ("branch", "*"))}

# Routes that are not questions, and options that take another way through the store.
OTHERS = (
    "/v1/alerts",
    "/v1/conversions/{id}",
    "/v1/conversions/{id}/log",
    "/v1/runtimes/{runtime}",
    "/v1/conversions?hash={hash}",
    "/v1/conversions?fingerprint={fingerprint}",
    "/v1/measurements?latest=true",
    "/v1/models?finding=needs_flex",
    "/v1/models?format=csv",
    "/v1/models?history=all",
    "/v1/ops?since=30d",
    "/v1/ops?since=90d&project={project}&converter_version={target}&status=succeeded",
    "/v1/ops?kind=source",
    "/v1/ops?latest=true",
    "/conversions?op={op}",
    f"/converters?of={CONVERTERS['tflite']}&base={{base}}&target={{target}}",
    f"/gate?project={{project}}&branch={GATE_BRANCH}",
)

# Where the subject of a request would be listed. If its filters leave it out, 404 is right.
SUBJECTS = {
    "{id}": ("/v1/conversions", [("hash", "{hash}")]),
    "{before}": ("/v1/conversions", [("hash", "{hash}")]),
    "{after}": ("/v1/conversions", [("hash", "{after_hash}")]),
    "{fingerprint}": ("/v1/conversions", [("fingerprint", "{fingerprint}")]),
    "{op}": ("/v1/ops", []),
}

Query = list[tuple[str, str]]


class Request(NamedTuple):
    """With names in braces, so that it can be made of a store of any size."""

    route: str
    arguments: Query
    filters: Query

    def __str__(self) -> str:
        query = "&".join(map("=".join, self.arguments + self.filters))
        return f"{self.route}?{query}".rstrip("?")

    def path(self, values: dict[str, str]) -> str:
        route = self.route.format_map({key: quote(its, safe="") for key, its in values.items()})
        query = [(key, value.format_map(values)) for key, value in self.arguments + self.filters]
        return f"{route}?{urlencode(query)}".rstrip("?")


def requests() -> Iterator[Request]:
    for question in questions():
        required = [each for each in question.parameters if each.default is each.empty]
        names = [each.name for each in required if not question.in_path(each)]
        yield from _filtered(f"/v1{question.path}", names, question.filters, SAMPLES)
    for route in page_routes():
        yield from _filtered(route, [], FILTERS, PAGE_SAMPLES)
    for other in OTHERS:
        route, _, query = other.partition("?")
        yield Request(route, parse_qsl(query), [])


def subject_lists(request: Request) -> list[Request]:
    named = (its for name, its in SUBJECTS.items() if name in str(request))
    return [Request(*each, request.filters) for each in named if request.filters]


def page_routes() -> list[str]:
    """The shortest of each page that shows data."""
    routes: dict[object, list[str]] = {}
    for module in pkgutil.iter_modules(pages.__path__):
        for route in import_module(f"{pages.__name__}.{module.name}").router.routes:
            if "visit" in route.endpoint.__annotations__:
                routes.setdefault(route.endpoint, []).append(re.sub(r":\w+}", "}", route.path))
    return sorted(min(paths, key=len) for paths in routes.values())


def _filtered(
    route: str, required: list[str], filters: Collection[str], samples: dict[str, list[str]]
) -> Iterator[Request]:
    """With no filter, under each alone, and under each with a tag."""
    alone = [[(name, value)] for name in FILTERS if name in filters for value in samples[name]]
    tagged = [[*case, ("tag", TAG)] for case in alone if "tag" in filters and case[0][1] != TAG]
    arguments = {name: f"{{{name}}}" for name in required}
    arguments |= next((its for start, its in NEEDED.items() if route.startswith(start)), {})
    for case in [[], *alone, *tagged]:
        if not any((route, pair) in MEANINGLESS for pair in case):
            own = [pair for pair in arguments.items() if pair[0] not in dict(case)]
            yield Request(route, own, case)


def values(workload: Workload) -> dict[str, str]:
    """For the names in braces."""
    busiest = workload.gate.builds[0]

    def last_commit(trigger: str) -> Commit:
        """In the largest project."""
        draws = map(workload.draw, reversed(range(workload.gate_start)))
        commits = (draw.commit for draw in draws if draw.build.project == busiest.project)
        return next(commit for commit in commits if commit.trigger == trigger)

    def id_of(number: int) -> str:
        return Conversion.FromString(workload.record(number)).id

    # The gate's outputs have attachments.
    gate = range(workload.gate_start, workload.count)
    before, after, *_ = (number for number in gate if workload.draw(number).attached)
    return {
        "project": busiest.project_name,
        **dict.fromkeys(("model", "name"), busiest.model_name),
        "q": busiest.model_name[:-2],
        "short_branch": last_commit("pull-request").branch,
        "commit": last_commit("nightly").sha,
        "midyear": workload.date_of(workload.count // 2),
        "op": shapes.IN_EVERY_GRAPH,
        "fingerprint": shapes.failure(0).fingerprint,
        **dict.fromkeys(("id", "before"), id_of(before)),
        "after": id_of(after),
        "hash": workload.draw(before).file_hash,
        "after_hash": workload.draw(after).file_hash,
        "base": VERSIONS[-4],
        "target": VERSIONS[-3],
        "runtime": "tflite-2.14",
    }
