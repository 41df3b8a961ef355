"""Element-wise operators. Each is a GLSL expression on vec4s, where true is 1.0 and false is 0.0."""

import math
from functools import partial, reduce
from typing import Literal

import numpy as np
from onnx import TensorProto

from reelgraph.models.gl.kernels import Builder, Known, Value
from reelgraph.models.gl.operators.table import operator

_EXPRESSIONS = {
    "Abs": "abs({0})",
    "Add": "{0} + {1}",
    "And": "{0} * {1}",
    "Ceil": "ceil({0})",
    "Div": "{0} / {1}",
    "Equal": "vec4(equal({0}, {1}))",
    "Erf": "error_function({0})",
    "Exp": "exp({0})",
    "Floor": "floor({0})",
    "Greater": "vec4(greaterThan({0}, {1}))",
    "GreaterOrEqual": "vec4(greaterThanEqual({0}, {1}))",
    "HardSwish": "{0} * clamp({0} / 6.0 + 0.5, 0.0, 1.0)",
    "Less": "vec4(lessThan({0}, {1}))",
    "LessOrEqual": "vec4(lessThanEqual({0}, {1}))",
    "Log": "log({0})",
    "Mish": "{0} * safe_tanh(softplus({0}))",
    "Mul": "{0} * {1}",
    "Neg": "-{0}",
    "Not": "1.0 - {0}",
    "Or": "max({0}, {1})",
    "PRelu": "max({0}, 0.0) + {1} * min({0}, 0.0)",
    "Reciprocal": "1.0 / {0}",
    "Relu": "max({0}, 0.0)",
    "Sigmoid": "sigmoid({0})",
    "Softplus": "softplus({0})",
    "Sqrt": "sqrt({0})",
    "Sub": "{0} - {1}",
    "Tanh": "safe_tanh({0})",
    "Where": "mix({2}, {1}, bvec4({0}))",
}
_CHAINS = {"Max": "max({0}, {1})", "Min": "min({0}, {1})", "Sum": "{0} + {1}"}


def _expression(template: str, b: Builder, *inputs: Value) -> Value:
    return b.apply(template, *inputs)


def _chain(template: str, b: Builder, *inputs: Value) -> Value:
    return reduce(partial(b.apply, template), inputs)


for _lower, _templates in ((_expression, _EXPRESSIONS), (_chain, _CHAINS)):
    for _name, _template in _templates.items():
        operator(_name, is_lazy=True)(partial(_lower, _template))


@operator("Pow", is_lazy=True)
def power(b: Builder, x: Value, exponent: Value) -> Value:
    if isinstance(exponent, np.ndarray) and exponent.size == 1 and exponent.item() in (2, 3):
        return b.apply(" * ".join(["{0}"] * int(exponent.item())), x, exponent)
    return b.apply("power({0}, {1})", x, exponent)


@operator("Clip", is_lazy=True)
def clip(b: Builder, x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    x = x if min is None else b.apply("max({0}, {1})", x, min)
    return x if max is None else b.apply("min({0}, {1})", x, max)


@operator("LeakyRelu", is_lazy=True)
def leaky_relu(b: Builder, x: Value, *, alpha: float = 0.01) -> Value:
    return b.apply(_EXPRESSIONS["PRelu"], x, alpha)


@operator("Elu", is_lazy=True)
def elu(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.apply("max({0}, 0.0) + {1} * (exp(min({0}, 0.0)) - 1.0)", x, alpha)


@operator("HardSigmoid", is_lazy=True)
def hard_sigmoid(b: Builder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return b.apply("clamp({1} * {0} + {2}, 0.0, 1.0)", x, alpha, beta)


@operator("Swish", is_lazy=True)
def swish(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.apply("{0} * sigmoid({1} * {0})", x, alpha)


@operator("Gelu", is_lazy=True)
def gelu(b: Builder, x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    if approximate == "none":
        return b.apply("0.5 * {0} * (1.0 + error_function({0} * {1}))", x, math.sqrt(0.5))
    inner = "{1} * ({0} + 0.044715 * {0} * {0} * {0})"
    return b.apply("0.5 * {0} * (1.0 + safe_tanh(" + inner + "))", x, math.sqrt(2 / math.pi))


@operator("Cast", is_lazy=True, gives_integers=True)
def cast(b: Builder, x: Value, *, to: Literal[1, 6, 7, 9, 10, 11], saturate: int = 1) -> Value:
    """`to` is a float of 32, 16 or 64 bits, all of which are computed in 32; int32 or int64; or bool."""
    if to == TensorProto.BOOL:
        return b.apply("vec4(bvec4({0}))", x)
    return b.apply("trunc({0})", x) if to in (TensorProto.INT32, TensorProto.INT64) else x


@operator("BatchNormalization", is_lazy=True)
def batch_normalization(
    b: Builder,
    x: Value,
    gain: Known,
    bias: Known,
    mean: Known,
    variance: Known,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: Literal[1] = 1,
    training_mode: Literal[0] = 0,
) -> Value:
    by_channel = (-1,) + (1,) * (x.ndim - 2)
    scale = gain / np.sqrt(variance.astype(np.float64) + epsilon)
    return b.apply("{0} * {1} + {2}", x, scale.reshape(by_channel), (bias - mean * scale).reshape(by_channel))
