"""Random histories of conversions, and random filters over them."""

from dataclasses import dataclass

from hypothesis import strategies as st

from convlog.store.schema import tables
from convlog.store.schema.times import DAY
from tests.support import records as make
from tests.support.attachments import sha

STATUSES = ("succeeded", "failed", "crashed", "interrupted")
START = 20_320 * DAY
NOW = START + 50 * DAY
OPS = ("ADD", "CONV_2D", "FlexErf", "Warp")
COMMITS = ("", "abcdef012345", "abcdef099999")


def moment(random):
    """Times cluster on the borders and middles of days, where counts slip."""
    day = random.choice([0, 1, 2, 8, 15, 16, 17, 24, 31, 32, 33, 44, 45, 48])
    return START + day * DAY + random.choice([-1, 0, 1, DAY // 2])


@dataclass(frozen=True)
class Sent:
    project: str
    model: str
    variant: str
    model_format: str
    branch: str
    commit: str
    outside_ci: bool
    ts: int
    status: str
    converter: str
    converter_version: str
    team: str | None
    duration: int | None
    option: str
    all_ops: tuple
    source: tuple
    blocked_by: frozenset
    mark: str  # its fingerprint, which need not follow from its blockers

    @property
    def who(self):
        return self.project, self.model

    @property
    def from_ci(self):
        return bool(self.branch or self.commit) and not self.outside_ci

    @property
    def tags(self):
        return {"team": self.team, "mode": self.option} if self.team else {}

    @property
    def ok(self):
        return self.status == "succeeded"

    @property
    def ops(self):
        return self.all_ops if self.ok else ()

    @property
    def file(self):
        """A word for its output, which other records share. So they do its content."""
        return f"{self.content} {self.converter_version} {self.option}"

    @property
    def content(self):
        return f"{self.variant} {len(self.all_ops)}"

    @property
    def fingerprint(self):
        return self.mark if self.status in ("failed", "crashed") else None

    def record(self):
        fields = {
            "project": self.project,
            "status": f"STATUS_{self.status.upper()}",
            "converter": self.converter,
            "version": self.converter_version,
            "tags": self.tags,
            "duration_us": self.duration,
            "options": {"mode": self.option},
            "output": {"variant": self.variant, "format": self.model_format},
            "ci": {"branch": self.branch, "commit": self.commit, "outside_ci": self.outside_ci},
            "source_log": make.log_of(*self.source) if self.source else None,
        }
        if not self.fingerprint:
            record = make.converted(self.model, self.ts, *self.ops, **fields)
            if self.ok:
                record.log.model_hash, record.output.content_hash = (
                    sha(self.file),
                    sha(self.content),
                )
            return record
        record = make.failed(self.model, self.ts, *self.blocked_by, **fields)
        record.failure.fingerprint = self.fingerprint
        return record


def one_sent(random, branches=("", "main", "main", "fix", "dev")):
    pick = random.choice
    variant = pick(["", "float32", "int8", "int8", "onnx-int8"])
    blocked_by = frozenset(random.sample(["Erf", "Conv2D:float64"], pick([0, 0, 1, 1, 2])))
    return Sent(
        pick("ppq"),
        pick(["a", "a", "b", "c/d"]),
        variant,
        "onnx" if "onnx" in variant else "tflite",
        pick(branches),
        pick(COMMITS),
        pick([False, False, True]),
        moment(random),
        pick(STATUSES[:2] * 3 + STATUSES),
        pick(["tf", "tf", "torch"]),
        pick(["2.9", "2.10"]),
        pick([None, "x", "y"]),
        pick([None, *range(9)]),
        pick(["on", "off"]),
        tuple(
            (pick(OPS), pick([1, 2]), pick(["float", "int8"]), pick([1, 2]))
            for _ in range(random.randint(1, 4))
        ),
        pick([(), ("Relu",), ("Relu", "Relu", "ADD")]),
        blocked_by,
        pick(["v1-" + "-".join(sorted(blocked_by))] * 3 + ["v1-other"]),
    )


sents = st.randoms(use_true_random=True).map(one_sent)
moments = st.randoms(use_true_random=True).map(moment)

VALUES = {
    "project": ["p", "q"],
    "model": ["a", "b", "c/d"],
    "branch": ["main", "fix", "dev", "*"],
    "variant": ["float32", "int8", "onnx-int8"],
    "model_format": ["tflite", "onnx"],
    "commit": ["abcdef0", "abcdef012345", "abcdef09"],
    "converter": ["tf", "torch"],
    "converter_version": ["2.9", "2.10"],
    "status": STATUSES,
    "tag": [("team", "x"), ("team", None), ("mode", "on")],
}


def some_filters(random):
    names = random.sample([*VALUES, "since", "until", "branch"], random.choice([0, 1, 1, 2, 2, 3]))
    return {
        name: random.sample(VALUES[name], random.choice([1, 1, 2]))
        if name in VALUES
        else moment(random)
        for name in names
    }


def empty(db):
    with db.write() as connection:
        for table in tables.metadata.sorted_tables:
            connection.execute(table.delete())


def deliver(db, sent, random):
    """In any order and batching, with some records sent twice. Returns their ids, by arrival."""
    messages = [each.record() for each in sent]
    ids = {each: message.id for each, message in zip(sent, messages, strict=True)}
    messages += random.sample(messages, len(messages) // 3)
    random.shuffle(messages)
    arrival = list(dict.fromkeys(message.id for message in messages))
    ids = dict(sorted(ids.items(), key=lambda item: arrival.index(item[1])))
    accepted = 0
    while messages:
        size = random.randint(1, 40)
        accepted += sum(make.store(db, *messages[:size]))
        del messages[:size]
    assert accepted == len(sent)
    return ids
