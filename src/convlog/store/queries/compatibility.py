"""Which models will not load on a runtime."""

from collections.abc import Sequence
from dataclasses import dataclass

from convlog.ops.runtimes import Profile
from convlog.store.queries.mixes import mixes_of
from convlog.store.queries.ops import Op
from convlog.store.queries.records import records_with_facts
from convlog.store.queries.scope import Scope


@dataclass(frozen=True)
class MissingOp(Op):
    version: int | None

    def __str__(self) -> str:
        if self.kind == "builtin":
            return f"{self.op} v{self.version}" if self.version else self.op
        return f"{self.op} ({self.kind})"


@dataclass(frozen=True)
class Verdict:
    project: str
    model: str
    variant: str
    conversion_id: str
    min_runtime: str
    runtime: str
    loads: bool
    ops: list[MissingOp]
    """The op versions that the runtime lacks."""


def verdicts(scope: Scope, profiles: Sequence[Profile]) -> list[list[Verdict]]:
    """For each model's latest TFLite output, a verdict from each profile."""
    latest = scope.outputs()
    mixes = {
        mix_id: {(*op, version) for op, versions in mix.items() for version in versions}
        for mix_id, mix in mixes_of(scope, latest).items()
    }
    every = set().union(*mixes.values())
    lacking = [{op for op in every if not profile.supports(*op)} for profile in profiles]
    outputs = sorted(
        (
            (record, mixes[fact.mix_id])
            for record, fact in records_with_facts(scope, latest)
            if fact.mix_id and record.format in ("", "tflite")
        ),
        key=lambda pair: (pair[0].project, pair[0].model, pair[0].variant, pair[0].id),
    )
    return [
        [
            Verdict(
                *(record.project, record.model, record.variant, record.id, record.min_runtime),
                runtime=profile.name,
                loads=ops.isdisjoint(lacked),
                ops=[MissingOp(op, kind, v or None) for op, kind, v in sorted(ops & lacked)],
            )
            for profile, lacked in zip(profiles, lacking, strict=True)
        ]
        for record, ops in outputs
    ]
