"""Recounts of the questions about records, ops, models and converters."""

import math
import uuid
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta

from convlog.errors import ConvlogError
from convlog.store.questions import (
    compatibility,
    converters,
    models,
    one_op,
    ops,
    projects,
    record_ops,
    records,
    signatures,
    standings,
    summary,
    upgrades,
)
from convlog.store.questions.declare import Paging
from convlog.store.reading.arranging import ordered
from convlog.store.schema import times
from tests.support import records as make
from tests.support.histories import STATUSES
from tests.support.recount import grouped, newest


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

    check_model_choices(selection, history, found)

    found = list(compatibility.compatibility(selection, "small", all=True, history=history))
    stopped = compatibility.compatibility(selection, "small", history=history)
    assert list(stopped) == [verdict for verdict in found if not verdict.loads]
    unjudged = compatibility.list_unjudged(selection, "small", history)
    assert Counter(each.reason for each in unjudged) == Counter(
        reason
        for line in recount.active(history)
        for reason in ["no_profile" for each in line.outputs if each.model_format != "tflite"]
        + ["no_output"] * (not line.outputs and not is_superseded(line))
    )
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


def check_model_choices(selection, history, every):
    """The list is narrowed and sorted before its rows are made, and must agree with them."""

    def listed(**arguments):
        return list(models.list_models(selection, history=history, **arguments))

    for order in (f"-{field}" for field in standings.ORDER):
        assert listed(order=order) == ordered(every, standings.ORDER, order)
    assert listed(q="C/") == [each for each in every if each.model == "c/d"]
    assert listed(finding="needs_flex") == [
        each for each in every if "needs_flex" in each.findings and not each.inactive
    ]
    assert listed(blocker="Erf", inactive=True) == [
        each for each in every if "Erf" in map(str, each.blockers)
    ]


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
        comparison = upgrades.compare_versions(selection.where(**fixed), "2.9", "2.10")
        rows = list(upgrades.compare_models(selection.where(**fixed), "2.9", "2.10"))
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
