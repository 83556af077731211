"""Where each model stands on each branch. Only the rows that are shown are worked out whole."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.timelines import NEVER, ranges
from convlog.store.engine.sql import batched
from convlog.store.history.lines import History, Line, leading, read_lines
from convlog.store.reading.arranging import BLANK, folded, sort_key, terms
from convlog.store.reading.contents import (
    Blocker,
    Contents,
    MixFacts,
    describe_mixes,
    findings_of,
    read_summaries,
)
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import Selection
from convlog.store.schema import times
from convlog.store.schema.facts import STATUS_NAMES, Status

MODELS_AT_A_TIME = 250

ORDER = ("model", "status", "start_time", "size_bytes", "op_count", "min_runtime")
_OUTPUT_FIELDS = ("output_id", "size_bytes", "op_count", "quantization", "min_runtime")


@dataclass(frozen=True)
class Standing:
    """The latest conversion, and then the latest output, which is older if that one failed."""

    status: Status
    start_time: datetime
    converter: str
    converter_version: str
    cause: str
    conversion_id: str
    output_id: str | None
    size_bytes: int | None
    op_count: int | None
    quantization: str
    min_runtime: str
    findings: list[str]
    variant: str
    inactive: bool

    def __str__(self) -> str:
        return f"{self.variant or 'unknown'} ({'inactive' if self.inactive else self.status})"


@dataclass(frozen=True)
class _Counted:
    project: str
    model: str
    conversions: int


@dataclass(frozen=True)
class Model(Standing, _Counted):
    """As its failing variant stands, or else its newest. The findings are those of them all."""

    branch: str
    variants: list[Standing]
    blockers: list[Blocker]
    """The ops that block any of its variants."""


class Standings:
    """Has a place for each model on each branch. Its arrays and masks go by place."""

    def __init__(self, selection: Selection, history: History) -> None:
        self._selection, self._lines = selection, read_lines(selection, history).current
        lines, numbering, state = self._lines, self._lines.numbering, self._lines.state
        # Each place's lines are together, in the order of their variants.
        self._numbers = numbers = lines.numbers
        model, branch = numbering.model[numbers], numbering.branch[numbers]
        is_first = (np.diff(model, prepend=-1) != 0) | (np.diff(branch, prepend=-1) != 0)
        self._bounds = np.append(np.flatnonzero(is_first), len(numbers))
        self._place = np.cumsum(is_first) - 1  # of each of those lines

        def first_by(*masks: Array) -> Array:
            """Each place's first line, in the order of these masks and then the newest first."""
            keys = (
                sum(it[numbers] * (NEVER >> n) for n, it in enumerate(masks, 1))
                - state.last[numbers]
            )
            best = np.flatnonzero(keys == np.minimum.reduceat(keys, self._bounds[:-1])[self._place])
            first: Array = numbers[best[np.diff(self._place[best], prepend=-1) != 0]]
            return first

        self._lead = first_by(lines.is_inactive, ~lines.has("open_failures"))
        self.is_inactive: Array = lines.is_inactive[self._lead]
        # A model stands as its active variants do, or else as the inactive ones.
        self._counts = np.zeros(len(numbering), bool)
        self._counts[numbers] = lines.is_inactive[numbers] == self.is_inactive[self._place]
        # A failure of no known variant leaves the model's output to its newest that has one.
        has_output = lines.has("outputs") & self._counts
        newest = first_by(~has_output)
        lacks_one = (numbering.variant[self._lead] == 0) & ~has_output[self._lead]
        self._output = np.where(lacks_one & has_output[newest], newest, self._lead)

    def __len__(self) -> int:
        return len(self._lead)

    @cached_property
    def findings(self) -> dict[str, Array]:
        """By code, the models that have each."""
        rows = self._lines.where(self._counts).rows("outputs")
        outputs = self._lines.state.records.at(rows)
        mixes = describe_mixes(self._selection, outputs.distinct("mix_id")).items()
        flex = outputs.is_in("mix_id", (id_ for id_, mix in mixes if mix.needs_flex))
        custom = outputs.is_in("mix_id", (id_ for id_, mix in mixes if mix.needs_custom))
        ids, which = outputs.factorize("details_id")
        settings = read_summaries(self._selection, ids)
        having: dict[str, Array] = defaultdict(lambda: np.zeros((len(ids), 2, 2), bool))
        for (place, id_), needs in product(enumerate(ids), product((0, 1), repeat=2)):
            mix = MixFacts(needs_flex=bool(needs[0]), needs_custom=bool(needs[1]))
            for code in findings_of(settings[id_], mix):
                having[code][place, *needs] = True
        found = {code: it[which, flex * 1, custom * 1] for code, it in having.items()}
        return {code: self._having(rows[mask]) for code, mask in found.items() if mask.any()}

    def chosen(
        self, finding: str | None = None, blocker: str = "", inactive: bool = False
    ) -> Array:
        """As in the counts of findings and blockers, an inactive model has neither unless asked."""
        mask = np.ones(len(self), bool)
        if (finding or blocker) and not inactive:
            mask &= ~self.is_inactive
        if finding:
            mask &= self.findings.get(finding, False)
        if blocker:
            rows = self._lines.where(self._counts).rows("open_failures")
            failures = self._lines.state.records.at(rows)
            found = read_summaries(self._selection, failures.distinct("failure_details_id")).items()
            ids = (id_ for id_, each in found if blocker in map(str, each.blockers))
            mask &= self._having(rows[failures.is_in("failure_details_id", ids)])
        return mask

    def named(self, text: str) -> Array:
        """The models with this text in their names."""
        if not text:
            return np.ones(len(self), bool)
        names, which = self._values("model")
        return np.array([folded(text) in folded(name) for name in names], bool)[which]

    def count_models(self, mask: Array) -> int:
        return int(np.count_nonzero(np.bincount(self._lines.numbering.model[self._lead[mask]])))

    def places(self, mask: Array, order: str = "", after: tuple[str, ...] = ()) -> list[int]:
        """In that order, and then by project, model and branch, from past the names `after`."""
        places = np.flatnonzero(mask)
        model, branch = self._lines.numbering.name_ranks(self._selection, self._lead[places])
        places = places[(model * (branch.max(initial=0) + 1) + branch).argsort()]
        if after:
            places = places[bisect(places.tolist(), after, key=self._names) :]
        for field, downwards in reversed(terms(ORDER, order)) if order else ():
            ranks = self._ranks(field)[places]
            keys = np.where(ranks == 0, NEVER, -ranks if downwards else ranks)
            places = places[keys.argsort(kind="stable")]
        return list(places.tolist())

    def by_branch(self) -> tuple[list[int], list[int]]:
        """The places, the default branch's first and then the newest; and their lines."""
        numbering, lead = self._lines.numbering, self._lead
        is_other = numbering.branch[lead] != numbering.default[lead]
        _, branch = numbering.name_ranks(self._selection, lead)
        places = np.lexsort((branch, -self._lines.state.last[lead], is_other))
        return places.tolist(), self._lines_of(places).tolist()

    def variants(self, numbers: Sequence[int]) -> list[tuple[str, Standing]]:
        """Each of these lines' branch, and how it stands."""
        lines = self._lines.at(np.array(numbers, int))
        contents = self._contents(lines)
        return [(line.branch, _standing(contents, line)) for line in lines]

    def models(self, places: Sequence[int]) -> Iterator[Model]:
        counts = dict(matching(self._selection).counts("model_id")) if places else {}
        for some in batched(places, MODELS_AT_A_TIME):
            lines = self._lines.at(self._lines_of(np.array(some)))
            contents, remaining = self._contents(lines), iter(lines)
            for place in some:
                its = list(islice(remaining, self._bounds[place + 1] - self._bounds[place]))
                yield self._model(contents, place, its, counts.get(its[0].model_id, 0))

    def _model(self, contents: Contents, place: int, lines: list[Line], conversions: int) -> Model:
        standings = {line.number: _standing(contents, line) for line in lines}
        lead, output = standings[self._lead[place]], standings[self._output[place]]
        current = [line for line in lines if line.is_inactive == lead.inactive]
        failures = (fact for line in current for fact in line.open_failures)
        blockers = {each for fact in failures for each in contents.failure(fact).blockers}
        findings = {code for line in current for code in standings[line.number].findings}
        fields = vars(lead) | {name: getattr(output, name) for name in _OUTPUT_FIELDS}
        fields["findings"] = sorted(findings)
        return Model(
            *contents.model(lines[0].latest[0]),
            conversions,
            **fields,
            branch=lines[0].branch,
            variants=list(standings.values()),
            blockers=sorted(blockers, key=str),
        )

    def _ranks(self, field: str) -> Array:
        """Numbers that sort as the field does, with 0 for a blank."""
        if field in ("start_time", "size_bytes"):
            return self._column("ts" if field == "start_time" else field).astype(np.int64)
        values, which = self._values(field)
        keys = [None if each in BLANK else sort_key(field, each) for each in values]
        ranks = {key: n for n, key in enumerate(sorted(set(keys) - {None}), 1)}  # type: ignore[type-var]
        return np.array([ranks.get(key, 0) for key in keys], np.int64)[which]

    def _values(self, field: str) -> tuple[list[Any], Array]:
        """Those that occur, and which of them each place has."""
        column = {"model": "model_id", "status": "status"}.get(field, "mix_id")
        codes, which = np.unique(self._column(column), return_inverse=True)
        ids = self._lines.state.records.decode(column, codes)
        if field == "status":
            return [STATUS_NAMES[each] for each in ids], which
        if field == "model":
            names = self._selection.model_names(ids)
            return [names[each][1] for each in ids], which
        mixes = describe_mixes(self._selection, ids)
        return [getattr(mixes[each], field) for each in ids], which

    def _column(self, column: str) -> Array:
        """Of the latest output, if it is an output's; else of the latest record."""
        if column in ("size_bytes", "mix_id"):
            rows = self._lines.leading("outputs")[self._output]
        else:
            rows = self._lines.leading("latest")[self._lead]
        return np.where(rows < 0, 0, self._lines.state.records[column][rows])

    def _names(self, place: int) -> tuple[str, ...]:
        [(_, model_id, _, branch)] = self._lines.numbering.describe(self._lead[[place]])
        return *self._selection.model_names([model_id])[model_id], branch

    def _having(self, rows: Array) -> Array:
        """The models of these rows of the state's records."""
        mask = np.zeros(len(self), bool)
        mask[self._place[self._numbers.searchsorted(self._lines.state.line[rows])]] = True
        return mask

    def _lines_of(self, places: Array) -> Array:
        return self._numbers[ranges(self._bounds[places], self._bounds[places + 1])[1]]

    def _contents(self, lines: list[Line]) -> Contents:
        facts = (fact for line in lines for fact in line.latest + line.outputs + line.open_failures)
        return Contents(self._selection, facts)


def _standing(contents: Contents, line: Line) -> Standing:
    last, outputs = leading(line.latest), line.outputs
    output = leading(outputs) if outputs else None
    return Standing(
        STATUS_NAMES[last.status],
        times.to_datetime(last.ts),
        *contents.converter(last),
        cause=contents.failure(last).cause,
        conversion_id=last.id_text,
        output_id=output.id_text if output else None,
        size_bytes=output.size_bytes or None if output else None,
        op_count=contents.mix(output).op_count if output else None,
        quantization=contents.settings(output).quantization if output else "",
        min_runtime=contents.mix(output).min_runtime if output else "",
        findings=sorted({code for each in outputs for code in contents.findings(each)}),
        variant=line.variant,
        inactive=line.is_inactive,
    )
