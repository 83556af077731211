"""What convlog costs the program that converts."""

from collections.abc import Iterator

from benchmarks import environments
from benchmarks.meter import Cost
from benchmarks.report import Bound, Finding, Row
from benchmarks.run import Run


def reader(run: Run) -> Iterator[Finding]:
    models = {
        "shapes that repeat": run.folder / "large.tflite",
        "every shape unique": run.folder / "large-unique.tflite",
    }
    analyzer = environments.ask("tensorflow", "tensorflow_analyzer", *models.values())
    package = environments.ask("bench-libraries", "tflite_reader", *models.values())
    for peer, races, bound in (
        ("the `tflite` package", package, Bound(5)),
        ("TensorFlow's Analyzer", analyzer, Bound(None, 3)),
    ):
        for shapes, found in zip(models, races, strict=True):
            ours, theirs = found["ours"], found["theirs"]
            yield Row(
                f"Building the log of a {found['ops']:,}-op model, {shapes}: speed against {peer}",
                theirs / ours,
                bound,
                f"{ours * 1000:.1f} ms; {theirs * 1000:.1f} ms",
            )


def formats(run: Run) -> Iterator[Finding]:
    for environment, peer in (("onnx", "`onnx.load`"), ("executorch", "ExecuTorch's deserializer")):
        for found in environments.ask(environment, f"{environment}_reader", run.folder):
            ours, theirs = found["ours"], found["theirs"]
            yield Row(
                f"Building the log of {found['model']}: speed against {peer}",
                theirs / ours,
                Bound(1),
                f"{ours * 1000:.1f} ms; {theirs * 1000:.1f} ms",
            )


def hook(run: Run) -> Iterator[Finding]:
    first, *later = environments.ask("tensorflow", "tensorflow_hook")
    median = sorted(later, key=lambda found: found["hook"][1])[len(later) // 2]
    for which, found in (
        ("a process's first conversion, with all of convlog's loading", first),
        ("later conversions", median),
    ):
        added = Cost(1, *found["hook"])
        yield Row(
            f"The hook's added CPU on MobileNetV2, {which}",
            100 * added.cpu / found["converting"],
            Bound(0.5, 0.2, at_most=True, unit="%"),
            f"{added.as_time()}, of which two hashes of {found['one_hash'] * 1000:.0f} ms each; "
            f"converting {found['converting']:.1f} s of CPU",
        )


def start(run: Run) -> Iterator[Finding]:
    found = environments.ask("bench-libraries", "sentry_start")
    ours, theirs = Cost(1, *found["convlog"]), Cost(1, *found["sentry_sdk"])
    yield Row(
        "Import and `init()`: time against sentry-sdk",
        ours.wall / theirs.wall,
        Bound(1, 0.5, at_most=True),
        f"{ours.as_time()}; sentry-sdk {theirs.as_time()}",
    )
