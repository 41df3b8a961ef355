"""What a tensor is while a model is compiled: a view of memory, or a formula over views.

Neither holds data, so transposing, slicing, padding and sliding a window cost nothing: they only change the
address arithmetic in the shader that reads the result.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

Shape = tuple[int, ...]


@dataclass(eq=False)
class Storage:
    """`size` floats on the GPU: a constant, if it has `values`."""

    size: int
    values: NDArray[Any] | None = None


class Affine(NamedTuple):
    """`offset + sum(index * stride)`. As a guard, it holds where that lies in `range(limit)`."""

    strides: Shape
    offset: int = 0
    limit: int = 0


class Axis(NamedTuple):
    """A new axis, each step along which takes `step` steps along the old axis `source`."""

    size: int
    source: int = 0
    step: int = 1


class NeedsCopyError(Exception):
    """No strides give this shape."""


@dataclass(frozen=True, eq=False)
class Tensor:
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def views(self) -> tuple["View", ...]:
        raise NotImplementedError

    def _moved(self, shape: Shape, move: Callable[[Affine], Affine], done: dict[int, Any]) -> Self:
        raise NotImplementedError

    def remap(self, axes: Sequence[Axis], starts: Mapping[int, int] | None = None) -> Self:
        """Return the tensor with these axes, whose first element is at `starts` along the old ones."""

        def move(form: Affine) -> Affine:
            strides = tuple(form.strides[old] * step if size > 1 and step else 0 for size, old, step in axes)
            shift = sum(form.strides[axis] * start for axis, start in (starts or {}).items())
            return Affine(strides, form.offset + shift, form.limit)

        return self._moved(tuple(axis.size for axis in axes), move, {})

    def transpose(self, order: Iterable[int]) -> Self:
        return self.remap([Axis(self.shape[axis], axis) for axis in order])

    def untranspose(self, order: Sequence[int]) -> Self:
        return self.transpose(sorted(range(self.ndim), key=order.__getitem__))

    def slice(self, spans: Mapping[int, range]) -> Self:
        axes = [Axis(size, axis) for axis, size in enumerate(self.shape)]
        for axis, span in spans.items():
            axes[axis] = Axis(len(span), axis, span.step)
        return self.remap(axes, {axis: span.start for axis, span in spans.items()})

    def broadcast(self, shape: Shape) -> Self:
        if shape == self.shape:
            return self
        extra = len(shape) - self.ndim
        return self.remap([Axis(size, axis - extra, int(axis >= extra)) for axis, size in enumerate(shape)])

    def reshape(self, shape: Sequence[int]) -> Self:
        """Raises `NeedsCopyError` where axes to be merged do not follow each other in memory."""
        new = tuple(shape)
        return self._moved(new, lambda form: form._replace(strides=_restride(self.shape, form, new)), {})

    def memory_order(self) -> list[int]:
        """Return the axes from slowest to fastest, as they lie in the largest of the tensor's views."""
        view = max(self.views, key=lambda view: (view.storage.values is None, view.storage.size))
        strides = view.address.strides
        if any(size > 1 and not stride for size, stride in zip(self.shape, strides, strict=True)):
            return list(range(self.ndim))
        return sorted(range(self.ndim), key=lambda axis: -abs(strides[axis]) or -math.inf)


@dataclass(frozen=True)
class View(Tensor):
    """Elements of a storage; and `fill`, at the places where one of the guards does not hold."""

    storage: Storage
    address: Affine
    guards: tuple[Affine, ...] = ()
    fill: float = 0.0

    @classmethod
    def new(cls, shape: Sequence[int], values: NDArray[Any] | None = None) -> Self:
        """Return the whole of a new storage, in row-major order."""
        strides = tuple(math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape))
        return cls(tuple(shape), Storage(math.prod(shape), values), Affine(strides))

    @property
    def views(self) -> tuple["View", ...]:
        return (self,)

    @property
    def is_whole(self) -> bool:
        """Whether this is all of its storage, in row-major order."""
        is_row_major = self.address == View.new(self.shape).address
        return is_row_major and self.size == self.storage.size and not self.guards

    def padded(self, axes: Sequence[Axis], starts: Mapping[int, int], fill: float) -> Self:
        """As `remap`, but the new axes may reach past the ends of those in `starts`, and find `fill`."""
        moved = self.remap(axes, starts)
        guards = []
        for old, start in starts.items():
            strides = tuple(step if source == old and size > 1 else 0 for size, source, step in axes)
            last = start + sum((size - 1) * stride for size, stride in zip(moved.shape, strides, strict=True))
            if start < 0 or last >= self.shape[old]:
                guards.append(Affine(strides, start, self.shape[old]))
        return replace(moved, guards=tuple(guards), fill=fill)

    def _moved(self, shape: Shape, move: Callable[[Affine], Affine], done: dict[int, Any]) -> Self:
        return type(self)(shape, self.storage, move(self.address), tuple(map(move, self.guards)), self.fill)


@dataclass(frozen=True, eq=False)
class Formula(Tensor):
    """An element-wise GLSL expression on vec4s. `{0}` is the first operand: code, or a tensor this shape."""

    template: str
    operands: tuple[Tensor | str, ...]

    @cached_property
    def views(self) -> tuple[View, ...]:
        tensors = [operand for operand in self.operands if isinstance(operand, Tensor)]
        return tuple(dict.fromkeys(view for tensor in tensors for view in tensor.views))

    @cached_property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.operands if isinstance(each, Formula)), default=0)

    def _moved(self, shape: Shape, move: Callable[[Affine], Affine], done: dict[int, Any]) -> Self:
        # A term that is used twice must stay one term, or chains of them would grow exponentially.
        if id(self) not in done:
            moved = [
                each if isinstance(each, str) else each._moved(shape, move, done) for each in self.operands
            ]
            done[id(self)] = type(self)(shape, self.template, tuple(moved))
        result: Self = done[id(self)]
        return result


def merge_axes(shape: Shape, strides: Sequence[Shape]) -> list[tuple[int, Shape]]:
    """Return the fewest (size, stride under each of `strides`) that visit the same places in order."""
    merged: list[tuple[int, Shape]] = []
    for size, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if merged and merged[-1][1] == tuple(step * size for step in steps):
            merged[-1] = merged[-1][0] * size, steps
        elif size > 1:
            merged.append((size, steps))
    return merged


def _restride(old: Shape, form: Affine, new: Shape) -> Shape:
    runs = merge_axes(old, [form.strides])
    strides, left, stride = [], 1, 0
    for size in reversed(new):
        if size > 1 and left == 1:
            left, (stride,) = runs.pop()
        if left % size:
            raise NeedsCopyError
        strides.append(stride if size > 1 else 0)
        left, stride = left // size, stride * size
    return tuple(reversed(strides))
