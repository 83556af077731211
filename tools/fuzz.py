"""Fuzz a reader with atheris. Any exception but FormatError is a finding.

Usage: python tools/fuzz.py TARGET [libFuzzer's folders and flags]
"""

import json
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["convlog"]):
    # The registry would import the readers later, when they could no longer be instrumented.
    import convlog.formats.bundles.dump
    import convlog.formats.executorch.dump
    import convlog.formats.onnx.dump
    import convlog.formats.tflite.dump  # noqa: F401
    from convlog.errors import FormatError
    from convlog.formats.api import build_log, describe_each
    from convlog.formats.bigdl import reader as bigdl
    from convlog.formats.dump import dump_model, json_ready
    from convlog.formats.logs.build import listing_of, log_of
    from convlog.ops.signature import format_signature, parse_signature


def read_model(data: bytes) -> None:
    for text in build_log(data).op_signatures:
        read_signature(text.encode())
    for described in describe_each(data):
        described.output.SerializeToString()
    json.dumps(json_ready(dump_model(data)), allow_nan=False)


def read_tflite(data: bytes) -> None:
    read_model(data[:4] + b"TFL3" + data[8:])


def read_executorch(data: bytes) -> None:
    read_model(data[:4] + b"ET12" + data[8:])


def read_bigdl(data: bytes) -> None:
    log_of(listing_of(bigdl.read_graph(memoryview(data))))  # even if not taken for BigDL
    read_model(data)


def read_signature(data: bytes) -> None:
    signature = parse_signature(data.decode(errors="replace"))
    assert parse_signature(format_signature(signature)) == signature


def main(target: str, *flags: str) -> None:
    read = {
        "tflite": read_tflite,
        "onnx": read_model,
        "executorch": read_executorch,
        "bundles": read_model,
        "bigdl": read_bigdl,
        "signature": read_signature,
    }[target]

    def attempt(data: bytes) -> None:
        with suppress(FormatError):
            read(data)

    atheris.Setup([sys.argv[0], *flags], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
