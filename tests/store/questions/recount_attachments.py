"""The recount of trials, fallbacks and measurements. test_recount.py runs it on each history."""

import uuid
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from convlog.store.questions import fallbacks, measurements, record_attachments, trials
from convlog.store.questions.declare import Paging
from tests.support import attachments as make
from tests.support.histories import moment
from tests.support.recount import grouped


@dataclass(frozen=True)
class Attached:
    id: str
    project: str
    ts: int
    conversion: object  # a Sent, if it names one
    file: str
    content: str
    kind: str
    target: str
    loads: bool | None
    ops: tuple
    values: tuple

    def message(self, ids):
        left = [{"op": op} for op in self.ops]
        trial = {"fallbacks": left} if self.loads else {"error": {"blockers": left}}
        content = {
            "trial": {"target": self.target, "loads": self.loads, **trial},
            "measurements": {"target": self.target, "values": dict(self.values)},
        }
        fields = {"id": self.id, "project": self.project, self.kind: content[self.kind]}
        fields["conversion_id"] = ids.get(self.conversion)
        return make.attachment((self.file, self.content), self.ts, **fields)

    def owners(self, sent):
        own = [each for each in sent if each.project == self.project]
        if self.conversion:
            return [each for each in own if each == self.conversion]
        by_file = [each for each in own if each.ok and each.file == self.file]
        return by_file or [each for each in own if each.ok and each.content == self.content]


def some_attached(random, sent):
    pick = random.choice
    outputs = [each for each in sent if each.ok]
    return [
        Attached(
            str(uuid.UUID(int=random.getrandbits(128))),
            pick([about.project] * 5 + ["p", "q"]),
            moment(random) + pick([0, 1000 + number]),
            pick([about, None, None]),
            pick([about.file, about.file, "shipped", ""]),
            about.content,
            pick(["trial", "trial", "measurements"]),
            pick(["gpu", "gpu", "micro"]),
            pick([True, True, False, None]),
            tuple(random.sample(["ADD", "SHAPE", "WHILE"], pick([0, 1, 2]))),
            tuple((name, pick(range(9))) for name in random.sample("xyz", pick([1, 2]))),
        )
        for number, about in enumerate(random.choices(outputs, k=len(sent) if outputs else 0))
    ]


def after_pruning(attached, sent, kept, before):
    def stays(each):
        had = each.owners(sent)
        return set(had) & set(kept) if had else each.ts >= before

    return list(filter(stays, attached))


def check_attachments(selection, recount, history, attached):
    """`attached` is in the order of arrival."""
    known = [each for each in attached if recount.passes(each, "until")]
    known.sort(key=lambda each: each.ts)
    pairs = [(owner, each) for each in known for owner in each.owners(recount.kept)]
    tried = {(owner, each.target): each for owner, each in pairs if each.kind == "trial"}
    outputs = [each for line in recount.active(history) for each in line.outputs]
    used = {a.target for a in known if a.kind == "trial" and recount.passes(a, "project")}
    wanted = {(s, t): tried.get((s, t)) for s in outputs for t in used}
    wanted = {(s, t): a for (s, t), a in wanted.items() if a or s.model_format != "onnx"}
    words = {True: "loads", False: "fails", None: "unknown"}
    found = trials.list_trials(selection, history=history)
    assert Counter(
        (t.conversion_id, t.target, t.result, *sorted(t.kept_off_by)) for t in found
    ) == (
        Counter(
            (recount.ids[s], target, *((words[a.loads], *sorted(a.ops)) if a else ["not_tried"]))
            for (s, target), a in wanted.items()
        )
    )

    off = [(t, op, s.who, a.loads) for (s, t), a in wanted.items() if a for op in a.ops]
    alone = {k for k, v in grouped(off, lambda it: it[::2]).items() if len({i[1] for i in v}) == 1}
    assert {
        (f.target, f.op): (f.models, f.models_not_loading, f.only_fallback, f.outputs)
        for f in fallbacks.list_fallbacks(selection, history=history)
    } == {
        key: (
            len({it[2] for it in its}),
            len({it[2] for it in its if not it[3]}),
            len({it[::2] for it in its} & alone),
            len(its),
        )
        for key, its in grouped(off, lambda it: it[:2]).items()
    }

    values = {
        (owner, name, each.target): value
        for owner, each in pairs
        if each.kind == "measurements"
        for name, value in each.values
    }
    for latest, some in ((False, recount.matching()), (True, outputs)):
        rows = every_page(selection, latest=latest, history=history)
        assert [row.start_time for row in rows] == sorted(
            (r.start_time for r in rows), reverse=True
        )
        assert Counter((r.conversion_id, r.name, r.target, r.value) for r in rows) == Counter(
            (recount.ids[s], *key, value) for (s, *key), value in values.items() if s in some
        )

    for each in recount.matching()[:2]:
        rows = record_attachments.conversion_attachments(selection, uuid.UUID(recount.ids[each]))
        assert [row.id for row in rows[::-1]] == [a.id for owner, a in pairs if owner == each]


def every_page(selection, **how):
    rows, after = [], None
    while page := list(
        islice(measurements.list_measurements(selection, **how, paging=Paging(after, 9)), 25)
    ):
        rows, after = rows + page, measurements.key(page[-1])
    return rows
