"""What differed between a model's last failure and the success that followed it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import FromClause, Subquery, func, select

from convlog.store import tables
from convlog.store.queries.failures import failed, history
from convlog.store.queries.filters import STATUS_NUMBERS
from convlog.store.queries.scope import Scope
from convlog.store.sql import join, same
from convlog.store.tables import conversions
from convlog.wire.messages import Conversion

MAX_EXAMPLES = 5

Kind = Literal["converter", "converter_version", "option", "model"]
# What changed: its kind, the option's name, and the values before and after.
Change = tuple[Kind, str | None, str | None, str | None]


@dataclass(frozen=True)
class Fix:
    change: Kind
    """`model` when converter and options were the same, so that the model must have changed."""
    option: str | None
    before: list[str | None]
    after: str | None
    """Null for an option that was no longer set."""
    models: int
    only_change: int
    """Those of the models for which nothing else changed."""
    example_models: list[str]


def list_fixes(scope: Scope, fingerprint: str) -> list[Fix]:
    # The success is looked for whatever the filter, since it is the difference that matters.
    anywhere = history(scope).but(converters=(), converter_versions=(), tags=())
    pairs = _failure_then_success(scope, anywhere, fingerprint)
    before = _settings(scope, pairs, "failed_at", *failed(fingerprint), *scope.matching())
    after = _settings(scope, pairs, "fixed_at", *_succeeded(anywhere, conversions))

    fixed: dict[tuple[Kind, str | None, str | None], list[Any]] = defaultdict(list)
    for model_id, new in after.items():
        changes = _changes(before[model_id], new)
        for kind, option, old_value, new_value in changes:
            name = scope.model_names[model_id][1]
            fixed[kind, option, new_value].append((name, old_value, len(changes) == 1))
    fixes = (
        Fix(
            change=kind,
            option=option,
            before=sorted({old for _, old, _ in models}, key=str) if kind != "model" else [],
            after=after,
            models=len(models),
            only_change=sum(only for _, _, only in models),
            example_models=sorted(name for name, _, _ in models)[:MAX_EXAMPLES],
        )
        for (kind, option, after), models in fixed.items()
    )
    return sorted(
        fixes, key=lambda f: (-f.models, -f.only_change, f.change, str(f.option), str(f.after))
    )


def _succeeded(scope: Scope, facts: FromClause) -> list[Any]:
    return [facts.c.status == STATUS_NUMBERS["succeeded"], *scope.matching(facts)]


def _failure_then_success(scope: Scope, anywhere: Scope, fingerprint: str) -> Subquery:
    """For each model, when it last hit the failure and later converted, and when that was."""
    c, later = conversions.c, conversions.alias()
    next_success = (
        select(later.c.ts)
        .where(
            same(later, conversions, "model_id"), later.c.ts > c.ts, *_succeeded(anywhere, later)
        )
        .order_by(later.c.ts)
        .limit(1)
        .scalar_subquery()
    )
    hits = select(c.project_id, c.model_id, c.ts, next_success.label("fixed_at"))
    each = hits.where(*failed(fingerprint), *scope.matching()).offset(0).subquery()
    keys = each.c["project_id", "model_id"]
    last = (func.max(each.c.ts).label("failed_at"), func.max(each.c.fixed_at).label("fixed_at"))
    return select(*keys, *last).where(each.c.fixed_at.is_not(None)).group_by(*keys).subquery()


@dataclass(frozen=True)
class _Settings:
    converter: str
    version: str
    options: dict[str, str]


def _settings(scope: Scope, pairs: Subquery, moment: str, *conditions: Any) -> dict[int, _Settings]:
    c, details = conversions.c, tables.details
    source = join(
        pairs,
        (conversions, same(pairs, conversions, "model_id", f"{moment}=ts")),
        (details, same(conversions, details, "details_id")),
    )
    query = select(c.model_id, c.converter_id, c.id, details.c.body).select_from(source)
    return {
        row.model_id: _Settings(
            *scope.converter_names[row.converter_id], dict(Conversion.FromString(row.body).options)
        )
        for row in sorted(scope.rows(query.where(*conditions)), key=lambda row: row.id)
    }


def _changes(old: _Settings, new: _Settings) -> list[Change]:
    if old.converter != new.converter:
        # Versions and options of different converters cannot be compared.
        return [("converter", None, old.converter, new.converter)]
    changes: list[Change] = [
        ("option", option, old.options.get(option), new.options.get(option))
        for option in old.options.keys() | new.options.keys()
        if old.options.get(option) != new.options.get(option)
    ]
    if old.version != new.version:
        changes.append(("converter_version", None, old.version, new.version))
    return changes or [("model", None, None, None)]
