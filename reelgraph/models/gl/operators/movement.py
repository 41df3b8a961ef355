"""Operators that rearrange elements. All but Concat and Gather only change how a later kernel reads."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from reelgraph.models.gl.kernels import THREADS, Builder, Known, Operand, Value
from reelgraph.models.gl.operators.table import Numbers, axis_of, integers, operator
from reelgraph.models.gl.tensors import Axis


@operator("Dropout", is_lazy=True)
def dropout(
    b: Builder, x: Value, ratio: Known | None = None, training_mode: Known | None = None, *, seed: int = 0
) -> Value:
    if training_mode:
        raise ValueError("it was exported in training mode")
    return x


@operator("Reshape", is_lazy=True, gives_integers=True)
def reshape(b: Builder, x: Value, shape: Known, *, allowzero: int = 0) -> Value:
    sizes = [size if size or allowzero else x.shape[axis] for axis, size in enumerate(integers(shape))]
    return b.reshape(x, [x.size // -math.prod(sizes) if size == -1 else size for size in sizes])


@operator("Flatten", is_lazy=True, gives_integers=True)
def flatten(b: Builder, x: Value, *, axis: int = 1) -> Value:
    return b.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@operator("Squeeze", is_lazy=True, gives_integers=True)
def squeeze(b: Builder, x: Value, axes: Numbers | None = None) -> Value:
    gone = [axis_of(axis, x.ndim) for axis in integers(axes)]
    return b.reshape(x, [n for axis, n in enumerate(x.shape) if (axis not in gone if gone else n != 1)])


@operator("Unsqueeze", is_lazy=True, gives_integers=True)
def unsqueeze(b: Builder, x: Value, axes: Numbers) -> Value:
    shape, added = list(x.shape), integers(axes)
    for axis in sorted(axis_of(axis, x.ndim + len(added)) for axis in added):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


@operator("Transpose", is_lazy=True, gives_integers=True)
def transpose(b: Builder, x: Value, *, perm: Sequence[int] = ()) -> Value:
    if perm and sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"{perm} is not an order of {x.ndim} axes")
    return b.tensor(x).transpose(perm or reversed(range(x.ndim)))


@operator("Expand", gives_integers=True)
def expand(b: Builder, x: Value, shape: Known) -> Value:
    return b.stored(x).broadcast(np.broadcast_shapes(x.shape, tuple(integers(shape))))


@operator("Tile", gives_integers=True)
def tile(b: Builder, x: Value, repeats: Known) -> Value:
    pairs = list(zip(integers(repeats), x.shape, strict=True))
    axes = [
        each for axis, (times, size) in enumerate(pairs) for each in (Axis(times, step=0), Axis(size, axis))
    ]
    return b.reshape(b.stored(x).remap(axes), [times * size for times, size in pairs])


@operator("Slice", is_lazy=True, gives_integers=True)
def slice_(
    b: Builder,
    x: Value,
    starts: Numbers,
    ends: Numbers,
    axes: Numbers | None = None,
    steps: Known | None = None,
) -> Value:
    count = len(integers(starts))
    cuts = map(slice, integers(starts), integers(ends), integers(steps) or [1] * count)
    chosen = [axis_of(axis, x.ndim) for axis in integers(axes) or range(count)]
    return b.tensor(x).slice(
        {axis: range(x.shape[axis])[cut] for axis, cut in zip(chosen, cuts, strict=True)}
    )


@operator("Split", gives_integers=True)
def split(
    b: Builder, x: Value, split: Numbers | None = None, *, axis: int = 0, num_outputs: int
) -> list[Value]:
    x, axis = b.stored(x), axis_of(axis, x.ndim)
    sizes = integers(split) or [-(-x.shape[axis] // num_outputs)] * num_outputs
    whole = range(x.shape[axis])
    return [x.slice({axis: whole[start:stop]}) for start, stop in pairwise(accumulate(sizes, initial=0))]


@operator("Pad", is_lazy=True, gives_integers=True)
def pad(
    b: Builder,
    x: Value,
    pads: Numbers,
    value: Known | float | None = None,
    axes: Known | None = None,
    *,
    mode: Literal["constant"] = "constant",
) -> Value:
    chosen = [axis_of(axis, x.ndim) for axis in integers(axes) or range(x.ndim)]
    before, after = np.reshape(pads, (2, len(chosen))).tolist()
    grown = [Axis(size, axis) for axis, size in enumerate(x.shape)]
    for axis, extra in zip(chosen, np.add(before, after).tolist(), strict=True):
        grown[axis] = Axis(x.shape[axis] + extra, axis)
    starts = {axis: -size for axis, size in zip(chosen, before, strict=True)}
    return b.stored(x).padded(grown, starts, 0.0 if value is None else float(np.asarray(value).item()))


@operator("Concat", gives_integers=True)
def concat(b: Builder, *parts: Value, axis: int) -> Value:
    axis = axis_of(axis, parts[0].ndim)
    if len({(part.shape[:axis], part.shape[axis + 1 :], part.ndim) for part in parts}) > 1:
        raise ValueError(f"{[list(part.shape) for part in parts]} differ in more than axis {axis}")
    ends = list(accumulate((part.shape[axis] for part in parts), initial=0))
    shape = (*parts[0].shape[:axis], ends[-1], *parts[0].shape[axis + 1 :])
    largest = b.tensor(max(parts, key=lambda part: part.size))
    whole = b.allocate(shape, largest.memory_order())
    for part, span in zip(parts, pairwise(ends), strict=True):
        b.copy(part, whole.slice({axis: range(*span)}))
    return whole


@operator("Gather", gives_integers=True)
def gather(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_of(axis, x.ndim)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    shape = before + indices.shape + after
    if isinstance(indices, np.ndarray) and indices.size == 1:
        index = axis_of(int(indices.item()), length)
        return b.reshape(b.tensor(x).slice({axis: range(index, index + 1)}), shape)
    rows, inner = math.prod(before) * indices.size, math.prod(after)
    return b.launch(
        "gather",
        {
            "source": Operand(b.stored(x), (axis, 1, len(after))),
            "picks": Operand(b.stored(indices), (indices.ndim, 0)),
        },
        shape,
        {"THREADS": THREADS, "ROWS": rows, "PICKS": indices.size, "LENGTH": length, "INNER": inner},
        groups=-(-rows * -(-inner // 4) // THREADS),
        is_aligned=inner % 4 == 0,
    )
