"""Matrix products, normalisation and reductions."""

import math
from functools import partial
from typing import Literal

import numpy as np

from reelgraph.models.gl.kernels import Builder, Operand, Value
from reelgraph.models.gl.matmul import multiply
from reelgraph.models.gl.operators.table import Numbers, axis_of, integers, operator
from reelgraph.models.gl.reductions import Combination, along_rows, reduce


@operator("MatMul")
def matmul(b: Builder, x: Value, y: Value) -> Value:
    rows, columns = x.shape[-2:-1], y.shape[1:][-1:]
    left, right = b.stored(x), b.stored(y)
    if y.ndim <= 2:
        # With one matrix for the whole batch, the batch is just more rows, which fill the tiles better.
        product = multiply(b, Operand(left, (0, x.ndim - 1, 1)), Operand(right, (0, 1, y.ndim - 1)))
        return product.reshape(x.shape[:-1] + columns)
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    product = multiply(
        b,
        Operand(left.broadcast(batch + x.shape[-2:]), (len(batch), len(rows), 1)),
        Operand(right.broadcast(batch + y.shape[-2:]), (len(batch), 1, 1)),
    )
    return product.reshape(batch + rows + columns)


@operator("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    bias: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    # Weights are transposed as arrays, and so uploaded in the order in which the shader reads them.
    product = matmul(b, x.transpose((1, 0)) if transA else x, y.transpose((1, 0)) if transB else y)
    product = product if alpha == 1 else b.apply("{0} * {1}", product, alpha)
    return product if bias is None else b.apply("{0} + {1} * {2}", product, bias, beta)


def _softmax(is_logarithm: bool, b: Builder, x: Value, *, axis: int | None = None) -> Value:
    if b.opset >= 13:
        axes = [axis_of(-1 if axis is None else axis, x.ndim)]
    else:
        axes = list(range(axis_of(1 if axis is None else axis, x.ndim), x.ndim))
    return along_rows(b, "softmax", x, axes, LOGARITHM=is_logarithm)


operator("Softmax")(partial(_softmax, False))
operator("LogSoftmax")(partial(_softmax, True))


@operator("LayerNormalization")
def layer_normalization(
    b: Builder,
    x: Value,
    gain: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> Value:
    normal = along_rows(b, "normalise", x, range(axis_of(axis, x.ndim), x.ndim), EPSILON=epsilon)
    return b.apply("{0} * {1} + {2}", normal, gain, 0.0 if bias is None else bias)


@operator("InstanceNormalization")
def instance_normalization(b: Builder, x: Value, gain: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    by_channel = x.shape[1:2] + (1,) * (x.ndim - 2)
    normal = along_rows(b, "normalise", x, range(2, x.ndim), EPSILON=epsilon)
    return b.apply("{0} * {1} + {2}", normal, b.reshape(gain, by_channel), b.reshape(bias, by_channel))


# Each reduction's step before combining, its combination, and its step after, where {1} is the count.
_REDUCTIONS: dict[str, tuple[str, Combination, str]] = {
    "ReduceL2": ("{0} * {0}", "sum", "sqrt({0})"),
    "ReduceMax": ("", "max", ""),
    "ReduceMean": ("", "sum", "{0} / {1}"),
    "ReduceMin": ("", "min", ""),
    "ReduceSum": ("", "sum", ""),
    "ReduceSumSquare": ("{0} * {0}", "sum", ""),
}


def _reduction(
    name: str,
    b: Builder,
    x: Value,
    axes: Numbers | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    before, how, after = _REDUCTIONS[name]
    every = [] if noop_with_empty_axes else range(x.ndim)
    chosen = {axis_of(axis, x.ndim) for axis in integers(axes) or every}
    result: Value = reduce(b, b.apply(before, x) if before else x, chosen, how)
    if after:
        result = b.apply(after, result, math.prod(x.shape[axis] for axis in chosen))
    kept = [size for axis, size in enumerate(x.shape) if axis not in chosen]
    return result if keepdims else b.reshape(result, kept)


for _name in _REDUCTIONS:
    operator(_name)(partial(_reduction, _name))


@operator("GlobalAveragePool")
def global_average_pool(b: Builder, x: Value) -> Value:
    return _reduction("ReduceMean", b, x, range(2, x.ndim))


@operator("GlobalMaxPool")
def global_max_pool(b: Builder, x: Value) -> Value:
    return _reduction("ReduceMax", b, x, range(2, x.ndim))
