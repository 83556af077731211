"""Gives each line a number. A line is one model's variant on one branch.

One may be several rows of `lines`, which also tell apart formats, CI's records from others, and
the default branch from no branch. So a change of a project's settings rewrites nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame, distinct_rows
from convlog.store.columns.timelines import NEVER, Timelines, Times, ranges
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import EVERY_BRANCH, read_projects
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables

UNKNOWN_VARIANT = ""
ROWS_AT_A_TIME = 50_000

Builds = dict[tuple[int, str], dict[str, int]]  # by a model's id and a branch, then by variant


def numbering(selection: Selection) -> "Numbering":
    selection = selection.keeping("project", "model", "branch").without("failure_id")
    return selection.once(("numbering", selection.key), lambda: Numbering(selection))


class Numbering:
    """The lines on the chosen branches, and the same models' lines on the default branch.

    Its arrays go by number. The variants of a model on a branch are together, the unknown first.
    """

    def __init__(self, selection: Selection) -> None:
        records, branches = matching(selection.where(branch=None)), selection.filters.get("branch")
        self._dictionaries = records.index.dictionaries
        codes = records.distinct_codes("line_id")
        table = records.index.lines.columns(selection.connection, codes)
        kept, branch, default = self._choose(selection, table, codes)
        codes = codes[kept]
        variant, self._variant_names = self._rank_variants(selection, table["variant_id"][codes])
        self._sizes = len(self._dictionaries["branch"]), len(self._variant_names)

        keys = self._key(table["model_id"][codes], branch[kept], variant)
        first, numbers = distinct_rows([keys])
        self._keys = keys[first]
        self._by_code = np.full(len(table["model_id"]) + 1, -1, np.int32)  # the last is for -1
        self._by_code[codes] = numbers
        # These hold codes, but for the variant, which is a place in the order of their names.
        self.project = table["project_id"][codes[first]]
        self.model = table["model_id"][codes[first]]
        self.branch, self.default = branch[kept[first]], default[kept[first]]
        self.variant = variant[first]
        self.is_chosen = self._is_chosen(branches, self.branch, self.default)

    def __len__(self) -> int:
        return len(self._keys)

    def of(self, frame: Frame) -> Array:
        """Each row's line, or -1."""
        return frame.look_up("line_id", self._by_code)

    def of_ids(self, line_ids: Iterable[int]) -> list[int]:
        codes = self._dictionaries["line_id"].find(line_ids)
        return list(self._by_code[np.minimum(codes, len(self._by_code) - 1)].tolist())

    def ids(self, lines: Array) -> list[int]:
        """Their rows of `lines`."""
        return self._dictionaries["line_id"].decode(np.flatnonzero(self.mask(lines)[self._by_code]))

    def mask(self, lines: Array) -> Array:
        """By number, with one place more, so that -1 finds False."""
        found = np.zeros(len(self) + 1, bool)
        found[lines] = True
        found[-1] = False
        return found

    def having(self, frame: Frame) -> Array:
        """Whether each line has a record in the frame."""
        return self.mask(self._by_code.take(frame.distinct_codes("line_id"), mode="clip"))[:-1]

    def records(self, frame: Frame, lines: Array) -> Frame:
        """The frame's rows that are on these lines, given as a mask."""
        return frame.choose("line_id", np.append(lines, False).take(self._by_code))

    def timelines(self, selection: Selection, lines: Array, after: Times = 0) -> Timelines:
        """Of these lines, each from after its time at least."""
        start, frame = np.full(len(self) + 1, NEVER), matching(selection)
        np.minimum.at(start, lines, after)
        records = Frame(frame.index, [])
        for piece in frame.newest_first(ROWS_AT_A_TIME):
            records = piece.where(piece["ts"] > start[self.of(piece)]) + records
        return Timelines(records, self.of(records))

    def related(self, lines: Array) -> tuple[Array, Array]:
        """Pairs of a place in `lines` and a line whose success fixes that one's failures.

        That is itself; or, for the unknown variant, any of its model's on the branch.
        """
        ends = self._keys.searchsorted(self._keys[lines] + len(self._variant_names))
        return ranges(lines, np.where(self.variant[lines] == 0, ends, lines + 1))

    def find(self, lines: Array, branch: Array, variant: Array | int) -> Array:
        """For each, its model's line with that branch and variant, or -1."""
        keys = self._key(self.model[lines], branch, variant)
        found = np.minimum(self._keys.searchsorted(keys), len(self) - 1)
        return np.where(self._keys[found] == keys, found, -1)

    def describe(self, lines: Array) -> Iterator[tuple[int, int, str, str]]:
        """The ids of each one's project and model, its variant and its branch."""
        return zip(
            self._dictionaries["project_id"].decode(self.project[lines]),
            self._dictionaries["model_id"].decode(self.model[lines]),
            self._variant_names[self.variant[lines]].tolist(),
            self._dictionaries["branch"].decode(self.branch[lines]),
            strict=True,
        )

    def builds(self, lines: Array) -> Builds:
        found: Builds = defaultdict(dict)
        about = self.describe(lines)
        for line, (_, model_id, variant, branch) in zip(lines.tolist(), about, strict=True):
            found[model_id, branch][variant] = line
        return found

    def name_ranks(self, selection: Selection, lines: Array) -> tuple[Array, Array]:
        """Numbers that sort as each one's project and model do, and as its branch does."""
        codes = np.flatnonzero(np.bincount(self.model[lines]))
        ids = self._dictionaries["model_id"].decode(codes)
        names = list(map(selection.model_names(ids).__getitem__, ids))
        ranks = np.zeros(codes.max(initial=0) + 1, np.int64)
        ranks[codes[sorted(range(len(ids)), key=names.__getitem__)]] = np.arange(len(ids))
        return ranks[self.model[lines]], self._dictionaries["branch"].ranks(self.branch[lines])

    def name_keys(self, selection: Selection, lines: Array) -> Array:
        """Numbers that sort as each one's project, model, variant and branch do."""
        model, branch = self.name_ranks(selection, lines)
        variant = model * len(self._variant_names) + self.variant[lines]
        keys: Array = variant * (branch.max(initial=0) + 1) + branch
        return keys

    def _choose(
        self, selection: Selection, table: dict[str, Array], codes: Array
    ) -> tuple[Array, Array, Array]:
        """The places in `codes` of the rows to keep; each row's branch; its project's default."""
        projects, project = read_projects(selection), table["project_id"][codes]
        by_project = self._dictionaries["project_id"].table
        names = self._dictionaries["branch"].encode(p.default_branch for p in projects.values())
        default = by_project(dict(zip(projects, names.tolist(), strict=True))).take(project)
        branch = table["branch"][codes]
        branch = np.where(branch == 0, default, branch)
        is_default = branch == default
        counts = project != 0  # None, if the row has just been deleted.
        if ci_only := {id_: 1 for id_, each in projects.items() if each.ci_only}:
            counts &= table["from_ci"][codes] | ~is_default | (by_project(ci_only)[project] == 0)
        is_chosen = counts & self._is_chosen(selection.filters.get("branch"), branch, default)
        if "branch" in selection.filters:
            model = table["model_id"][codes]
            is_chosen |= counts & is_default & np.isin(model, model[is_chosen], kind="table")
        return np.flatnonzero(is_chosen), branch, default

    def _is_chosen(self, names: list[str] | None, branch: Array, default: Array) -> Array:
        if not names:
            return np.equal(branch, default)
        is_named = np.isin(branch, self._dictionaries["branch"].find(names))
        return is_named | (EVERY_BRANCH in names)

    def _rank_variants(self, selection: Selection, codes: Array) -> tuple[Array, Array]:
        """For each, the place of its name in the list that is returned too."""
        ids = self._dictionaries["variant_id"]
        distinct = ids.decode(np.flatnonzero(np.bincount(codes)))
        found = selection.find(tables.variants, distinct, "name")
        names = sorted({UNKNOWN_VARIANT, *(name for (name,) in found.values())})
        places = {name: place for place, name in enumerate(names)}
        ranks = ids.table({id_: places[name] for id_, (name,) in found.items()})
        return ranks.take(codes), np.array(names, object)

    def _key(self, model: Array, branch: Array, variant: Array | int) -> Array:
        keys: Array = (model.astype(np.int64) * self._sizes[0] + branch) * self._sizes[1] + variant
        return keys
