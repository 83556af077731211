"""What a target declares, and what it is given to work with."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from convlog.errors import FormatError
from convlog.ops.names import counted_name, custom_kind
from convlog.trials.failure import failure_of
from convlog.trials.model_file import ModelFile
from convlog.trials.process import Finished, Limits
from convlog.trials.result import Fallback, Trial
from convlog.trials.runtime import Requirement, Runtime


@dataclass(frozen=True)
class Job:
    """One model on one target."""

    model: ModelFile
    target: str
    runtime: Runtime
    limits: Limits
    runs: list[Finished] = field(default_factory=list)

    def run(
        self, module: str, variables: Mapping[str, str] | None = None, **request: Any
    ) -> Finished:
        folder = self.model.path.parent
        request["model"] = self.model.opened_as
        self.runs.append(self.runtime.run(module, request, folder, self.limits, variables))
        return self.runs[-1]

    def run_methods(self) -> Trial:
        """For a runtime that needs no more than its format's module in `child`."""
        done = self.run("methods", format=self.model.graph.format)
        if "mismatch" in done.report:
            raise FormatError(f"{self.model.label}: {done.report['mismatch']}")
        if not done.report.get("ran"):
            return self.failed(done)
        return self.trial(
            host_latency_ms=done.report["latency_ms"],
            host_peak_memory_bytes=done.report["peak_memory_bytes"],
        )

    def trial(
        self, *, loads: bool = True, fallbacks: tuple[Fallback, ...] | None = None, **figures: Any
    ) -> Trial:
        return Trial(
            file=None,
            target=self.target,
            loads=loads,
            ops=len(self.model.graph.ops),
            fallbacks=fallbacks and tuple(map(_as_counted, fallbacks)),
            runtime=self.runtime.package,
            runtime_version=self.runtime.version,
            file_hash=self.model.sha256,
            **figures,
        )

    def failed(self, done: Finished) -> Trial:
        return self.trial(loads=False, error=failure_of(done, self.model))


@dataclass(frozen=True)
class Target:
    names: tuple[str, ...]
    formats: tuple[str, ...]
    needs: Requirement
    attempt: Callable[[Job], Trial]
    # What else of this machine decides the result. Raises NotInstalled if it is missing.
    setup: Callable[[], str] = str


def ranked(counts: Counter[tuple[str, str | None]]) -> tuple[Fallback, ...]:
    """From counts by op and reason."""
    return tuple(Fallback(op, count, reason) for (op, reason), count in counts.most_common())


def _as_counted(fallback: Fallback) -> Fallback:
    """Runtimes say FlexErf. Blockers and op counts say Erf, and are ranked together with these."""
    return replace(fallback, op=counted_name(fallback.op, custom_kind(fallback.op)))
