"""ExecuTorch, where a conversion is a chain of calls from `to_edge` to `to_executorch`.

Each call returns a new manager, and each can fail. What is known is handed from one to the next.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from convlog.checks.export_findings import not_delegated
from convlog.client.guard import guard
from convlog.client.hooks import options, unsaved
from convlog.client.hooks.points import Call, Point
from convlog.client.hooks.references.torch import source_of_methods
from convlog.client.hooks.sources import torch
from convlog.client.recording import recorder
from convlog.ops.executorch_names import backend_name

# Of EdgeCompileConfig and ExecutorchBackendConfig, recorded when they are not at their default.
OPTIONS = (
    "_check_ir_validity",
    "_skip_dim_order",
    "do_quant_fusion_and_const_prop",
    "external_constants",
    "external_mutable_weights",
    "extract_delegate_segments",
)
OPTIONS_WITHOUT_VALUE = ("_core_aten_ops_exception_list", "preserve_ops")

_PROGRAM = "executorch.exir.program._program"


def _to_edge(call: Call) -> Any:
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        known = unsaved.Unsaved(recording, "", {})
        with guard("reading ExecuTorch's input"):
            programs = list(filter(torch.is_model, _arguments(call)))
            known = _described(recording, programs, _options(call))
            known.resume(call)
            if recording.verifies and programs:
                given = call.args[0] if call.args else call.kwargs["programs"]
                methods = given if isinstance(given, Mapping) else {"forward": given}
                recording.source = source_of_methods(methods)
        return _hand_on(call.run(), known)


def _step(call: Call) -> Any:
    """`transform` and `to_backend`."""
    if recorder.current(call.converter.name).active:
        return call.run()
    known = _take_over(call)
    with known.resume(call) as recording:
        return _hand_on(call.run(), replace(known, recording=recording))


def _to_executorch(call: Call) -> Any:
    if recorder.current(call.converter.name).active:
        return call.run()
    known = _take_over(call)
    with known.resume(call) as recording:
        if not recording.active:
            return call.run()
        delegated: Counter[str] = Counter()
        with guard("counting delegated ops"):
            for part in _lowered_parts(call.args[0]):
                delegated += torch.count_ops(part.original_module)
        result = call.run()
        with guard("reading ExecuTorch's output"):
            # Not `buffer`, which would keep a second copy of the weights alive.
            recording.add(bytes(result._pte_data))
            if "backend" in known.options:
                recording.add_findings(lambda record: not_delegated(record, delegated))
    return result


def _hand_on(manager: Any, known: unsaved.Unsaved) -> Any:
    if known.recording.active:
        with guard("keeping an ExecuTorch program"):
            unsaved.hold(manager, known)
            known.recording.defer()
    return manager


def _take_over(call: Call) -> unsaved.Unsaved:
    """What is known of a method's manager, with this call's options.

    The recording goes with the call. Another use of the same manager is another conversion.
    """
    manager, inert = call.args[0], recorder.unrecorded()
    known = unsaved.Unsaved(inert, "", {})
    with guard("reading ExecuTorch's input"):
        known = unsaved.find(manager) or _of_copy(manager)
        unsaved.hold(manager, replace(known, recording=inert))
        chosen = _options(call, known.options.get("backend", ""))
        return replace(known, options=known.options | chosen)
    return known


def _of_copy(manager: Any) -> unsaved.Unsaved:
    """For a manager that was copied, or made before convlog started."""
    parts = list(_lowered_parts(manager))
    programs = [manager.exported_program(method) for method in sorted(manager.methods)]
    backends = "-".join(sorted({backend_name(part.backend_id) for part in parts}))
    programs = [*(part.original_module for part in parts), *programs]
    return _described(recorder.unrecorded(), programs, {"backend": backends} if parts else {})


def _described(
    recording: recorder.Recording, programs: list[Any], chosen: dict[str, str]
) -> unsaved.Unsaved:
    source_ops = Counter[str]()
    for program in programs:
        source_ops += torch.count_ops(program)
        chosen = torch.quantization_option(program) | chosen
    name = torch.name(programs[0]) if programs else ""
    return unsaved.Unsaved(recording, name, chosen, source_ops=source_ops)


def _options(call: Call, earlier_backends: str = "") -> dict[str, str]:
    chosen: dict[str, str] = {}
    backends = set(filter(None, earlier_backends.split("-")))
    for given in _arguments(call):
        if type(given).__name__ in ("EdgeCompileConfig", "ExecutorchBackendConfig"):
            chosen |= options.changed(OPTIONS, vars(given), vars(type(given)))
            chosen |= options.used(OPTIONS_WITHOUT_VALUE, vars(given))
        elif hasattr(given, "ops_to_not_decompose"):  # a partitioner
            spec = getattr(given, "delegation_spec", None)
            own_name = type(given).__name__.removesuffix("Partitioner")
            backends.add(backend_name(getattr(spec, "backend_id", own_name)))
    return chosen | ({"backend": "-".join(sorted(backends))} if backends else {})


def _arguments(call: Call) -> Iterator[Any]:
    """A decorator hides the signatures, so arguments are told by their type.

    Programs and partitioners come alone, in a list, or by method.
    """
    for given in (*call.args, *call.kwargs.values()):
        for each in given.values() if isinstance(given, Mapping) else [given]:
            yield from each if isinstance(each, list | tuple) else [each]


def _lowered_parts(manager: Any) -> Iterator[Any]:
    for method in manager.methods:
        modules = manager.exported_program(method).graph_module.modules()
        yield from (each for each in modules if hasattr(each, "backend_id"))


POINTS = (
    Point(_PROGRAM, "to_edge", _to_edge, "main", copied=True),
    Point(_PROGRAM, "to_edge_transform_and_lower", _to_edge, "main", copied=True),
    Point(_PROGRAM, "EdgeProgramManager.transform", _step, "main"),
    Point(_PROGRAM, "EdgeProgramManager.to_backend", _step, "main"),
    Point(_PROGRAM, "EdgeProgramManager.to_executorch", _to_executorch, "main"),
)
