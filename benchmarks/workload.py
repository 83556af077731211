"""A year of a large team's conversions, as the client would send them.

Record N depends on the seed and N alone, so any stretch can be made without those before it.
Records are joined from parts serialized once, which keeps the sender cheap beside the service.
"""

import hashlib
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import accumulate, islice
from random import Random
from typing import Any, NamedTuple

from benchmarks import attachments, shapes
from benchmarks.team import GATE_MODELS, Build, pick, team
from convlog.store.schema.times import DAY, SECOND, to_datetime
from convlog.wire.messages import (
    STATUS_FAILED,
    STATUS_SUCCEEDED,
    Attachment,
    AttachRequest,
    CiContext,
    Conversion,
    Output,
    TocoConversionLog,
)

VERSIONS = [f"2.{minor}.0" for minor in range(7, 22)]
VERSIONS_IN_USE = 3  # at one time
CONVERTERS = {"tflite": "tensorflow", "onnx": "tf2onnx"}
FAILURE_GROUPS = 200
FAILURE_SHARE = 0.1
ATTACHED_SHARE = 0.1  # of the outputs
RECORDS_A_COMMIT = 5
MAIN = "main"
MAIN_TRIGGERS = ("nightly", "nightly", "merge", "release")
BRANCH_TRIGGER = "pull-request"
BRANCH_SHARE = 1 / 3
BRANCH_LIFE = 4 * DAY
COMMITS_A_BRANCH = 3  # on average
GATE_BRANCH = "upgrade-converter"  # whose one commit is the year's last
YEAR = 365 * DAY
BATCH = 500

_LOG_FIELD, _CONVERSIONS_FIELD = b"\x22", b"\x0a"
_FAILURE_SUMS = list(accumulate(shapes.zipf(FAILURE_GROUPS)))

# Occurrences, conversions and models, by op and kind.
TopOps = dict[tuple[str, str], tuple[int, int, int]]


class Commit(NamedTuple):
    sha: str
    branch: str
    trigger: str
    version: int
    builds: list[Build]


class Draw(NamedTuple):
    """What chance decides about one record."""

    commit: Commit
    build: Build
    failure: int | None
    attached: bool
    duration_us: int
    noise: bytes  # for its id and its file's hashes

    @property
    def file_hash(self) -> str:
        return self.noise[10:].hex()

    @property
    def content_hash(self) -> str:
        return hashlib.sha256(self.noise).hexdigest()


def _midnight() -> int:
    return time.time_ns() // 1000 // DAY * DAY


