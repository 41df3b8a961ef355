"""Convolution and pooling, in any number of dimensions.

Results lie in memory with the channels last, so that the next layer reads four channels with one load.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from reelgraph.models.gl.kernels import Builder, Known, Operand, Value
from reelgraph.models.gl.matmul import multiply
from reelgraph.models.gl.operators.table import operator
from reelgraph.models.gl.reductions import reduce_leading
from reelgraph.models.gl.tensors import Axis, Tensor, View

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


@dataclass(frozen=True)
class _Slide:
    """How a window of `taps` moves along one axis of `size` elements, to `places` places."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    places: int

    def count_taps(self, *, with_padding: bool) -> Known:
        """Return how many taps count at each place. Those past the padding, in `ceil_mode`, never do."""
        at = (
            np.arange(self.places)[:, None] * self.stride + np.arange(self.taps) * self.dilation - self.before
        )
        low, high = (-self.before, self.size + self.after) if with_padding else (0, self.size)
        return np.asarray(((low <= at) & (at < high)).sum(axis=1))


def _slides(
    x: Value,
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
    auto_pad: AutoPad,
    ceil_mode: int = 0,
) -> list[_Slide]:
    rank, slides = len(kernel), []
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    ones = [1] * rank
    axes = zip(x.shape[2:], kernel, strides or ones, dilations or ones, pads[:rank], pads[rank:], strict=True)
    for size, taps, stride, dilation, before, after in axes:
        reach = (taps - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            total = max(0, (-(-size // stride) - 1) * stride + reach - size)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        places, rest = divmod(before + size + after - reach, stride)
        places += 1
        # A last window that is only partly there counts in ceil_mode, unless it starts in the padding.
        if ceil_mode and auto_pad == "NOTSET":
            places += bool(rest)
            places -= (places - 1) * stride >= before + size
        if places < 1:
            raise ValueError(f"a window of {list(kernel)} does not fit in {list(x.shape[2:])}")
        slides.append(_Slide(size, taps, stride, dilation, before, after, places))
    return slides


def _windows(b: Builder, x: Value, slides: Sequence[_Slide], fill: float, channels: Sequence[Axis]) -> View:
    """Return `x` as `[*taps, batch, *places, *channels]`."""
    taps = [Axis(slide.taps, axis, slide.dilation) for axis, slide in enumerate(slides, 2)]
    places = [Axis(slide.places, axis, slide.stride) for axis, slide in enumerate(slides, 2)]
    starts = {axis: -slide.before for axis, slide in enumerate(slides, 2)}
    return b.stored(x).padded([*taps, Axis(x.shape[0]), *places, *channels], starts, fill)


def _channels_first(result: Tensor, batch: int, slides: Sequence[_Slide]) -> Tensor:
    """Return a row-major `[batch, *places, channels]`, however it is shaped, as ONNX wants it."""
    outer = (batch, *(slide.places for slide in slides))
    result = result.reshape((*outer, result.size // math.prod(outer)))
    return result.transpose([0, len(outer), *range(1, len(outer))])


@operator("Conv")
def conv(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Value:
    filters, depth, *kernel = weights.shape
    if x.shape[1] != depth * group:
        raise ValueError(f"it takes {depth * group} channels, not {x.shape[1]}")
    slides, rank = _slides(x, kernel, strides, dilations, pads, auto_pad), len(kernel)
    grouped = (group, filters // group, depth, *kernel)
    # Weights are rearranged as arrays, and so uploaded in the order in which the shader reads them.
    weights = weights.reshape(grouped) if isinstance(weights, np.ndarray) else b.reshape(weights, grouped)
    if depth == 1 and group > 1:
        # Depthwise filters share no input, so tiles would gain nothing.
        patches = _windows(b, x, slides, 0.0, [Axis(group, 1), Axis(filters // group, step=0)])
        by_tap = b.stored(weights.transpose((*range(3, 3 + rank), 2, 0, 1)))
        by_tap = by_tap.reshape((*kernel, *[1] * (1 + rank), group, filters // group))
        result = reduce_leading(b, b.apply("{0} * {1}", patches, by_tap), rank)
    else:
        patches = _windows(b, x, slides, 0.0, [Axis(group, 1, depth), Axis(depth, 1)])
        patches = patches.transpose([2 * rank + 1, *range(rank, 2 * rank + 1), *range(rank), 2 * rank + 2])
        matrix = b.stored(weights.transpose((0, *range(3, 3 + rank), 2, 1)))
        left, right = Operand(patches, (1, 1 + rank, rank + 1)), Operand(matrix, (1, rank + 1, 1))
        result = multiply(b, left, right, batch_inside=True)
    y = _channels_first(result, x.shape[0], slides)
    return y if bias is None else b.apply("{0} + {1}", y, b.reshape(bias, (filters, *[1] * rank)))


@operator("MaxPool")
def max_pool(
    b: Builder,
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    storage_order: int = 0,
    strides: Sequence[int] = (),
) -> Value:
    slides = _slides(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    patches = _windows(b, x, slides, -math.inf, [Axis(x.shape[1], 1)])
    return _channels_first(reduce_leading(b, patches, len(slides), "max"), x.shape[0], slides)


@operator("AveragePool")
def average_pool(
    b: Builder,
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Value:
    slides = _slides(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    patches = _windows(b, x, slides, 0.0, [Axis(x.shape[1], 1)])
    sums = _channels_first(reduce_leading(b, patches, len(slides)), x.shape[0], slides)
    counts = reduce(
        np.multiply.outer, [each.count_taps(with_padding=bool(count_include_pad)) for each in slides]
    )
    return b.apply("{0} / {1}", sums, counts if np.ptp(counts) else counts.max())
