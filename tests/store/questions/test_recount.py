"""Every question equals a plain recount, for any history, order, batching, pruning and filter.

More finds more: CONVLOG_TEST_EXAMPLES=200 make test ARGS='-k recount'
"""

import math
import os
import uuid
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from convlog.errors import ConvlogError
from convlog.runtimes.profiles import Profile
from convlog.store.maintenance.rebuild import rebuild
from convlog.store.maintenance.retention import prune
from convlog.store.managed.projects import change_settings
from convlog.store.managed.runtimes import save_runtime
from convlog.store.questions import (
    blockers,
    compatibility,
    converters,
    failed_models,
    failures,
    fixes,
    models,
    one_op,
    ops,
    projects,
    record_ops,
    records,
    signatures,
    summary,
    upgrades,
)
from convlog.store.questions.declare import Paging
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import reading
from convlog.store.schema import times
from convlog.store.schema.times import DAY
from tests.store.questions.recount_attachments import (
    after_pruning,
    check_attachments,
    some_attached,
)
from tests.support import records as make
from tests.support.attachments import attach
from tests.support.histories import NOW, STATUSES, VALUES, deliver, moment, one_sent, some_filters
from tests.support.recount import Recount, grouped, newest

HISTORIES = int(os.environ.get("CONVLOG_TEST_EXAMPLES", "8"))
FILTERS_PER_HISTORY = 10
SMALL = Profile("small", "", {"ADD": frozenset([1])}, custom_ops=frozenset(["Warp"]))


def tally(sent, keys):
    """(occurrences, conversions, models) by each key that `keys` gives for a record."""
    every = {key for each in sent for key in keys(each)}
    using = {key: [each for each in sent if key in keys(each)] for key in every}
    return {
        key: (sum(keys(s).count(key) for s in some), len(some), len({s.who for s in some}))
        for key, some in using.items()
    }


def counts(usage):
    return usage.occurrences, usage.conversions, usage.models


def period(ts, interval):
    day = times.to_datetime(ts).date()
    back = {"day": 0, "week": day.weekday(), "month": day.day - 1}[interval]
    return day - timedelta(days=back)


def spelt(blocker):
    return blocker.op + (f":{blocker.data_type}" if blocker.data_type else "")


def is_superseded(line):
    return not all(s.ok for s in newest(line.own)) and newest(line.own)[0].ts < line.last_success


def check_summary(selection, recount, history):
    some, found = recount.matching(), summary.summary(selection, history)
    assert [getattr(found, s) for s in STATUSES] == [
        sum(each.status == s for each in some) for s in STATUSES
    ]
    assert (found.conversions, found.models) == (len(some), len({each.who for each in some}))
    outputs = [each for line in recount.active(history) for each in line.outputs]
    assert (found.models_needing_flex, found.models_with_custom_ops) == tuple(
        len({s.who for s in outputs for op in s.ops if op[0] == name})
        for name in ("FlexErf", "Warp")
    )
    lines = recount.lines(history)
    assert found.inactive_variants == sum(it.inactive and not is_superseded(it) for it in lines)
    for interval in ("day", "week", "month"):
        points = summary.outcomes(selection, interval)
        got = +Counter({(p.start, s): getattr(p, s) for p in points for s in STATUSES})
        assert got == Counter((period(each.ts, interval), each.status) for each in some)
    for each in projects.list_projects(selection):
        if any(sent.project == each.project for sent in recount.ever):
            assert each.default_branch == recount.default(each.project)


def check_records(selection, recount, _):
    some = sorted(recount.matching(), key=lambda s: (s.ts, recount.ids[s]), reverse=True)
    listed = records.list_conversions(selection, paging=Paging(size=30))
    assert [(r.id, r.variant, r.branch, r.commit, r.model_format, r.from_ci) for r in listed] == [
        (recount.ids[s], s.variant, s.branch, s.commit, s.model_format, s.from_ci) for s in some
    ]
    for each in some[:1]:
        timeline = records.model_timeline(
            selection.where(project=[each.project], model=None), each.model
        )
        assert [r.id for r in timeline] == [recount.ids[s] for s in some if s.who == each.who]
        found = Counter()
        for use in record_ops.conversion_ops(selection, uuid.UUID(recount.ids[each])):
            found[use.op] += use.occurrences
        assert found == Counter([*each.source, *(make.kind_of(use[0])[0] for use in each.ops)])


