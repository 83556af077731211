"""Which of many records have attachments, and what their trials found, from the column index.

attachments.py has the rules, and is asked wherever they could make a difference.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from convlog.store.columns.dictionary import Array, whole_bytes
from convlog.store.columns.frame import Frame, count_rows
from convlog.store.columns.index import index_of, link_keys
from convlog.store.columns.timelines import ranges
from convlog.store.engine.sql import batched
from convlog.store.reading.attachments import Kind, read_latest
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.matching import whole
from convlog.store.reading.selection import Selection
from convlog.store.schema import identity
from convlog.store.schema.trials import TrialSummary, summary_of

ROWS_AT_A_TIME = 250
MAX_FILTER_BITS = 22

_summaries = ContentCache[int, TrialSummary](8 * 1024 * 1024, lambda it: 4 * len(repr(it)))


class Tried(NamedTuple):
    """Its arrays have an entry for the latest trial of each record on each target."""

    row: Array
    summary: Array  # a place in `summaries`
    summaries: list[TrialSummary]


def targets_used(selection: Selection) -> list[str]:
    """Those on which anything of the chosen projects has been tried, on any branch."""
    return sorted(_attachments(selection, ["trial"]).distinct("target"))


def with_attachments(
    selection: Selection, pieces: Iterable[Frame], kinds: Sequence[Kind]
) -> Iterator[Frame]:
    """Of each piece, the records that may have some. Most have none."""
    attachments = _attachments(selection, kinds)
    if attachments:
        marks = _marks(attachments["subject"], attachments["content_hash"])
        for piece in pieces:
            yield piece.where(np.any([_is_marked(k, marks) for _, k in _links(piece)], axis=0))


def read_tried(selection: Selection, records: Frame) -> Tried:
    trials = _attachments(selection, ["trial"])
    if not (trials and records):
        return Tried(np.zeros(0, int), np.zeros(0, int), [])
    row, code, is_settled = _candidates(records, trials)
    codes, first, place = np.unique(code[is_settled], return_index=True, return_inverse=True)
    digests, settled = trials.decode("summary", codes), row[is_settled]
    examples = dict(zip(digests, settled[first].tolist(), strict=True))

    def read(some: list[int]) -> dict[int, TrialSummary]:
        rows = (examples[digest] for digest in some)
        return {hash(it): it for _, it in _exactly(selection, records, rows)}

    known = dict(_summaries.items(digests, read))
    # Citus has no snapshot across its workers, so an example may have changed just now.
    is_known = np.array([each in known for each in digests], bool)
    unsettled = np.union1d(row[~is_settled], settled[~is_known[place]])
    kept = ~np.isin(settled, unsettled)
    others = list(_exactly(selection, records, unsettled.tolist()))
    summaries = [known[each] for each in digests if each in known]
    places = (is_known.cumsum() - 1)[place[kept]], len(summaries) + np.arange(len(others))
    rows = settled[kept], np.array([row for row, _ in others], int)
    return Tried(np.concatenate(rows), np.concatenate(places), summaries + [s for _, s in others])


def _candidates(records: Frame, trials: Frame) -> tuple[Array, Array, Array]:
    """Pairs of a record's row and a summary's code, and whether each is sure to be the latest.

    It is if the trial names the record or its file, and no trial on that target says otherwise.
    """
    found = []
    for link, keys in _links(records):
        near = trials.where(_is_marked(trials[link], _marks(keys)))
        # A file may have been built and tried thousands of times, mostly with the same result.
        named, key = np.unique(near[link], return_inverse=True)
        (key, target, code), _ = count_rows([key, near["target"], near["summary"]])
        [rows] = _is_marked(keys, _marks(named)).nonzero()
        which, at = ranges(*(named[key].searchsorted(keys[rows], s) for s in ("left", "right")))
        found.append((rows[which], target[at], code[at], np.full(len(at), link != "subject")))
    columns = [np.concatenate(each) for each in zip(*found, strict=True)]
    (row, target, code, by_content), _ = count_rows(columns)
    is_first = np.any([np.diff(each, prepend=-1) for each in (row, target, code)], axis=0)
    row, target, code, by_content = (each[is_first] for each in (row, target, code, by_content))
    has_rival = np.append((np.diff(row) == 0) & (np.diff(target) == 0), False)[: len(row)]
    return row, code, (by_content == 0) & ~has_rival & ~np.roll(has_rival, 1)


def _exactly(
    selection: Selection, records: Frame, rows: Iterable[int]
) -> Iterator[tuple[int, TrialSummary]]:
    for some in batched(set(rows), ROWS_AT_A_TIME):
        facts = records.facts_at(np.array(some))
        row_of = {fact[:2]: row for fact, row in zip(facts, some, strict=True)}
        for fact, latest in read_latest(selection, whole(selection, facts), ["trial"]).items():
            for stored in latest.trials.values():
                yield row_of[fact[:2]], summary_of(stored.message.trial)


def _attachments(selection: Selection, kinds: Sequence[Kind]) -> Frame:
    def read() -> Frame:
        index = index_of(selection.connection)
        frame = Frame(index, ((it, None) for it in index.attachments.blocks(selection.connection)))
        if selection.projects:
            frame = frame.having(project_id=map(identity.project_id, selection.projects))
        if selection.until is not None:
            frame = frame.where(frame["ts"] < selection.until)
        return frame.having(kind=kinds).gathered()

    return selection.once(("attachments", *kinds, selection.keeping("project", "until").key), read)


def _links(records: Frame) -> Iterator[tuple[str, Array]]:
    """Columns of attachments, each with the key by which it would name each record."""
    projects = records.index.dictionaries["project_id"].ids(records["project_id"])
    yield "subject", link_keys(whole_bytes(records["id"]).tolist(), projects)
    yield "subject", records["file_hash"]
    yield "content_hash", records["content_hash"]


def _marks(*keys: Array) -> Array:
    """A Bloom filter with one hash function, which spares most keys a search."""
    marks = np.zeros(2 ** min((8 * sum(map(len, keys))).bit_length(), MAX_FILTER_BITS), bool)
    for some in keys:
        marks[some & (len(marks) - 1)] = True
    return marks


def _is_marked(keys: Array, marks: Array) -> Array:
    found: Array = marks.take(keys & (len(marks) - 1)) & (keys != 0)
    return found
