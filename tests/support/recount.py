"""What docs/questions.md says of filters, lines and state, in the plainest Python."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from convlog.store.schema.times import DAY
from tests.support.histories import NOW

OF_LINES = ("project", "model", "branch", "variant", "model_format")


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def newest(records):
    return [each for each in records if each.ts == max(s.ts for s in records)]


@dataclass
class Line:
    who: tuple
    variant: str
    branch: str
    own: list
    inherited: list  # the failures that were open on the default branch when it left
    history: list  # its own records, and all others that bear on it
    open: list
    inactive: bool

    @property
    def outputs(self):
        return newest([each for each in self.own if each.ok])

    @property
    def last_success(self):
        return max((each.ts for each in self.history if each.ok), default=0)


@dataclass
class Recount:
    ever: list  # every record that was sent
    kept: list  # those that have not been pruned
    settings: dict
    by: dict
    ids: dict  # in the order of arrival
    defaults: dict = field(default_factory=dict)

    @property
    def end(self):
        return min(NOW, self.by.get("until", math.inf) - 1)

    def setting(self, project, name):
        return self.settings.get(project, {}).get(name)

    def default(self, project):
        if project not in self.defaults:
            self.defaults[project] = self.find_default(project)
        return self.defaults[project]

    def find_default(self, project):
        records = [each for each in self.ever if each.project == project]
        usual = [name for name in ("main", "master") if any(s.branch == name for s in records)]
        first = next(each.branch for each in self.ids if each.project == project)
        return self.setting(project, "default_branch") or next(iter(usual), first)

    def branch(self, each):
        return each.branch or self.default(each.project)

    def passes(self, each, *names):
        def one(name, value):
            match name:
                case "since":
                    return each.ts >= value
                case "until":
                    return each.ts < value
                case "tag":
                    return all(k in each.tags and v in (None, each.tags[k]) for k, v in value)
                case "commit":
                    return any(each.commit.startswith(start) for start in value)
                case "branch":
                    return "*" in value or self.branch(each) in value
            return getattr(each, name) in value

        return all(one(name, self.by[name]) for name in names if name in self.by)

    def matching(self):
        return [each for each in self.kept if self.passes(each, *self.by)]

    def counts_for_state(self, each):
        on_default = self.branch(each) == self.default(each.project)
        return each.from_ci or not (on_default and self.setting(each.project, "ci_only"))

    def has_state(self, each):
        chosen = "branch" in self.by or self.branch(each) == self.default(each.project)
        return chosen and self.passes(each, "branch") and self.counts_for_state(each)

    def lines(self, history):
        of_records = ["until"] if history == "all" else self.by.keys() - OF_LINES
        pool = [each for each in self.kept if self.counts_for_state(each)]
        seen = [each for each in pool if self.passes(each, *of_records)]
        chosen = [each for each in seen if self.has_state(each) and self.passes(each, *OF_LINES)]
        groups = grouped(chosen, lambda s: (s.who, s.variant, self.branch(s)))
        lines = [self.line(pool, seen, *key) for key in groups]
        if history == "matching":
            return lines
        choosing = self.by.keys() - {"since", "status"}
        return [
            line
            for line in lines
            if any(self.passes(each, *choosing) for each in line.own)
            and any(self.passes(each, "status") for each in newest(line.own) + line.open)
        ]

    def line(self, pool, seen, who, variant, branch):
        def on(records, branch, variant, before=math.inf):
            """With, for an unknown variant, every success of the model."""
            return [
                each
                for each in records
                if (each.who, self.branch(each)) == (who, branch)
                and (each.variant == variant or (each.ok and not variant))
                and each.ts < before
            ]

        def still_open(history):
            decisive = [s.ts for s in history if s.ok or (s.fingerprint and s.blocked_by)]
            return [s for s in history if s.fingerprint and not any(t > s.ts for t in decisive)]

        history, default = on(seen, branch, variant), self.default(who[0])
        own, inherited = [each for each in history if each.variant == variant], []
        if branch != default:
            start = min(each.ts for each in on(pool, branch, variant) if each.variant == variant)
            before = on(seen, default, variant, start)
            inherited, history = still_open(before), before + history
            if variant and any(each.ok for each in own):
                inherited += still_open(on(seen, default, "", start))
        days = self.setting(who[0], "inactive_days")
        inactive = bool(days) and max(each.ts for each in own) < self.end - days * DAY
        return Line(who, variant, branch, own, inherited, history, still_open(history), inactive)

    def active(self, history):
        return [line for line in self.lines(history) if not line.inactive]