def check_ops(selection, recount, history, latest):
    some = sources = recount.matching()
    if latest:
        lines = recount.active(history)
        some = [each for line in lines for each in line.outputs]
        finished = ([s for s in line.own if s.status != "interrupted"] for line in lines)
        sources = [each for own in finished for each in newest(own)]
    how = {"latest": latest, "history": history}
    found = {(u.op, u.kind, u.model_format): counts(u) for u in ops.list_ops(selection, **how)}
    assert found == tally(some, lambda s: [(*make.kind_of(op[0]), s.model_format) for op in s.ops])
    found = {u.op: counts(u) for u in ops.list_ops(selection, "source", **how)}
    assert found == tally(sources, lambda s: list(s.source))

    for each in [each for each in some if each.ops][:1]:
        name, model_format = each.ops[0][0], each.model_format
        of_format = selection.where(model_format=[model_format])
        about = of_format, *make.kind_of(name), latest, history

        def uses(each, name=name, model_format=model_format):
            return [use for use in each.ops if use[0] == name and each.model_format == model_format]

        assert counts(one_op.op_detail(*about)) == tally(some, lambda s: [0] * len(uses(s)))[0]
        found = {v.version: counts(v) for v in one_op.op_versions(*about)}
        assert found == tally(some, lambda s: [use[1] for use in uses(s)])
        found = {t.data_type: counts(t) for t in one_op.op_types(*about)}
        assert found == tally(some, lambda s: [use[2] for use in uses(s)])
        for key, items, keys in (
            (lambda i: i.signature, signatures.op_signatures, lambda s, use: make.signature(*use)),
            (lambda i: (i.project, i.model), one_op.op_models, lambda s, use: s.who),
            (lambda i: i.start, one_op.op_series, lambda s, use: period(s.ts, "day")),
        ):
            answer = items(*about[:3], **how)
            found = {key(i): (i.occurrences, i.conversions) for i in answer if i.conversions}
            wanted = tally(some, lambda s, keys=keys: [keys(s, use) for use in uses(s)])
            assert found == {key: value[:2] for key, value in wanted.items()}


def check_models(selection, recount, history):
    lines = [line for line in recount.lines(history) if not is_superseded(line)]
    wanted = grouped(lines, lambda line: (*line.who, line.branch))
    found = list(models.list_models(selection, history=history, paging=Paging(size=2)))
    assert [(m.project, m.model, m.branch) for m in found] == sorted(wanted)
    totals = Counter(each.who for each in recount.matching())
    for model in found:
        its = sorted(wanted[model.project, model.model, model.branch], key=lambda it: it.variant)
        assert model.conversions == totals[model.project, model.model]
        for standing, line in zip(model.variants, its, strict=True):
            assert (standing.variant, standing.inactive) == (line.variant, line.inactive)
            assert standing.conversion_id in {recount.ids[each] for each in newest(line.own)}
            assert standing.output_id in ({recount.ids[each] for each in line.outputs} or {None})
        if failing := [line.variant for line in its if line.open and not line.inactive]:
            assert model.variant in failing

    found = compatibility.compatibility(selection, "small", all=True, history=history)
    assert {v.conversion_id: {(op.op, op.version) for op in v.ops} for v in found} == {
        recount.ids[each]: {
            (make.kind_of(name)[0], version)
            for name, version, *_ in each.ops
            if name != "Warp" and (name, version) != ("ADD", 1)
        }
        for line in recount.active(history)
        for each in line.outputs
        if each.model_format == "tflite"
    }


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


def check_converters(selection, recount, _):
    groups = grouped(recount.matching(), lambda s: (s.converter, s.converter_version))
    found = {(c.converter, c.converter_version): c for c in converters.list_converters(selection)}
    assert found.keys() == groups.keys()
    for key, some in groups.items():
        stats = found[key]
        assert (stats.conversions, stats.models) == (len(some), len({s.who for s in some}))
        assert stats.succeeded == sum(s.ok for s in some)
        took = sorted(s.duration / 1e6 for s in some if s.duration is not None)
        assert [stats.p50_seconds, stats.p90_seconds, stats.p99_seconds] == [
            took[math.ceil(len(took) * p / 100) - 1] if took else None for p in (50, 90, 99)
        ]


