"""Which of a base's records each of a commit's is compared with.

It is the same variant's, but for a failure of no known variant, which may be that of any.
"""

from collections.abc import Iterator

from convlog.store.history.commits import Key
from convlog.store.history.numbering import UNKNOWN_VARIANT
from convlog.store.schema.facts import SUCCEEDED, Fact

Facts = dict[Key, Fact]
Variants = dict[str, Fact]  # of one model


def updated(bases: Facts, nearer: Facts) -> Facts:
    """A failure of no known variant stands only if it is among the nearer records, and no later
    commit among them has converted the model."""
    successes = {}
    for (model_id, _), fact in sorted(nearer.items(), key=lambda item: item[1].ts):
        if fact.status == SUCCEEDED:
            successes[model_id] = fact

    def stands(key: Key, fact: Fact) -> bool:
        success = successes.get(key[0])
        is_open = not success or success.ts <= fact.ts or _same_commit(success, fact)
        return key[0] not in models or (key in nearer and is_open)

    models = {model_id for model_id, _ in nearer}
    return {k: f for k, f in (bases | nearer).items() if not _is_unknown(k[1], f) or stands(k, f)}


def pairs_of_model(
    bases: Variants, heads: Variants
) -> Iterator[tuple[str, Fact | None, Fact | None]]:
    """Each variant, with its record on the base and at the commit."""
    base_failure, head_failure = _take_unknown(bases), _take_unknown(heads)
    still_open = base_failure if base_failure and not _is_followed(base_failure, bases) else None
    for variant in bases.keys() | heads.keys():
        old, new = bases.get(variant), heads.get(variant)
        if still_open and new:
            failed_too = new.status != SUCCEEDED and not (old and _same_commit(old, still_open))
            old = still_open if old is None or failed_too else old
        yield variant, old, new

    if head_failure is None:
        if still_open and not (bases or heads):
            yield UNKNOWN_VARIANT, still_open, None
        return
    unbuilt = [fact for variant, fact in bases.items() if variant not in heads]
    likely = unbuilt or bases.values()
    best = max(likely, key=lambda fact: (fact.status == SUCCEEDED, fact.ts), default=None)
    if not _is_followed(head_failure, heads):
        yield UNKNOWN_VARIANT, still_open or best, head_failure
    elif any(fact.status == SUCCEEDED for fact in unbuilt):  # so the success may be another's
        yield UNKNOWN_VARIANT, base_failure or best, head_failure


def _is_unknown(variant: str, fact: Fact) -> bool:
    return variant == UNKNOWN_VARIANT and fact.status != SUCCEEDED


def _take_unknown(variants: Variants) -> Fact | None:
    fact = variants.get(UNKNOWN_VARIANT)
    return variants.pop(UNKNOWN_VARIANT) if fact and _is_unknown(UNKNOWN_VARIANT, fact) else None


def _is_followed(failure: Fact, variants: Variants) -> bool:
    """By a success of the same commit."""
    return any(
        fact.status == SUCCEEDED and fact.ts > failure.ts and fact.commit_id == failure.commit_id
        for fact in variants.values()
    )


def _same_commit(one: Fact, other: Fact) -> bool:
    return one.commit_id is not None and one.commit_id == other.commit_id
