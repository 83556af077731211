from pathlib import Path

from cases import case

# isort: split
import onnx
import onnx2tf.onnx2tf
from onnx2tf import convert
from onnx_models import convolution, unknown_op

onnx.save(convolution(), "edges.onnx")
onnx.save(unknown_op(), "warper.onnx")

with case("float"):
    convert("edges.onnx", output_folder_path="out")
with case("quantized"):
    onnx2tf.convert(
        "edges.onnx", output_folder_path="out", output_dynamic_range_quantized_tflite=True
    )
with case("custom-op"):
    convert("warper.onnx", output_folder_path="out")
with case("refused-op"):
    convert(
        "warper.onnx",
        output_folder_path="out",
        flatbuffer_direct_allow_custom_ops=True,
        flatbuffer_direct_custom_op_allowlist=["Einsum"],
    )
with case("bad-argument"):
    convert("edges.onnx", output_folder_path="out", batch_size=-1)
with case("no-file"):
    convert(str(Path("absent_edges.onnx").resolve()))
with case("unnamed"):
    onnx.save(convolution(), "model.onnx")
    convert("model.onnx", output_folder_path="out")
with case("unnamed-again"):
    convert("model.onnx", output_folder_path="out")
with case("other-unnamed"):
    convert(onnx_graph=convolution(5), output_folder_path="out")
with case("split"):
    convert("edges.onnx", output_folder_path="split", enable_auto_split_model=True)
with case("tensorflow-backend"):
    convert("edges.onnx", output_folder_path="by-tensorflow", tflite_backend="tf_converter")
