"""Holds each variant's latest output to its own project's runtime profiles."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np
from sqlalchemy import select

from convlog.runtimes.micro import refused_in_log
from convlog.runtimes.profiles import Profile
from convlog.store.columns.dictionary import Array
from convlog.store.engine.sql import batched
from convlog.store.history.lines import Entry, History, active_lines
from convlog.store.managed import runtimes
from convlog.store.questions.ops import Op
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.contents import describe_mixes
from convlog.store.reading.mixes import OpCount, read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import SUCCEEDED
from convlog.store.schema.tables import graphs
from convlog.store.writing.graphs import read_body

GRAPHS_PER_STATEMENT = 200
ROWS_AT_A_TIME = 250

Reason = Literal["no_output", "no_ops", "no_profile"]

_refusals = ContentCache[bytes, list[str]](8 * 1024 * 1024, lambda ops: 200 + 60 * len(ops))


@dataclass(frozen=True)
class MissingOp(Op):
    version: int | None

    def __str__(self) -> str:
        if self.kind == "builtin":
            return f"{self.op} v{self.version}" if self.version else self.op
        return f"{self.op} ({self.kind})"


@dataclass(frozen=True)
class Verdict:
    project: str
    model: str
    variant: str
    conversion_id: str
    min_runtime: str
    runtime: str
    loads: bool
    ops: list[MissingOp]
    """The op versions that the runtime lacks."""
    features: list[str]
    """The features of the file that it lacks."""
    branch: str
    basis: Literal["looked_up"] = "looked_up"
    """In a table of ops. /v1/trials has what was tried on a real runtime."""
    features_known: bool = True
    """False for a bare log, and for a record from before convlog 0.3: its ops alone were judged."""


@dataclass(frozen=True)
class Unjudged:
    project: str
    model: str
    variant: str
    branch: str
    conversion_id: str
    reason: Reason
    """It never converted; its record lists no ops; or no profile is for its format and project."""


class Judged:
    """Its sequences hold rows of the state's records, in the order of their names.

    They are views of arrays: as lists, they would take five times the memory.
    """

    def __init__(
        self, selection: Selection, names: Sequence[str], history: History, inactive: bool = False
    ) -> None:
        self._selection = selection
        self._profiles = [runtimes.runtime_by_project(selection, name) for name in names]
        self._lines = active_lines(selection, history, inactive)
        self._rows = self._lines.by_name(self._lines.rows("outputs"))
        self._outputs = outputs = self._lines.state.records.taken(self._rows)
        self._mix_ids, self._mix = outputs.factorize("mix_id")
        self._mixes = read_mixes(selection, self._mix_ids)
        self._about = describe_mixes(selection, self._mix_ids)
        micro = {id_ for each in self._profiles for id_, profile in each.items() if profile.micro}
        on_micro = filter(None, outputs.having(project_id=micro).distinct("graph_id"))
        read = partial(_read_refusals, selection)
        self._refusals = dict(_refusals.items(on_micro, read, GRAPHS_PER_STATEMENT))
        # By output and runtime: 1 if it loads, 0 if not, and -1 if the runtime does not apply.
        self._loads = np.array([self._judge(each) for each in self._profiles]).T

    @property
    def outputs(self) -> Sequence[int]:
        """Those that some runtime applies to."""
        return self._rows[(self._loads >= 0).any(axis=1)].data

    @property
    def stopped(self) -> Sequence[int]:
        """Those that some runtime does not load. The fewer that do, the earlier."""
        stopped = (self._loads == 0).any(axis=1)
        order = (self._loads[stopped] == 1).sum(axis=1).argsort(kind="stable")
        rows: Array = self._rows[stopped][order]
        return rows.data

    @property
    def left_out(self) -> Sequence[int]:
        """The other outputs, and the latest record of each variant that has none."""
        never = self._lines.current.where(~self._lines.has("outputs")).numbers
        others = self._rows[(self._loads < 0).all(axis=1)]
        rows = np.concatenate([others, self._lines.leading("latest")[never]])
        return self._lines.by_name(rows).data

    @property
    def loading(self) -> list[tuple[int, int]]:
        """For each runtime, how many outputs load, and of how many."""
        return [(int((each == 1).sum()), int((each >= 0).sum())) for each in self._loads.T]

    def verdicts(self, rows: Sequence[int]) -> Iterator[list[Verdict | None]]:
        """For each output, a verdict from each runtime, or None from one that does not apply."""
        for entry, model in self._entries(rows):
            project_id = entry.fact.project_id
            yield [self._verdict(each.get(project_id), entry, model) for each in self._profiles]

    def reasons(self, rows: Sequence[int]) -> Iterator[Unjudged]:
        for (fact, variant, branch), model in self._entries(rows):
            reason: Reason = "no_profile" if fact.mix_id else "no_ops"
            reason = reason if fact.status == SUCCEEDED else "no_output"
            yield Unjudged(*model, variant, branch, fact.id_text, reason)

    @cached_property
    def _alike(self) -> list[list[OpCount]]:
        """The mixes' ops, in groups that differ only in how often they occur, and on what types."""
        groups = defaultdict(list)
        for count in set().union(*(self._mixes[id_].counts for id_ in self._mix_ids)):
            lowest = count.forms[0][0]  # which is 0 if any is unknown
            groups[count.op_id, count.versions, lowest].append(count)
        return list(groups.values())

    def _judge(self, profiles: dict[int, Profile]) -> Array:
        loads = np.full(len(self._rows), -1, np.int8)
        # Most projects share a profile, so each is asked once.
        for profile in {id(each): each for each in profiles.values()}.values():
            projects = (id_ for id_, each in profiles.items() if each is profile)
            rows = self._outputs.is_in("project_id", projects)
            loads[rows] = self._judge_mixes(profile, self._mix[rows])
            if profile.micro:
                graphs = (id_ for id_, ops in self._refusals.items() if ops)
                refused = (id_ for id_ in graphs if self._refused(profile, id_))
                loads[rows & (loads > 0) & self._outputs.is_in("graph_id", refused)] = 0
        return loads

    def _judge_mixes(self, profile: Profile, places: Array) -> Array:
        ops = {it for alike in self._alike if self._missing(profile, alike[0]) for it in alike}
        lacks = cache(lambda features: profile.lacks(json.loads(features)))
        loads = np.full(len(self._mix_ids), -1, np.int8)
        for place in np.flatnonzero(np.bincount(places)).tolist():
            mix = self._about[id_ := self._mix_ids[place]]
            if mix.model_format == profile.model_format:
                loads[place] = ops.isdisjoint(self._mixes[id_].counts) and not lacks(mix.features)
        return loads[places]

    def _verdict(
        self, profile: Profile | None, entry: Entry, model: tuple[str, str]
    ) -> Verdict | None:
        fact, mix = entry.fact, self._about[entry.fact.mix_id]
        if not profile or profile.model_format != mix.model_format:
            return None
        counts = self._mixes[fact.mix_id].counts
        ops = sorted((op for each in counts for op in self._missing(profile, each)), key=_order)
        ops += self._refused(profile, fact.graph_id or b"") if profile.micro else []
        has = json.loads(mix.features)
        features = profile.lacks(has)
        # Records gained their features and their content hash in the same release.
        known = bool(fact.has_content_hash or mix.model_format != "tflite" or has)
        output = *model, entry.variant, fact.id_text, mix.min_runtime
        result = profile.name, not (ops or features), ops, features, entry.branch
        return Verdict(*output, *result, features_known=known)

    def _missing(self, profile: Profile, count: OpCount) -> list[MissingOp]:
        op, kind, _ = self._selection.op_names[count.op_id]
        versions = {version for version, _, _ in count.forms}
        return [
            MissingOp(op, kind, v or None) for v in versions if not profile.supports(op, kind, v)
        ]

    def _refused(self, profile: Profile, graph_id: bytes) -> list[MissingOp]:
        """Micro's kernels also refuse some types and ranks, which only the graph tells."""
        return [
            MissingOp(op, "builtin", None) for op in self._refusals[graph_id] if op in profile.ops
        ]

    def _entries(self, rows: Sequence[int]) -> Iterator[tuple[Entry, tuple[str, str]]]:
        for some in batched(rows, ROWS_AT_A_TIME):
            entries = self._lines.entries(some)
            names = self._selection.model_names(each.fact.model_id for each in entries)
            yield from ((each, names[each.fact.model_id]) for each in entries)


def _read_refusals(selection: Selection, ids: list[bytes]) -> dict[bytes, list[str]]:
    query = select(graphs.c.graph_id, graphs.c.body).where(*selection.in_projects(graphs))
    return {
        id_: sorted({refusal.op for refusal in refused_in_log(read_body(body))})
        for id_, body in dict(selection.rows(query.where(graphs.c.graph_id.in_(ids)))).items()
    }


def _order(op: MissingOp) -> tuple[str, str, int]:
    return op.op, op.kind, op.version or 0
