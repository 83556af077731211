"""`convlog inspect`: the TocoConversionLog of one file."""

import sys
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.local.parts import part_option
from convlog.cli.output import print_json, print_table
from convlog.errors import FormatError

if TYPE_CHECKING:
    from convlog.wire.messages import Output, TocoConversionLog


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "textproto", "pb", "html"], case_sensitive=False),
    default="table",
    show_default=True,
    help="A summary with findings; the whole log as JSON, text format or binary; or a"
    " self-contained web page, which needs the server extra.",
)
@click.option(
    "--names",
    type=click.Choice(["tflite", "toco"], case_sensitive=False),
    help="Name ops as TFLite does (CONV_2D) or as TensorFlow's own logs do (Conv)."
    "  [default: as in the file]",
)
@part_option
def inspect(file: Path, output_format: str, names: str | None, part: str) -> None:
    """Show a file's TocoConversionLog.

    FILE is a TFLite, ONNX, ExecuTorch or BigDL model, a bundle, or a log as JSON, text format or
    binary. Nothing is sent anywhere. The page of a toco_log_after.pb also shows the
    toco_log_before.pb beside it.
    """
    from google.protobuf import text_format

    if output_format == "table":
        for index, (log, output) in enumerate(_read(file, names, part, apart=True)):
            click.echo("\n" * bool(index), nl=False)
            _print_summary(log, output)
        return
    [(log, output)] = _read(file, names, part)
    if output_format == "json":
        print_json(_as_json(log))
    elif output_format == "textproto":
        click.echo(text_format.MessageToString(log), nl=False)
    elif output_format == "html":
        sys.stdout.buffer.write(_as_html(file, log, output, keep_names=names == "toco").encode())
    elif sys.stdout.isatty():
        raise click.UsageError("--format pb is binary: redirect it to a file")
    else:
        sys.stdout.buffer.write(log.SerializeToString(deterministic=True))


def _read(
    file: Path, names: str | None = None, part: str = "", *, apart: bool = False
) -> list[tuple["TocoConversionLog", "Output | None"]]:
    """One log, or with `apart` one for each model of a bundle."""
    from convlog.formats.api import describe_parts, describe_view
    from convlog.formats.logs.tflite_names import with_tflite_names
    from convlog.formats.logs.toco_logs import is_source_log, read_log
    from convlog.formats.sniff import sniff
    from convlog.formats.source import opened
    from convlog.ops.log_formats import format_of_log
    from convlog.ops.toco_names import as_toco
    from convlog.wire.readable import readable

    found: list[tuple[TocoConversionLog, Output | None]]
    with opened(file) as view:
        if sniff(view) != "log" or part:
            models = (
                describe_parts(view, file, part=part)
                if apart or part
                else [describe_view(view, file)]
            )
            found = [(log, output) for _, log, output in models]
            model_format = models[0].output.format
        else:
            log = readable(read_log(view))
            model_format = format_of_log(log)
            # A source graph's ops are TensorFlow's, and have no TFLite names.
            if names == "tflite" and not is_source_log(log):
                log = with_tflite_names(log)
            found = [(log, None)]
        if names and model_format in ("onnx", "executorch"):
            raise FormatError(f"--names spells TFLite's ops, and these are {model_format}'s")
    return [(as_toco(log) if names == "toco" else log, output) for log, output in found]


def _as_json(log: "TocoConversionLog") -> dict[str, Any]:
    """protobuf's JSON, with empty lists and maps shown too, and the maps in order."""
    from convlog.wire.readable import to_dict

    found = to_dict(log)
    result: dict[str, Any] = {}
    for field in log.DESCRIPTOR.fields:
        if field.message_type:
            result[field.name] = dict(sorted(found.get(field.name, {}).items()))
        elif field.name in found or not isinstance(getattr(log, field.name), int | str):
            result[field.name] = found.get(field.name, [])
    return result


def _as_html(
    file: Path, log: "TocoConversionLog", output: "Output | None", *, keep_names: bool
) -> str:
    from convlog.formats.logs.toco_logs import is_source_log
    from convlog.server.dashboard.report import report
    from convlog.wire.messages import Conversion
    from convlog.wire.text import clean

    record = Conversion(model=clean(file.name), output=output)
    (record.source_log if is_source_log(log) else record.log).CopyFrom(log)
    before = file.with_name(file.name.replace("toco_log_after", "toco_log_before"))
    if before != file and before.is_file():
        record.source_log.CopyFrom(_read(before)[0][0])
    return report(record, keep_names=keep_names)


def _print_summary(log: "TocoConversionLog", output: "Output | None") -> None:
    from convlog.ops.mix import min_runtime_of, op_mix
    from convlog.server.dashboard.conversion_view import op_counts
    from convlog.wire.messages import Output

    mix = op_mix(log, format=output.format if output else "")
    facts = {
        "Part": output and output.variant,
        "Format": output.format if output else "log",
        "Size": output and f"{output.size_bytes:,} bytes",
        "SHA-256": log.model_hash,
        "Converter version": log.tf_lite_version,
        "Inputs": ", ".join(log.input_tensor_types),
        "Outputs": ", ".join(log.output_tensor_types),
        "Ops": f"{sum(mix.values()):,}",
        "Quantization": output and output.quantization,
        "Features": output and ", ".join(output.features),
        "Minimum runtime": min_runtime_of(log, output or Output()),
        "Error": log.toco_err_logs,
    }
    print_table(("fact", "value"), [fact for fact in facts.items() if fact[1]])
    if mix:
        click.echo()
        ops = op_counts(op_mix(log, source=True))  # under the names and kinds that this log uses
        print_table(("op", "kind", "count", "versions", "types"), map(astuple, ops))
    if output and output.findings:
        click.echo()
        print_table(("finding", "message"), [(f.code, f.message) for f in output.findings])