def check_upgrade(selection, recount, _):
    fixed = {"converter": ["tf"], "status": STATUSES[:3], "converter_version": None}
    try:
        comparison, rows = upgrades.compare(selection.where(**fixed), "2.9", "2.10")
    except ConvlogError:
        known = {
            s.converter_version
            for s in recount.kept
            if s.converter == "tf" and recount.passes(s, "project")
        }
        assert len(known) < 2
        return
    recount = replace(recount, by={k: v for k, v in (recount.by | fixed).items() if v})
    of_records = recount.by.keys() - {"branch", "variant", "model_format"}
    pool = [
        s for s in recount.kept if recount.passes(s, *of_records) and recount.counts_for_state(s)
    ]

    def latest(who, variant, branch, version):
        its = [
            s
            for s in pool
            if (s.who, recount.branch(s), s.converter_version) == (who, branch, version)
        ]
        own, unknown = (newest([s for s in its if s.variant == v]) for v in (variant, ""))
        return newest(own + [each for each in unknown if each.fingerprint or not own])

    wanted = {}
    for (who, branch), built in grouped(
        filter(recount.has_state, pool), lambda s: (s.who, recount.branch(s))
    ).items():
        for each in built:
            if recount.passes(each, "variant", "model_format") and (
                each.variant or not any(s.variant for s in built)
            ):
                sides = [
                    latest(who, each.variant, branch, version)
                    or latest(who, each.variant, recount.default(who[0]), version)
                    for version in ("2.9", "2.10")
                ]
                if all(sides):
                    wanted[(*who, each.variant, branch)] = [
                        all(s.ok for s in side) for side in sides
                    ]
    assert {
        (r.project, r.model, r.variant, r.branch): [
            r.base_status == "succeeded",
            r.target_status == "succeeded",
        ]
        for r in rows
    } == wanted
    sent = {id_: each for each, id_ in recount.ids.items()}
    added = defaultdict(set)
    for row in rows:
        old, new = (
            {(u[0], s.model_format) for u in s.ops}
            for s in (sent[row.base_id], sent[row.target_id])
        )
        for name, model_format in new - old if old else ():
            added[make.kind_of(name)[0], model_format].add((row.project, row.model))
    assert {(c.op, c.model_format) for c in comparison.ops if c.change == "added"} == added.keys()


def test_the_recount_knows_every_filter():
    assert {*VALUES, "since", "until"} == FILTERS.keys()


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_every_question_equals_a_recount(db, seed):
    random = Random(seed)
    branches = random.choice([("", "main", "main", "fix", "dev"), ("", "dev", "dev", "fix")])
    ever = list({one_sent(random, branches): None for _ in range(random.choice([30, 80, 160]))})
    early, late = ever[10:], ever[:10]
    ids, kept = deliver(db, early, random), early
    attached = some_attached(Random(seed), early)
    attach(db, *(each.message(ids) for each in attached))
    save_runtime(db, SMALL, None)
    if seed % 2:
        before = moment(random) - 10 * DAY
        kept = [each for each in early if each.ts >= before]
        assert prune(db, before) == len(early) - len(kept)
        attached = after_pruning(attached, early, kept, before)
    # Some of these are older than what was pruned.
    ids, kept = ids | deliver(db, late, random), kept + late
    choices = {
        "default_branch": [None, "dev"],
        "inactive_days": [None, 9],
        "ci_only": [False, True],
    }
    settings = {"p": {name: random.choice(values) for name, values in choices.items()}}
    change_settings(db, "p", **settings["p"])
    if seed % 3 == 0:
        rebuild(db)

    pin = None
    if seed % 4 == 2:
        with reading(db) as selection:
            pin = selection.last_batch()
        # A later page of a list must not count these. First-seen dates are not pinned.
        again = [replace(each, ts=each.ts + 1 + random.randrange(9) * DAY) for each in kept[:12]]
        make.store(db, *(each.record() for each in again))

    for by in [{}, *(some_filters(random) for _ in range(FILTERS_PER_HISTORY - 1))]:
        history, recount = (
            random.choice(["matching", "all"]),
            Recount(ever, kept, settings, by, ids),
        )
        print(by, history, settings)  # pytest shows it if a check fails
        with reading(db, now=NOW, as_of=pin, **by) as selection:
            check_ops(selection, recount, history, latest=random.random() < 0.5)
            check_failures(selection, recount, history)
            check_attachments(selection, recount, history, attached)
            for check in (
                *(check_summary, check_records, check_models),
                *(check_blockers, check_converters, check_upgrade),
            ):
                check(selection, recount, history)
