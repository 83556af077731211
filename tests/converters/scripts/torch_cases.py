from cases import case

# isort: split
import keras
import litert_torch
import torch
from litert_torch.generative.quantize import quant_recipes
from torch import nn

SAMPLE = (torch.ones(1, 64),)


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(64, 32)

    def forward(self, x):
        return torch.tanh(self.linear(x))


class Bessel(nn.Module):
    def forward(self, x):
        return torch.special.bessel_j0(x)


def convert(module, **options):
    return litert_torch.convert(module.eval(), SAMPLE, **options)


with case("exported"):
    model = convert(Scorer())
    model.export("scorer.tflite")
    model.export("again.tflite")
    model(*SAMPLE)
with case("only-run"):
    convert(Scorer(), strict_export="auto")(*SAMPLE)
with case("never-exported"):
    convert(Scorer())
with case("export-fails"):
    model = convert(Scorer())
    model.export("/")
with case("export-retried"):
    model.export("retried.tflite")
with case("quantized"):
    convert(Scorer(), quant_config=quant_recipes.full_dynamic_recipe()).export("int8.tflite")
with case("signatures"):
    first = litert_torch.signature("first", Scorer().eval(), SAMPLE)
    first.signature("second", Scorer().eval(), SAMPLE).convert().export("both.tflite")
with case("keras"):
    layers = [keras.Input((4,), batch_size=1), keras.layers.Dense(2)]
    keras.Sequential(layers, name="ranker").export("keras.tflite", format="litert")
with case("no-lowering"):
    convert(Bessel())
with case("unnamed"):
    for width in (2, 2, 3):
        convert(nn.Sequential(nn.Linear(64, width))).export("out.tflite")
with case("library-class"):
    for width in (2, 3):
        convert(nn.Linear(64, width)).export("out.tflite")
