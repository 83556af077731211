import pytest
from hypothesis import given
from hypothesis import strategies as st

from convlog import FormatError
from convlog.ops.graph import OMITTED, TensorSpec
from convlog.ops.names import TENSOR_TYPES
from convlog.ops.signature import (
    MAX_SIGNATURE_CHARS,
    Signature,
    format_signature,
    parse_signature,
    renamed,
)

REAL = "INPUT:[3,16]::float::[]::int32::OUTPUT:None::None::NAME:ReorderAxes::VERSION:None"

dims = st.lists(st.integers(-(2**31), 2**31), max_size=5).map(tuple)
specs = st.builds(TensorSpec, st.sampled_from([None, *TENSOR_TYPES]), st.none() | dims)
operands = st.lists(specs, max_size=4).map(tuple)
names = st.text() | st.sampled_from(["tftext:Split", "a::VERSION:1", "OUTPUT:NAME:", "ethos-u"])


def test_a_real_signature():
    inputs = (TensorSpec("float", (3, 16)), TensorSpec("int32", ()))
    assert parse_signature(REAL) == Signature("ReorderAxes", None, inputs, (OMITTED,))


@given(st.builds(Signature, names, st.none() | st.integers(-5, 2**31), operands, operands), names)
def test_parsing_undoes_formatting(signature, other_name):
    text = format_signature(signature)
    assert parse_signature(text) == signature
    assert parse_signature(renamed(text, other_name)).name == other_name


@pytest.mark.parametrize(
    "text",
    [
        "",
        REAL + "\n",
        REAL.replace("3,16", "3,,16"),
        REAL.replace("3,16", "\u0663"),
        REAL.replace("3,16", "9" * 5000),
        REAL.replace("3,16", "1," * 64 + "1"),
        REAL.replace("ReorderAxes", "x" * MAX_SIGNATURE_CHARS),
        "INPUT:" + "None::None::" * 80_000,
        "INPUT:OUTPUT:NAME:" + "::VERSION:" * 100_000,
    ],
    ids=lambda text: f"{text[:20]}-{len(text)}",
)
def test_what_is_not_a_signature(text):
    with pytest.raises(FormatError, match="signature"):
        parse_signature(text)


@given(st.integers(0, len(REAL)), st.integers(0, 4), st.text(":[],-019NonINPUT\0é", max_size=3))
def test_mutations_give_a_result_or_a_format_error(at, cut, insert):
    try:
        found = parse_signature(REAL[:at] + insert + REAL[at + cut :])
    except FormatError:
        return
    assert parse_signature(format_signature(found)) == found
