"""A model's TocoConversionLog."""

import platform
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from convlog.ops.counts import COUNT_FIELDS
from convlog.ops.graph import Graph, Kind, Port
from convlog.ops.names import counted_name
from convlog.ops.signature import format_signature
from convlog.wire.messages import TocoConversionLog


class Listing(NamedTuple):
    """All that a log needs of a model. A reader may get this much more quickly than a Graph."""

    ops: Sequence[tuple[str, Kind]]  # each one's name and kind
    signatures: Sequence[str]
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    converter_version: str
    external_files: Mapping[str, int]  # which the hash covers


def listing_of(graph: Graph) -> Listing:
    # A reader may hand out one object for ops that are alike, and each is then formatted once.
    distinct = {id(op): op for op in graph.ops}
    signatures = {identity: format_signature(op) for identity, op in distinct.items()}
    return Listing(
        ops=[(op.name, op.kind) for op in graph.ops],
        signatures=[signatures[id(op)] for op in graph.ops],
        inputs=graph.inputs,
        outputs=graph.outputs,
        converter_version=graph.converter_version,
        external_files=graph.external_files,
    )


def log_of(listing: Listing, *, model_hash: str = "") -> TocoConversionLog:
    log = TocoConversionLog(
        op_list=[name for name, _ in listing.ops],
        op_signatures=listing.signatures,
        input_tensor_types=[str(port.spec.type) for port in listing.inputs],
        output_tensor_types=[str(port.spec.type) for port in listing.outputs],
        log_generation_ts=time.time_ns() // 1000,
        model_size=len(listing.ops),
        tf_lite_version=listing.converter_version,
        os_version=f"{platform.system()};OSVer={platform.release()};",
        model_hash=model_hash,
        toco_err_logs="",  # present and empty is how TensorFlow marks a converted graph
    )
    for (name, kind), count in Counter(listing.ops).items():
        getattr(log, COUNT_FIELDS[kind])[counted_name(name, kind)] += count
    return log