@dataclass(frozen=True)
class Workload:
    count: int  # of records, spread evenly over the year
    unique: bool = False  # no two logs have the same shapes
    seed: int = 0
    end_us: int = field(default_factory=_midnight)

    def time_of(self, number: int) -> int:
        return self.end_us - YEAR + number * YEAR // self.count

    def date_of(self, number: int) -> str:
        return str(to_datetime(self.time_of(number)).date())

    @cached_property
    def gate(self) -> Commit:
        sha, builds = _chances(0, self.seed, "gate")[1][:20], team(self.seed).busiest(GATE_MODELS)
        return Commit(sha.hex(), GATE_BRANCH, BRANCH_TRIGGER, len(VERSIONS) - 1, builds)

    @cached_property
    def gate_start(self) -> int:
        return self.count - len(self.gate.builds)

    def draw(self, number: int) -> Draw:
        (fails, group, attached, duration), noise = _chances(4, self.seed, number)
        commit, place = self.gate, number - self.gate_start
        if place < 0:
            nth, place = divmod(number, RECORDS_A_COMMIT)
            commit = _commit(self, nth)
        failure = pick(_FAILURE_SUMS, group) if fails < FAILURE_SHARE else None
        return Draw(
            commit,
            commit.builds[place],
            failure,
            failure is None and (attached < ATTACHED_SHARE or commit is self.gate),
            int((1 + 40 * duration) * SECOND),
            noise,
        )

    def record(self, number: int) -> bytes:
        """A serialized Conversion."""
        draw, start = self.draw(number), self.time_of(number)
        commit, build, record_id = draw.commit, draw.build, _uuid7(start, draw.noise)
        own = Conversion(
            id=record_id,
            run_id=record_id,  # as for the first output of any run
            status=STATUS_SUCCEEDED if draw.failure is None else STATUS_FAILED,
            start_time_us=start,
            duration_us=draw.duration_us,
            ci=CiContext(
                commit=commit.sha,
                branch=commit.branch,
                base_branch="" if commit.branch == MAIN else MAIN,
            ),
        )
        if draw.failure is None:
            own.output.content_hash = draw.content_hash
        shape, (graph, tail) = _graph(self.seed, build.graph), self._log(number, draw)
        parts = (
            own.SerializeToString(),
            _names(build),
            _settings(commit.version, commit.trigger, build.variant, build.format),
            *(_LOG_FIELD, _varint(len(graph) + len(tail)), graph, tail),
            shape.source,
            _output(shape.size_bytes, build.variant)
            if draw.failure is None
            else _failure(draw.failure)[1],
        )
        return b"".join(parts)

    def requests(
        self, start: int = 0, stop: int | None = None, size: int = BATCH
    ) -> Iterator[bytes]:
        """Serialized IngestRequests of `size` records, in time order."""
        stop = self.count if stop is None else stop
        for first in range(start, stop, size):
            parts = []
            for number in range(first, min(first + size, stop)):
                record = self.record(number)
                parts += _CONVERSIONS_FIELD, _varint(len(record)), record
            yield b"".join(parts)

    def attachments(self, number: int) -> Iterator[Attachment]:
        """Those of a record, made in its job."""
        draw = self.draw(number)
        if not draw.attached:
            return
        chance, made = Random(draw.noise), self.time_of(number) + draw.duration_us + SECOND
        counts = _graph(self.seed, draw.build.graph).counts
        for content in attachments.contents(draw.build, counts, chance):
            yield Attachment(
                id=_uuid7(made, chance.randbytes(10)),
                project=draw.build.project_name,
                time_us=made,
                file_hash=draw.file_hash,
                content_hash=draw.content_hash,
                commit=draw.commit.sha,
                **content,
            )

    def attach_requests(self, start: int, stop: int) -> Iterator[AttachRequest]:
        waiting = (each for number in range(start, stop) for each in self.attachments(number))
        while batch := list(islice(waiting, BATCH)):
            yield AttachRequest(attachments=batch)

    def log_bytes(self) -> int:
        """The size of the records' TocoConversionLogs alone."""
        logs = (self._log(number, self.draw(number)) for number in range(self.count))
        return sum(len(graph) + len(tail) for graph, tail in logs)

    def top_ops(self, stop: int | None = None) -> TopOps:
        """The right answer for the first records, counted without a database."""
        draws = map(self.draw, range(self.count if stop is None else stop))
        converted = Counter(draw.build for draw in draws if draw.failure is None)
        occurrences, conversions, models = Counter(), Counter(), defaultdict(set)
        for build, times in converted.items():
            for op, count in _graph(self.seed, build.graph).counts.items():
                occurrences[op] += times * count
                conversions[op] += times
                models[op].add(build.model)
        return {op: (occurrences[op], conversions[op], len(models[op])) for op in models}

    def _log(self, number: int, draw: Draw) -> tuple[bytes, bytes]:
        """The graph, and the fields that each run sets."""
        run = TocoConversionLog(
            log_generation_ts=self.time_of(number) + draw.duration_us,
            tf_lite_version=VERSIONS[draw.commit.version],
            os_version="Linux;OSVer=6.8.0;",
            toco_err_logs="",
        )
        if draw.failure is not None:
            run.toco_err_logs = _failure(draw.failure)[0]
            return b"", run.SerializeToString()
        run.model_hash = draw.file_hash
        graph = _graph(self.seed, draw.build.graph).log
        return shapes.reshaped(graph, number) if self.unique else graph, run.SerializeToString()


@dataclass(frozen=True)
class Replay(Workload):
    """The same records with new ids, a millisecond apart up to `end_us`."""

    def time_of(self, number: int) -> int:
        return self.end_us - (self.count - number) * 1000


