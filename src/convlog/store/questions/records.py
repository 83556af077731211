"""Single conversions: lists of them, and one put back together."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import LargeBinary, literal_column, or_, select

from convlog.errors import ConvlogError
from convlog.store.columns.frame import Frame
from convlog.store.columns.paging import Position, pages
from convlog.store.engine.sql import Condition
from convlog.store.history.previous import previous_facts
from convlog.store.questions.declare import Paging, question
from convlog.store.reading.assemble import assemble, own_fields
from convlog.store.reading.contents import Blocker, Contents
from convlog.store.reading.matching import matching, whole
from convlog.store.reading.selection import NotFound, Selection
from convlog.store.reading.suggestions import MAX_NAMES_COMPARED, unknown_name
from convlog.store.reading.values import parse_hash, parsed
from convlog.store.schema import identity, tables, times
from convlog.store.schema.facts import STATUS_NAMES, Fact, Status
from convlog.store.schema.names import name as stored_name
from convlog.store.schema.tables import conversions
from convlog.store.writing.lines import origin_of
from convlog.store.writing.texts import cut
from convlog.wire.messages import Conversion
from convlog.wire.text import clean

COLUMNS = "id project model start_time commit job_url variant branch status"

_Id = Annotated[int, Field(ge=0, lt=2**63)]
_POSITION = _Id, uuid.UUID, _Id
Hash = Annotated[
    str | None, Field(description="The output's SHA-256 or content hash, or its first 8 digits.")
]
Fingerprint = Annotated[str | None, Field(description="Only the conversions with this failure.")]


@dataclass(frozen=True)
class Record:
    """One conversion, as a list shows it."""

    id: str
    project: str
    model: str
    status: Status
    start_time: datetime
    received_time: datetime
    duration_seconds: float | None
    converter: str
    converter_version: str
    run_id: str
    variant: str
    format: str
    size_bytes: int | None
    op_count: int | None
    quantization: str
    min_runtime: str
    findings: list[str]
    hash: str
    cause: str
    blockers: list[Blocker]
    fingerprint: str
    commit: str
    branch: str
    job_url: str
    tags: dict[str, str]
    model_format: str
    """Unlike `format`, a failure has one too."""
    base_branch: str
    from_ci: bool
    content_hash: str
    """Of the graph and weights alone, so it survives added metadata."""
    source_hash: str
    """If a model file went in, the `hash` of the conversion that made it."""


def position(record: Record) -> tuple[int, str, int]:
    """Where a record stands in a list."""
    return times.from_datetime(record.start_time), record.id, identity.project_id(record.project)


@question("/conversions", "conversions", "conversions", columns=COLUMNS, key=position)
def list_conversions(
    selection: Selection,
    hash: Hash = None,
    fingerprint: Fingerprint = None,
    paging: Paging = Paging(),
) -> Iterator[Record]:
    """Conversions, newest first. `hash` leads from a file back to its commit."""
    return read_records(selection, _listed(selection, hash, fingerprint), paging)


def count_conversions(
    selection: Selection, hash: Hash = None, fingerprint: Fingerprint = None
) -> int:
    """How long that list is."""
    return len(_listed(selection, hash, fingerprint))


def _listed(selection: Selection, hash: Hash, fingerprint: Fingerprint) -> Frame:
    if fingerprint:
        selection = selection.only(failure_id=[identity.failure_id(stored_name(fingerprint))])
    return matching(selection, *([has_hash(parsed("hash", parse_hash, hash))] if hash else []))


def has_hash(start: bytes) -> Condition:
    return or_(*(_starts_with(column, start) for column in tables.HASH_PREFIXES))


def start_of(paging: Paging) -> Position | None:
    """The `position` that a page of conversions starts from, as the facts hold it."""
    key = paging.key(*_POSITION)
    return (key[0], key[1].bytes, key[2]) if key else None


def read_records(selection: Selection, records: Frame, paging: Paging) -> Iterator[Record]:
    for facts in pages(records, start_of(paging), paging.size, oldest_first=paging.backward):
        yield from describe(selection, whole(selection, facts))


def _starts_with(column: str, digits: bytes) -> Condition:
    indexed = literal_column(tables.HASH_PREFIXES[column], LargeBinary)
    exact = conversions.c[column].between(digits, digits.ljust(32, b"\xff"))
    return (indexed == digits[: tables.HASH_PREFIX_BYTES]) & exact


@question(
    "/models/{name}/timeline",
    "models",
    "model_timeline",
    columns="id variant start_time status converter_version size_bytes op_count min_runtime cause"
    " commit branch",
    key=position,
)
def model_timeline(
    selection: Selection,
    name: str,
    hash: Hash = None,
    fingerprint: Fingerprint = None,
    paging: Paging = Paging(),
) -> Iterator[Record]:
    """One model's conversions, newest first."""
    if list(selection.filters.get("model", ())) not in ([], [stored_name(name)]):
        raise ConvlogError("model: the path names the model already")
    return list_conversions(one_model(selection, name), hash, fingerprint, paging)


