"""The workload's projects, models and variants, and how often each is converted."""

import random
from bisect import bisect
from collections import Counter, defaultdict
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from benchmarks import shapes

GRAPHS = 5_000
MODELS = 2_000
MODELS_A_GRAPH = 2
PROJECTS = 20
VARIANTS = ("float32", "int8", "float16")  # a model has the first one, two or three
MODELS_AN_ONNX_ONE = 20
GATE_MODELS = 50


class Build(NamedTuple):
    """What one record converts."""

    project: int
    model: int
    variant: str
    graph: int

    @property
    def project_name(self) -> str:
        return f"team-{self.project:02}"

    @property
    def model_name(self) -> str:
        return f"model-{self.model:04}"

    @property
    def format(self) -> str:
        return "tflite" if (self.model + 1) % MODELS_AN_ONNX_ONE else "onnx"


class Team:
    """Graphs are converted as often as Zipf's law says. Every model has as many."""

    def __init__(self, seed: int) -> None:
        chance = random.Random(seed)
        projects = chance.choices(range(PROJECTS), shapes.zipf(PROJECTS), k=MODELS)
        slots = list(range(GRAPHS * MODELS_A_GRAPH))
        chance.shuffle(slots)
        self._builds: dict[int, list[Build]] = defaultdict(list)  # by project, commonest first
        for place, slot in enumerate(slots):
            nth, model = divmod(slot, MODELS)
            variant = VARIANTS[nth % (1 + model % len(VARIANTS))]
            build = Build(projects[model], model, variant, place // MODELS_A_GRAPH)
            self._builds[build.project].append(build)
        self._sums = {key: list(accumulate(map(_weight, its))) for key, its in self._builds.items()}
        self._project_sums = list(accumulate(self._sums[key][-1] for key in range(PROJECTS)))

    def project(self, chance: float) -> int:
        return pick(self._project_sums, chance)

    def build(self, project: int, chance: float) -> Build:
        return self._builds[project][pick(self._sums[project], chance)]

    def share(self, project: int) -> float:
        """Of all records."""
        return self._sums[project][-1] / self._project_sums[-1]

    def busiest(self, count: int) -> list[Build]:
        """Every variant of the largest project's busiest models, the busiest first."""
        builds, weights = self._builds[max(range(PROJECTS), key=self.share)], Counter()
        for build in builds:
            weights[build.model] += _weight(build)
        commonest = {(build.model, build.variant): build for build in reversed(builds)}
        keys = ((model, each) for model, _ in weights.most_common(count) for each in VARIANTS)
        return [commonest[key] for key in keys if key in commonest]


team = cache(Team)


def pick(sums: list[float], chance: float) -> int:
    """A place among weights, given their running sums and a number from 0 to 1."""
    return bisect(sums, chance * sums[-1])


def _weight(build: Build) -> float:
    return 1 / (build.graph + 1)