def over_formats(rows: Iterable[Sequence[Any]]) -> TopOps:
    """Adds up rows of an op, its kind and its three counts. No model has two formats."""
    found: TopOps = {}
    for op, kind, *counts in rows:
        before = found.get((op, kind), (0, 0, 0))
        found[op, kind] = tuple(old + int(new) for old, new in zip(before, counts, strict=True))
    return found


@lru_cache(maxsize=1)  # records are mostly made in order
def _commit(workload: Workload, nth: int) -> Commit:
    seed, first = workload.seed, nth * RECORDS_A_COMMIT
    (which, lag, branched, choice), noise = _chances(4, seed, "commit", nth)
    sha, project = noise[:20].hex(), team(seed).project(which)
    oldest = first * (len(VERSIONS) - VERSIONS_IN_USE + 1) // workload.gate_start
    branch, trigger, change = MAIN, MAIN_TRIGGERS[int(choice * len(MAIN_TRIGGERS))], sha
    if branched < BRANCH_SHARE:
        # Each commit of a branch builds the same models.
        branch = change = _branch(workload, project, first, choice)
        trigger = BRANCH_TRIGGER
    chances, _ = _chances(RECORDS_A_COMMIT, seed, change)
    builds = [team(seed).build(project, chance) for chance in chances]
    return Commit(sha, branch, trigger, oldest + int(lag * VERSIONS_IN_USE), builds)


def _branch(workload: Workload, project: int, number: int, chance: float) -> str:
    """One of those open in the project at the time. Each is followed by a new one as it ends."""
    records = workload.count * team(workload.seed).share(project) * BRANCH_SHARE
    commits_a_life = records / RECORDS_A_COMMIT * BRANCH_LIFE / YEAR
    open_at_once = max(1, round(commits_a_life / COMMITS_A_BRANCH))
    which = int(chance * open_at_once)
    age = number * YEAR // workload.count + which * BRANCH_LIFE // open_at_once
    return f"feature/{project}-{age // BRANCH_LIFE * open_at_once + which}"


def _chances(count: int, *key: object) -> tuple[list[float], bytes]:
    """Numbers from 0 to 1 and 42 bytes, decided by the key. It is quicker than a new Random."""
    noise = hashlib.shake_128(repr(key).encode()).digest(4 * count + 42)
    return [each / 2**32 for each in struct.unpack_from(f"<{count}I", noise)], noise[4 * count :]


_graph = cache(shapes.graph)


@cache
def _failure(number: int) -> tuple[str, bytes]:
    failure = shapes.failure(number)
    return failure.message, Conversion(failure=failure).SerializeToString()


@cache
def _names(build: Build) -> bytes:
    return Conversion(project=build.project_name, model=build.model_name).SerializeToString()


@cache
def _settings(version: int, trigger: str, variant: str, model_format: str) -> bytes:
    options = {
        "source": "keras",
        "supported_ops": "TFLITE_BUILTINS_INT8" if variant == "int8" else "TFLITE_BUILTINS",
        "optimizations": "none" if variant == "float32" else "DEFAULT",
        "allow_custom_ops": "false",
        "inference_input_type": "float32",
        "inference_output_type": "float32",
    }
    return Conversion(
        converter=CONVERTERS[model_format],
        converter_version=VERSIONS[version],
        options=options,
        tags={"trigger": trigger},
        output=Output(variant=variant, format=model_format),
    ).SerializeToString(deterministic=True)


@cache
def _output(size_bytes: int, variant: str) -> bytes:
    output = Output(size_bytes=size_bytes, quantization=variant.replace("float32", "none"))
    return Conversion(output=output).SerializeToString()


def _uuid7(time_us: int, noise: bytes) -> str:
    clock, rest = f"{time_us // 1000:012x}", noise[:10].hex()
    return f"{clock[:8]}-{clock[8:]}-7{rest[:3]}-8{rest[3:6]}-{rest[6:18]}"


@cache
def _varint(number: int) -> bytes:
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
