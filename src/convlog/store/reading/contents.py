"""What some facts point at, as far as a list shows it. No long text is read."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlalchemy import func, select

from convlog.checks.findings import COMPILED_FOR_NPU, HAS_CUSTOM_OPS, NEEDS_FLEX
from convlog.store.engine.sql import lookup
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import AnyFact
from convlog.store.schema.names import name
from convlog.store.writing import mixes
from convlog.wire.messages import Conversion

CACHED_MIXES = 20_000
CACHED_BYTES = 16 * 1024 * 1024
SUMMARIES_PER_STATEMENT = 500


@dataclass(frozen=True)
class Blocker:
    op: str
    data_type: str | None
    """Set when the converter has the op, but not for this type."""

    def __str__(self) -> str:
        return f"{self.op} ({self.data_type})" if self.data_type else self.op


class Summary(NamedTuple):
    """Of a record's settings and output, or of its failure."""

    format: str
    quantization: str
    findings: frozenset[str]
    options: dict[str, str]
    tags: dict[str, str]
    cause: str
    blockers: list[Blocker]
    message: str
    fingerprint: str
    size: int  # in memory, roughly


class MixFacts(NamedTuple):
    op_count: int | None = None
    min_runtime: str = ""
    needs_flex: bool = False
    needs_custom: bool = False
    model_format: str = ""
    features: str = "[]"


_cache = ContentCache[bytes, Summary](CACHED_BYTES, lambda summary: summary.size)


class Contents:
    """Each kind is read when it is first asked for, for all the facts at once."""

    def __init__(self, selection: Selection, facts: Iterable[AnyFact]) -> None:
        self._selection, self._facts = selection, list(facts)

    def model(self, fact: AnyFact) -> tuple[str, str]:
        """Its project and name."""
        return self._models[fact.model_id]

    def variant(self, fact: AnyFact) -> tuple[str, str]:
        """Its name and format."""
        return self._variants[fact.variant_id]

    def converter(self, fact: AnyFact) -> tuple[str, str]:
        """Its name and version."""
        return self._selection.converter_names[fact.converter_id]

    def settings(self, fact: AnyFact) -> Summary:
        return self._settings[fact.details_id]

    def failure(self, fact: AnyFact) -> Summary:
        return self._failures[fact.failure_details_id]

    def mix(self, fact: AnyFact) -> MixFacts:
        return self._mixes[fact.mix_id]

    def features(self, fact: AnyFact) -> list[str]:
        return list(json.loads(self.mix(fact).features))

    def findings(self, fact: AnyFact) -> list[str]:
        return findings_of(self.settings(fact), self.mix(fact))

    @cached_property
    def _models(self) -> dict[int, tuple[str, str]]:
        return self._selection.model_names(fact.model_id for fact in self._facts)

    @cached_property
    def _variants(self) -> dict[int, tuple[str, str]]:
        ids = (fact.variant_id for fact in self._facts)
        return self._selection.find(tables.variants, ids, "name", "model_format")

    @cached_property
    def _mixes(self) -> dict[int, MixFacts]:
        return describe_mixes(self._selection, (fact.mix_id for fact in self._facts))

    @cached_property
    def _settings(self) -> dict[bytes, Summary]:
        return read_summaries(self._selection, (fact.details_id for fact in self._facts))

    @cached_property
    def _failures(self) -> dict[bytes | None, Summary]:
        return read_failures(self._selection, (fact.failure_details_id for fact in self._facts))


def findings_of(settings: Summary, mix: MixFacts) -> list[str]:
    """A bare log brings none, but its ops tell two."""
    stated = settings.findings
    # The part compiled for an NPU is a custom op too, but needs no kernel.
    custom = mix.needs_custom and COMPILED_FOR_NPU not in stated
    return sorted(stated.union([NEEDS_FLEX] * mix.needs_flex, [HAS_CUSTOM_OPS] * custom))


def describe_mixes(selection: Selection, ids: Iterable[int]) -> dict[int, MixFacts]:
    """The id 0, which is no mix, has the defaults."""

    def read(some: list[int]) -> dict[int, MixFacts]:
        rows = selection.find(tables.mixes, some, *MixFacts._fields)
        return {id_: MixFacts(*row) for id_, row in rows.items()}

    return {0: MixFacts()} | dict(_mixes(mixes.OP_TABLE_ID).items(filter(None, ids), read))


@lru_cache(maxsize=1)
def _mixes(op_table: int) -> ContentCache[int, MixFacts]:
    """The lowest runtime follows from the op table too, and not from the mix's id alone."""
    return ContentCache(CACHED_MIXES, lambda _: 1)


def read_summaries(selection: Selection, ids: Iterable[bytes | None]) -> dict[bytes, Summary]:
    short, whole = tables.summaries, tables.details

    def read(some: list[bytes]) -> dict[bytes, Summary]:
        query = select(short.c.details_id, func.coalesce(short.c.body, whole.c.body))
        query = query.select_from(lookup(short, whole, "details_id"))
        query = query.where(short.c.details_id.in_(some), *selection.in_projects(short))
        return {id_: _parse(body) for id_, body in dict(selection.rows(query)).items()}

    return dict(_cache.items(filter(None, ids), read, SUMMARIES_PER_STATEMENT))


def read_failures(selection: Selection, ids: Iterable[bytes | None]) -> dict[bytes | None, Summary]:
    """None, which is no failure, has an empty one."""
    return dict([(None, _NO_FAILURE), *read_summaries(selection, ids).items()])


def _parse(body: bytes) -> Summary:
    record = Conversion.FromString(body)
    output, failure = record.output, record.failure
    blockers = (Blocker(name(b.op), name(b.data_type) or None) for b in failure.blockers)
    return Summary(
        output.format,
        output.quantization,
        frozenset(finding.code for finding in output.findings),
        dict(record.options),
        dict(sorted(record.tags.items())),
        failure.cause,
        list(dict.fromkeys(blockers)),
        failure.message,
        failure.fingerprint,
        size=1_000 + 4 * len(body),
    )


_NO_FAILURE = _parse(b"")
