"""The part of a trial that counts and rankings come from."""

from typing import NamedTuple

from convlog.wire.messages import Trial


class TrialSummary(NamedTuple):
    """It leaves out figures and messages, so that many trials share one."""

    target: str
    loads: bool | None
    cause: str
    blockers: frozenset[str]
    fallbacks: frozenset[tuple[str, str]]  # ops, each with a reason

    @property
    def kept_off_by(self) -> frozenset[str]:
        return self.blockers.union(op for op, _ in self.fallbacks)

    def reasons(self, op: str) -> set[str]:
        given = {reason for its, reason in self.fallbacks if its == op}
        return (given | {self.cause} if op in self.blockers else given) - {""}


def summary_of(trial: Trial) -> TrialSummary:
    return TrialSummary(
        trial.target,
        trial.loads if trial.HasField("loads") else None,
        trial.error.cause,
        frozenset(each.op for each in trial.error.blockers),
        frozenset((each.op, each.reason) for each in trial.fallbacks),
    )
