"""Kernels, each one dispatch, and the builder through which operators ask for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reelgraph.gl import Limits
from reelgraph.gl.source import Define, glsl_literal
from reelgraph.models.gl.tensors import Formula, NeedsCopyError, Tensor, View

Known = NDArray[Any]
"""A value that follows from the weights and the inputs' shapes alone."""
Value = Tensor | Known

THREADS = 128
"""The size of a work group, where nothing calls for another. Every driver allows it."""
_DEEPEST_FORMULA = 32


@dataclass(frozen=True)
class Target:
    """What to compile for. Software renderers are many times slower with shared memory than without."""

    limits: Limits
    use_shared_memory: bool


class Operand(NamedTuple):
    """A tensor that a shader reads as `name(i, ..., j)`, each index running over `ranks` axes in turn.

    That gives the elements `j` to `j + 3`. `j` is a multiple of four, and past its end the last repeats.
    """

    tensor: Tensor
    ranks: tuple[int, ...]


@dataclass(eq=False)
class Kernel:
    """A shader that hands its results to `store(i, value, count)`, up to four at a time.

    `store` evaluates `epilogue`, in which the view `own` stands for `value`, and writes to `output`. All
    three have one shape, of which `i` is a row-major index: a multiple of four, if `is_aligned`.
    """

    shader: str
    node: str
    groups: int
    output: View
    epilogue: Tensor
    own: View | None = None
    operands: Mapping[str, Operand] = field(default_factory=dict)
    defines: Mapping[str, Define] = field(default_factory=dict)
    is_aligned: bool = True
    iterations: int = 0
    """How many loop iterations one invocation makes, at most."""

    @property
    def reads(self) -> list[View]:
        operands = [view for operand in self.operands.values() for view in operand.tensor.views]
        return operands + [view for view in self.epilogue.views if view != self.own]


class Builder:
    """Collects the kernels of one model at one set of input shapes."""

    def __init__(self, target: Target, opset: int) -> None:
        self.target, self.opset = target, opset
        self.kernels: list[Kernel] = []
        self.node = ""

    def tensor(self, x: Value) -> Tensor:
        if isinstance(x, Tensor):
            return x
        # What was broadcast on the CPU is uploaded at its true size.
        compact = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
        return View.new(compact.shape, compact).broadcast(x.shape)

    def apply(self, template: str, *operands: Value | float) -> Tensor:
        """Return an element-wise formula, to be evaluated by whichever kernel needs it."""
        values = [each if isinstance(each, Tensor) else np.asarray(each) for each in operands]
        shape = np.broadcast_shapes(*(value.shape for value in values))
        terms: list[Tensor | str] = []
        for value in values:
            if not isinstance(value, Tensor) and value.size == 1 and any(map(_is_spread, values)):
                terms.append(f"vec4({glsl_literal(float(value.item()))})")
            else:
                # Broadcasting a formula would evaluate each of its elements many times.
                is_costly = isinstance(value, Formula) and (
                    value.size < math.prod(shape) or value.depth >= _DEEPEST_FORMULA
                )
                terms.append((self.stored(value) if is_costly else self.tensor(value)).broadcast(shape))
        while (
            len((formula := Formula(shape, template, tuple(terms))).views)
            >= self.target.limits.buffers_per_shader
        ):
            widest = max(
                (term for term in terms if isinstance(term, Tensor)), key=lambda term: len(term.views)
            )
            stored = self.stored(widest)
            terms = [stored if term is widest else term for term in terms]
        return formula

    def stored(self, x: Value) -> View:
        """Return `x` as plain memory, computing it now if it is not."""
        x = self.tensor(x)
        if isinstance(x, View) and not x.guards:
            return x
        return self.copy(x, self.allocate(x.shape, x.memory_order()))

    def reshape(self, x: Value, shape: Sequence[int]) -> Tensor:
        x = self.tensor(x)
        if math.prod(shape) != x.size:
            raise ValueError(f"{list(x.shape)} cannot be reshaped to {list(shape)}")
        try:
            return x.reshape(shape) if x.size else View.new(shape)
        except NeedsCopyError:
            return self.copy(x, View.new(x.shape)).reshape(shape)

    def allocate(self, shape: Sequence[int], order: Sequence[int]) -> View:
        return View.new([shape[axis] for axis in order]).untranspose(order)

    def copy(self, x: Value, into: View) -> View:
        order = into.memory_order()
        groups = -(-into.size // (4 * THREADS))
        formula, defines = self.tensor(x).transpose(order), {"THREADS": THREADS, "SIZE": into.size}
        if into.size:
            self.kernels.append(
                Kernel("map", self.node, groups, into.transpose(order), formula, defines=defines)
            )
        return into

    def launch(
        self,
        shader: str,
        operands: Mapping[str, Operand],
        shape: Sequence[int],
        defines: Mapping[str, Define],
        *,
        groups: int,
        is_aligned: bool = True,
        iterations: int = 0,
    ) -> View:
        """Add a kernel, and return the new tensor that it fills."""
        if not all(operand.tensor.size for operand in operands.values()):
            raise ValueError("its input is empty")
        result = View.new(shape)
        self.kernels.append(
            Kernel(
                shader, self.node, groups, result, result, result, operands, defines, is_aligned, iterations
            )
        )
        return result


def _is_spread(value: Value) -> bool:
    return isinstance(value, Tensor) or value.size != 1
