"""Recounts of the questions about failures and their blockers."""

from collections import Counter, defaultdict
from dataclasses import replace

from convlog.store.questions import (
    blockers,
    failed_models,
    failures,
    fixes,
)
from convlog.store.schema import times
from convlog.store.schema.times import DAY
from tests.store.questions.recount_records import period
from tests.support.recount import grouped, newest


def spelt(blocker):
    return blocker.op + (f":{blocker.data_type}" if blocker.data_type else "")


def check_blockers(selection, recount, history):
    blocked = defaultdict(set)
    for line in recount.active(history):
        for each in line.open:
            blocked[each.who] |= each.blocked_by
    blocked = {who: ops for who, ops in blocked.items() if ops}
    ranking = blockers.list_blockers(selection, history)
    assert {spelt(b): (b.models, b.only_blocker) for b in ranking} == {
        op: (sum(op in ops for ops in blocked.values()), list(blocked.values()).count({op}))
        for op in set().union(*blocked.values())
    }
    done = set()
    for step in blockers.unblock_plan(selection, history):
        done.add(spelt(step))
        assert step.total_freed == sum(ops <= done for ops in blocked.values())
    assert done == set(map(spelt, ranking))


def check_failures(selection, recount, history):
    lines = replace(recount, by={k: v for k, v in recount.by.items() if k != "status"}).lines("all")
    hits = grouped(recount.matching(), lambda s: s.fingerprint)
    every = "*" in recount.by.get("branch", ())
    also = [
        each
        for line in lines
        for each in [
            *(() if every and all(s.ok for s in newest(line.own)) else line.inherited),
            *(line.open if history == "all" else ()),
        ]
        if recount.passes(each, "status")
    ]
    also = grouped(also, lambda s: s.fingerprint)
    sightings = grouped(
        (
            each
            for each in recount.ever
            if recount.passes(each, "project", "model", "variant", "model_format", "until")
            # A filter cannot name a variant that has been pruned whole.
            and (
                not {"variant", "model_format"} & recount.by.keys()
                or any((s.project, s.variant) == (each.project, each.variant) for s in recount.kept)
            )
        ),
        lambda s: s.fingerprint,
    )
    found = {g.fingerprint: g for g in failures.list_failures(selection, history=history)}
    wanted = {
        mark
        for mark in (hits.keys() | also.keys()) - {None}
        if mark in also or any(map(recount.has_state, sightings[mark]))
    }
    assert found.keys() == wanted
    for mark, group in found.items():
        listed = hits[mark] + also[mark]
        models_ = {each.who for each in listed}
        assert (group.conversions, group.models) == (len(hits[mark]), len(models_))
        assert group.last_seen == times.to_datetime(max(s.ts for s in listed))
        assert set(group.converter_versions) == {s.converter_version for s in hits[mark]}
        days = Counter(each.ts // DAY for each in hits[mark])
        assert group.trend == [days[recount.end // DAY - ago] for ago in range(29, -1, -1)]

        open_ = [line for line in lines if any(each.fingerprint == mark for each in line.open)]
        failing = {line.who for line in open_ if not line.inactive} & models_
        assert group.models_still_failing == len(failing)
        assert group.models_inactive == len({line.who for line in open_} & models_ - failing)
        if failing:
            stopping = (s for it in open_ if not it.inactive and it.who in failing for s in it.open)
            ops_ = {op for each in stopping if each.fingerprint == mark for op in each.blocked_by}
            assert set(map(spelt, group.blockers)) == ops_

        def had_before(line, mark=mark):
            """Pruned records count too."""
            start = min(each.ts for each in line.own)
            return any(
                (each.who, each.variant) == (line.who, line.variant)
                and each.ts < line.last_success
                and recount.counts_for_state(each)
                and (
                    recount.branch(each) == line.branch
                    or (recount.branch(each) == recount.default(each.project) and each.ts < start)
                )
                for each in sightings[mark]
            )

        first = min(s.ts for s in also[mark] + list(filter(recount.has_state, sightings[mark])))
        young = "new" if recount.end - first < 7 * DAY else "ongoing"
        assert group.state == (
            "back" if any(map(had_before, open_)) else young if open_ else "fixed"
        )
        if "branch" not in recount.by:
            assert group.first_seen == times.to_datetime(min(s.ts for s in sightings[mark]))

        rows = failed_models.failure_models(selection, mark, history)
        stopped = Counter(each.who for each in hits[mark])
        assert {(m.project, m.model): (m.conversions, m.still_failing) for m in rows} == {
            who: (stopped[who], who in failing) for who in models_
        }
        points = failures.failure_series(selection, mark)
        assert +Counter({p.start: p.conversions for p in points}) == Counter(
            period(s.ts, "day") for s in hits[mark]
        )
        if any(hits[mark]) and not every and any(map(recount.has_state, sightings[mark])):
            check_fixes(selection, recount, lines, mark)


def check_fixes(selection, recount, lines, mark):
    def order(each):
        return each.ts, recount.ids[each]

    wanted = defaultdict(set)
    for line in lines:
        own = [s for s in line.own if s.fingerprint == mark and s.ts < line.last_success]
        own = [each for each in own if recount.passes(each, *recount.by)]
        if not (hits := own or [each for each in line.inherited if each.fingerprint == mark]):
            continue
        old = max(hits, key=order)
        later = [
            s for s in line.history if s.ok and s.ts > old.ts and recount.branch(s) == line.branch
        ]
        if later:
            new = min(later, key=order)
            changes = [("option", new.option)] * (old.option != new.option)
            if old.converter_version != new.converter_version:
                changes.append(("converter_version", new.converter_version))
            if old.converter != new.converter:
                changes = [("converter", new.converter)]
            for change in changes or [("model", None)]:
                wanted[change].add(line.who)
    found = {(f.change, f.after): f.models for f in fixes.failure_fixes(selection, mark)}
    assert found == {change: len(who) for change, who in wanted.items()}