def newest(selection: Selection, count: int, **more: Any) -> list[Record]:
    return list(islice(list_conversions(selection, **more, paging=Paging(size=count)), count))


def previous(selection: Selection, records: list[Record]) -> dict[str, Record]:
    """By id: the record that each of one project's follows on its line, if any."""
    if not records:
        return {}
    own = selection.keeping().where(project=[records[0].project])
    ids = [uuid.UUID(record.id).bytes for record in records]
    query = select(conversions).where(conversions.c.id.in_(ids), *own.conditions())
    found = previous_facts(own, [Fact(*row) for row in own.rows(query)])
    earlier = describe(own, list(found.values()))
    return {str(uuid.UUID(bytes=id_)): each for id_, each in zip(found, earlier, strict=True)}


def one_model(selection: Selection, name: str) -> Selection:
    """Raises unless the model is on record, in one project."""
    name = stored_name(name)
    found = selection.names(tables.models, "project_id", named=[name]).values()
    if not found:
        if selection.projects and not selection.project_names:
            others = selection.where(project=selection.readable).project_names.values()
            raise NotFound(unknown_name("project", selection.projects[0], others).message)
        known = select(tables.models.c.name).where(*selection.in_projects(tables.models))
        names = (row.name for row in selection.rows(known.limit(MAX_NAMES_COMPARED)))
        raise NotFound(unknown_name("model", name, names).message)
    if len(found) > 1:
        projects = ", ".join(sorted(selection.project_names[id_] for (id_,) in found))
        raise ConvlogError(f"project: several have a model named {name!r} ({projects}); name one")
    return selection.where(model=[name])


def find_fact(selection: Selection, id: uuid.UUID) -> Fact:
    query = select(conversions).where(conversions.c.id == id.bytes, *selection.conditions())
    facts = [Fact(*row) for row in selection.rows(query)]
    if not facts:
        raise NotFound(f"there is no conversion {id}")
    if len(facts) > 1:
        projects = ", ".join(sorted(selection.project_names[fact.project_id] for fact in facts))
        raise ConvlogError(f"project: {id} is in several ({projects}); name one")
    return facts[0]


def find_record(selection: Selection, id: uuid.UUID) -> tuple[Record, Conversion]:
    fact = find_fact(selection, id)
    [record] = describe(selection, [fact])
    return record, assemble(selection.connection, fact, record.project, record.model)


def describe(
    selection: Selection, facts: list[Fact], contents: Contents | None = None
) -> list[Record]:
    contents = contents or Contents(selection, facts)
    return [_record(contents, fact) for fact in facts]


def _record(contents: Contents, fact: Fact) -> Record:
    own, mix = own_fields(fact), contents.mix(fact)
    settings, failure = contents.settings(fact), contents.failure(fact)
    variant, model_format = contents.variant(fact)
    origin = origin_of(own.ci)
    return Record(
        own.id,
        *contents.model(fact),
        STATUS_NAMES[fact.status],
        times.to_datetime(fact.ts),
        times.to_datetime(fact.received),
        None if fact.duration is None else fact.duration / times.SECOND,
        *contents.converter(fact),
        run_id=cut(own.run_id),
        variant=variant,
        format=settings.format,
        size_bytes=fact.size_bytes or None,
        op_count=mix.op_count,
        quantization=settings.quantization,
        min_runtime=mix.min_runtime,
        findings=contents.findings(fact),
        hash=cut(clean(own.log.model_hash)),
        cause=failure.cause,
        blockers=failure.blockers,
        fingerprint=failure.fingerprint,
        commit=cut(own.ci.commit),
        branch=origin.branch,
        job_url=cut(own.ci.job_url),
        tags=settings.tags,
        model_format=model_format,
        base_branch=origin.base_branch,
        from_ci=origin.from_ci,
        content_hash=cut(own.output.content_hash),
        source_hash=cut(own.source_hash),
    )
