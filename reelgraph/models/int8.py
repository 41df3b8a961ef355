"""Writes a graph's heavy matrix products in 8-bit integers, with no calibration data.

A transformer's activations have a few channels far larger than the rest, so plain rounding loses the small
ones. Here each block of channels is first turned by a Hadamard matrix, which spreads an outlier over its
block, and the weights are turned alike, so that the product stays the same. Each token then gets its own
scale, and so no token's result depends on another's.
"""

import math
import re
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from reelgraph.models.onnx_builder import GraphBuilder, Value

_LEVELS = 127
# Turning costs a product of its own, in floats. Larger blocks than these cost more, and gain no accuracy.
_BLOCK, _BLOCK_WHEN_WIDE, _WIDE = 64, 32, 2048


class Int8Builder(GraphBuilder):
    """Layers whose names match the pattern `layers` compute in int8, and all others as before."""

    def __init__(self, weight: Callable[[str], NDArray[np.float32]], data: BinaryIO, layers: str) -> None:
        super().__init__(weight, data)
        self._layers = re.compile(layers)
        self._rounded: dict[Value, tuple[Value, Value]] = {}

    def product(self, x: Value, weight: NDArray[np.float32], name: str) -> Value:
        if not self._layers.search(name):
            return super().product(x, weight, name)
        width = weight.shape[1]
        turn = _hadamard(math.gcd(width, _BLOCK if width < _WIDE else _BLOCK_WHEN_WIDE))
        if x not in self._rounded:
            self._rounded[x] = self._round_tokens(x, turn)
        tokens, token_scales = self._rounded[x]
        turned = (weight.reshape(-1, len(turn)) @ turn).reshape(weight.shape)
        scales = np.maximum(np.abs(turned).max(axis=1), 1e-12) / _LEVELS
        whole = np.round(turned / scales[:, None]).astype(np.int8)
        rows = self.op("DequantizeLinear", whole, scales, np.zeros(len(whole), np.int8), axis=0)
        return self.op("Mul", self.op("MatMul", tokens, self.op("Transpose", rows)), token_scales)

    def _round_tokens(self, x: Value, turn: NDArray[np.float32]) -> tuple[Value, Value]:
        """Return the turned tokens, scaled into -1 to 1 and rounded, and the scale of each."""
        turned = self.op("MatMul", self.reshape(x, -1, len(turn)), turn)
        turned = self.op("Reshape", turned, self.op("Shape", x))
        scales = self.op("Add", self.op("ReduceMax", self.op("Abs", turned), [-1]), 1e-6)
        # Engines have their quick integer kernels only for a fixed step, and unsigned activations.
        grid = (1 / _LEVELS, np.uint8(128))
        whole = self.op("QuantizeLinear", self.op("Div", turned, scales), *grid)
        return self.op("DequantizeLinear", whole, *grid), scales


def _hadamard(size: int) -> NDArray[np.float32]:
    """Return an orthogonal matrix whose entries all have one magnitude. `size` is a power of two."""
    index = np.arange(size)
    matrix = (-1.0) ** np.bitwise_count(index[:, None] & index)
    # Without the random signs, channels that are all positive would add up to a new outlier.
    signs = np.where(np.random.default_rng(0).random((size, 1)) < 0.5, -1, 1)
    return np.asarray(signs * matrix / math.sqrt(size), np.float32)
