"""What differed between a variant's last failure and the success that followed it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from convlog.store.columns.paging import position_of
from convlog.store.history.lines import History
from convlog.store.history.occurrences import whole_lines
from convlog.store.questions.declare import question
from convlog.store.questions.failures import (
    COLUMNS,
    FailureGroup,
    find_failure,
    one_failure,
    where_it_stands,
)
from convlog.store.reading.contents import Contents
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import ShortFact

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


@dataclass(frozen=True)
class FailureDetail(FailureGroup):
    fixes: list[Fix]


@question(
    "/failures/{fingerprint}",
    "failures",
    "failure",
    columns=f"{COLUMNS} first_seen converter_versions triage",
    sections={"message": "", "hint": "", "fixes": ""},
)
def failure_detail(
    selection: Selection, fingerprint: str, history: History = "matching"
) -> FailureDetail:
    """One failure, and what fixed it."""
    group = find_failure(selection, fingerprint, history)
    return FailureDetail(**vars(group), fixes=failure_fixes(selection, fingerprint))


@question("/failures/{fingerprint}/fixes", "failures", "failure_fixes")
def failure_fixes(selection: Selection, fingerprint: str) -> list[Fix]:
    """The changes that fixed one failure, ranked by models."""
    pairs = _failure_then_success(one_failure(selection, fingerprint))
    contents = Contents(selection, (fact for pair in pairs for fact in pair))
    fixed: dict[tuple[Kind, str | None, str | None], list[Any]] = defaultdict(list)
    for failure, success in pairs:
        changes = changes_between(contents, failure, success) or [("model", None, None, None)]
        for kind, option, old, new in changes:
            fixed[kind, option, new].append((contents.model(success), old, len(changes) == 1))
    fixes = (
        Fix(
            change=kind,
            option=option,
            before=sorted({old for _, old, _ in rows}, key=str) if kind != "model" else [],
            after=after,
            models=len({model for model, _, _ in rows}),
            only_change=len({model for model, _, only in rows if only}),
            example_models=sorted(name for _, name in {row[0] for row in rows})[:MAX_EXAMPLES],
        )
        for (kind, option, after), rows in fixed.items()
    )
    return sorted(
        fixes, key=lambda f: (-f.models, -f.only_change, f.change, str(f.option), str(f.after))
    )


def _failure_then_success(selection: Selection) -> list[tuple[ShortFact, ShortFact]]:
    """For each line, the last time that it had the failure and later converted."""
    selection = where_it_stands(selection)
    every, records = whole_lines(selection), selection.without("line_id", "variant_id")
    state, numbering, [failure_id] = every.state, every.numbering, selection.ids["failure_id"]
    inherited = state.inherited & state.records.is_in("failure_id", [failure_id])
    had_it = numbering.having(matching(records)) | every.has("inherited", inherited)
    numbers = every.where(had_it & (state.last_success > 0)).numbers
    hits = numbering.timelines(records, numbers)
    own = hits.at(numbers, hits.last(numbers, state.last_success[numbers]))
    taken_over = defaultdict(list)
    facts = state.records.where(inherited).facts()
    for number, fact in zip(state.line[inherited].tolist(), facts, strict=True):
        taken_over[number].append(fact)
    failures = {
        number: max(run or taken_over[number], key=position_of)
        for number, run in zip(numbers.tolist(), own, strict=True)
        if run or number in taken_over
    }

    # The success is looked for whatever the filters, since it is the difference that matters.
    anywhere = selection.keeping("project", "model", "until").without("failure_id")
    which, related = numbering.related(np.array(list(failures), int))
    after = np.array([fact.ts for fact in failures.values()], np.int64)[which]
    successes = numbering.timelines(anywhere.where(status=["succeeded"]), related, after)
    following: dict[int, list[ShortFact]] = defaultdict(list)
    for place, run in zip(
        which.tolist(), successes.at(related, successes.first(related, after)), strict=True
    ):
        following[place] += run
    return [
        (failure, min(following[place], key=position_of))
        for place, failure in enumerate(failures.values())
        if following[place]
    ]


def changes_between(contents: Contents, old: ShortFact, new: ShortFact) -> list[Change]:
    (was, old_version), (now, new_version) = contents.converter(old), contents.converter(new)
    if was != now:
        # Versions and options of different converters cannot be compared.
        return [("converter", None, was, now)]
    before, after = contents.settings(old).options, contents.settings(new).options
    names = sorted(before.keys() | after.keys()) if before != after else []
    changes: list[Change] = [
        ("option", option, before.get(option), after.get(option))
        for option in names
        if before.get(option) != after.get(option)
    ]
    if old_version != new_version:
        changes.append(("converter_version", None, old_version, new_version))
    return changes
