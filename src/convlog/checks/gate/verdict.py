"""Applies every rule to each variant that a commit built."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple, get_args

from convlog.checks.gate.builds import BranchComparison, BuildPair
from convlog.checks.gate.config import Acceptance, Config
from convlog.checks.gate.policy import Policy
from convlog.checks.gate.rules import conversion
from convlog.checks.gate.rules.catalog import RULES
from convlog.checks.gate.rules.rule import Outcome, Rule, listed

Level = Literal["failed", "accepted", "warning", "note", "not_checked", "passed"]
State = Literal[
    "failed", "accepted", "warning", "new", "still_failing", "noted", "not_built", "unchanged"
]
_STATES: Sequence[State] = get_args(State)  # worst first


class Result(NamedTuple):
    rule: str
    level: Level
    message: str


@dataclass(frozen=True)
class Row:
    pair: BuildPair
    results: list[Result]

    @property
    def shown(self) -> list[Result]:
        return [each for each in self.results if each.level not in ("passed", "not_checked")]

    @property
    def state(self) -> State:
        levels = {each.level for each in self.shown}
        if worst := next((state for state in _STATES if state in levels), None):
            return worst
        if self.pair.head is None or self.pair.head.status == "interrupted":
            return "not_built"
        if self.pair.base is None:
            return "new"
        if not self.pair.head.converted:
            return "still_failing"
        return "noted" if levels else "unchanged"


@dataclass(frozen=True)
class Verdict:
    comparison: BranchComparison
    rows: list[Row]  # worst first
    notes: list[str]

    def at(self, level: Level) -> list[tuple[BuildPair, Result]]:
        return [(r.pair, each) for r in self.rows for each in r.results if each.level == level]

    @property
    def passed(self) -> bool:
        return not self.at("failed")

    @property
    def headline(self) -> str:
        count = len(self.at("failed"))
        if count:
            return f"Failed: {count:,} regression{'s' * (count > 1)}"
        accepted = len(self.at("accepted"))
        passed = f"Passed, with {accepted:,} accepted" if accepted else "Passed: no regressions"
        # An export that crashed between two models leaves no other trace.
        unbuilt = sum(row.state == "not_built" for row in self.rows)
        return passed + (f"; {unbuilt:,} not built" if unbuilt else "")

    @property
    def sides(self) -> list[str]:
        """The branch and its base, as in "main@1a2b3c4"."""
        c = self.comparison
        return [
            (branch or "default branch") + (f"@{commit[:7]}" if commit else "")
            for branch, commit in ((c.branch, c.commit), (c.base, c.base_commit))
        ]

    @property
    def counts(self) -> str:
        """As in "3 variants: 1 failed, 2 unchanged"."""
        states = [row.state for row in self.rows]
        each = (f"{states.count(s):,} {s.replace('_', ' ')}" for s in dict.fromkeys(states))
        return f"{len(states):,} variant{'s' * (len(states) != 1)}: {', '.join(each)}"

    @property
    def not_checked(self) -> list[str]:
        """A line for each reason, as in "load, arena: no trial (kws int8)"."""
        rows: dict[tuple[str, str], list[BuildPair]] = defaultdict(list)
        for pair, result in self.at("not_checked"):
            rows[result.message, result.rule].append(pair)
        converted = [row.pair for row in self.rows if row.pair.head and row.pair.head.converted]
        rules: dict[str, list[str]] = defaultdict(list)
        for (message, rule), pairs in rows.items():
            whose = "" if pairs == converted else f" ({listed(map(name_of, pairs))})"
            rules[message + whose].append(rule)
        return [f"{', '.join(names)}: {reason}" for reason, names in rules.items()]


def name_of(pair: BuildPair) -> str:
    return f"{pair.model} {pair.variant or ''}".strip()


def is_built(comparison: BranchComparison) -> bool:
    """Whether there is anything to judge."""
    return any(pair.head and pair.head.status != "interrupted" for pair in comparison.models)


def judge(comparison: BranchComparison, config: Config, notes: Sequence[str] = ()) -> Verdict:
    rows = [Row(pair, list(dict.fromkeys(_results(pair, config)))) for pair in comparison.models]
    rows.sort(key=lambda row: _STATES.index(row.state))
    notes = [*notes, *_on_base(comparison), *_on_inputs(comparison), *_unused(config, rows)]
    return Verdict(comparison, rows, notes)


def _results(pair: BuildPair, config: Config) -> Iterator[Result]:
    policy = config.policy_of(pair.model, pair.variant)
    for rule, outcome in _outcomes(pair, policy):
        level, message = _level(rule, outcome, policy), outcome.message
        if outcome.kind == "not_checked" and level == "failed":
            message = f"required, and not checked: {message}"
        accepted = [each for each in config.accepted if _covers(each, pair, rule.name)]
        if accepted and level == "failed":
            level = "accepted"
            message += f" ({accepted[0].reason})" * bool(accepted[0].reason)
        yield Result(rule.name, level, message)


def _outcomes(pair: BuildPair, policy: Policy) -> Iterator[tuple[Rule, Outcome]]:
    if pair.head is None:
        if conversion.RULE.name in policy.required:
            yield conversion.RULE, Outcome("not_checked", "not built")
        return
    # With no output, the other rules have nothing to look at.
    for rule in RULES.values() if pair.head.converted else [conversion.RULE]:
        base = pair.base if rule is conversion.RULE else pair.before
        for outcome in rule.check(base, pair.head, policy):
            yield rule, outcome


def _level(rule: Rule, outcome: Outcome, policy: Policy) -> Level:
    if outcome.kind == "worse" or outcome.kind == "over_budget":
        default = rule.fails_by_default or outcome.kind == "over_budget"
        return "failed" if policy.fails.get(rule.name, default) else "warning"
    # No change to the branch could supply what the base lacks.
    if outcome.kind == "not_checked" and rule.name in policy.required and not outcome.is_of_base:
        return "failed"
    return outcome.kind


def _covers(acceptance: Acceptance, pair: BuildPair, rule: str) -> bool:
    named = acceptance.model, acceptance.rule
    return named == (pair.model, rule) and acceptance.variant in (None, pair.variant)


def _on_base(comparison: BranchComparison) -> Iterator[str]:
    c = comparison
    if c.commit and c.newest_commit and c.commit != c.newest_commit:
        yield f"This is not the branch's newest commit, which is {c.newest_commit[:7]}."
    if c.branch == c.base == c.default_branch and c.branch not in ("", "main", "master"):
        yield (
            f"{c.branch} is the project's default branch, so it is compared with itself. "
            "If that is wrong, see `convlog project set --default-branch`."
        )
    bases = [pair.base for pair in c.models if pair.base and pair.head]
    if not c.base_has_records and c.base != c.default_branch:
        yield f"{c.base} has no records, so {c.default_branch or 'the default branch'} stands in."
    elif not any(pair.base for pair in c.models):
        yield "The base has no records to compare with, so every model is new."
    elif c.base_commit and (later := sum(base.commit != c.base_commit for base in bases)):
        yield (
            f"The base has no record at {c.base_commit[:7]} of {later:,} of the {len(bases):,} "
            "variants compared, so its latest stands in."
        )
    if names := listed(name_of(pair) for pair in c.models if pair.last_output):
        yield f"The base does not convert {names}, so its last output stands in."


def _on_inputs(comparison: BranchComparison) -> Iterator[str]:
    agreements = ((pair, pair.head and pair.head.agreement) for pair in comparison.models)
    weak = (pair for pair, it in agreements if it and it.agrees and it.input_source != "caller")
    if names := listed(map(name_of, weak)):
        yield f"Only your own inputs can expose a wrong calibration, and {names} had none."


def _unused(config: Config, rows: Sequence[Row]) -> Iterator[str]:
    """A misspelt name would otherwise leave a model without its budget, in silence."""
    built = {(row.pair.model, variant) for row in rows for variant in (None, row.pair.variant)}
    for model, variant in config.exceptions:
        if (model, variant) in built or (variant and (model, None) not in built):
            continue
        known = {v for m, v in built if v and m == model} if variant else {m for m, _ in built}
        nearest = get_close_matches(variant or model, known, n=1)
        what = f"the variant {variant!r} of {model!r}" if variant else f"the model {model!r}"
        advice = f"; did you mean {nearest[0]!r}?" if nearest else "."
        yield f"The settings name {what}, which neither side has{advice}"
    used = [(row.pair, each.rule) for row in rows for each in row.shown if each.level == "accepted"]
    for each in config.accepted:
        if not any(_covers(each, *regression) for regression in used):
            yield f"The acceptance of {each.rule} for {each.model} matches no regression."
