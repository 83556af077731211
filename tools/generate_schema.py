"""Write ops/data/schema.json: op names, tensor types and option layouts, from the installed LiteRT.

Usage: python tools/generate_schema.py
"""

import inspect
import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

TARGET = Path(__file__).resolve().parents[1] / "src/convlog/ops/data/schema.json"

STRUCT_CODES = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}

# The generated Python does not say which fields are enums. Keys are "field" or "Table.field".
ENUMS = {
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "padding": "Padding",
    "reduce_function": "ReduceWindowFunction",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    **dict.fromkeys(("idx_out_type", "in_data_type", "key_dtype", "out_data_type"), "TensorType"),
    **dict.fromkeys(("out_type", "output_type", "quantized_bias_type"), "TensorType"),
    "value_dtype": "TensorType",
}


def members(enum: str) -> list[str]:
    names = {value: name for name, value in vars(getattr(schema, enum)).items() if name[0] != "_"}
    return [names[value] for value in range(len(names))]


def fields(table: str) -> list[list[Any]]:
    """Each field as [name, slot, type, default, enum]. A type is a struct code, "[code" or "s"."""
    found = []
    adders = re.compile(rf"{table}Add(\w+)")
    for adder in filter(None, map(adders.fullmatch, vars(schema))):
        getter = inspect.getsource(getattr(getattr(schema, table), adder[1]))
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", adder[1]).lower()
        slot = int(re.findall(r"Offset\((\d+)\)", getter)[0]) // 2 - 2
        if ".String(" in getter:
            found.append([name, slot, "s", None, None])
            continue
        code = STRUCT_CODES[re.findall(r"Get\(flatbuffers.number_types.(\w+)Flags", getter)[0]]
        if ".Vector(" in getter:
            found.append([name, slot, "[" + code, None, None])
        else:
            default = json.loads(getter.split()[-1].lower())
            found.append([name, slot, code, default, ENUMS.get(f"{table}.{name}", ENUMS.get(name))])
    return found


def render() -> str:
    unions = {union: members(union) for union in ("BuiltinOptions", "BuiltinOptions2")}
    enums = sorted({"BuiltinOperator", *ENUMS.values(), *unions})
    tables = sorted(table for tables in unions.values() for table in tables[1:])

    def block(entries: dict[str, Any]) -> str:
        return ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items())

    return (
        f'{{"source": "ai-edge-litert {version("ai-edge-litert")}",\n'
        f' "enums": {{\n{block({enum: members(enum) for enum in enums})}}},\n'
        f' "options": {{\n{block({table: fields(table) for table in tables})}}}}}\n'
    )


if __name__ == "__main__":
    TARGET.write_text(render())
