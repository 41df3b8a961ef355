"""The kernels that combine many elements: reductions, softmax and normalisation."""

import math
from collections.abc import Collection
from typing import Literal

from reelgraph.gl.source import Define
from reelgraph.models.gl.kernels import THREADS, Builder, Operand, Value
from reelgraph.models.gl.tensors import View

Combination = Literal["sum", "max", "min"]
_COMBINATIONS = {"sum": ("(a + b)", 0.0), "max": ("max(a, b)", -math.inf), "min": ("min(a, b)", math.inf)}
_MOST_SERIAL_STEPS = 8192


def reduce(b: Builder, x: Value, axes: Collection[int], how: Combination = "sum") -> View:
    """Combine `x` along `axes`, which keep a size of one."""
    x = b.tensor(x)
    order = x.memory_order()
    gone, kept = [axis for axis in order if axis in axes], [axis for axis in order if axis not in axes]
    return reduce_leading(b, x.transpose(gone + kept), len(gone), how).untranspose(gone + kept)


def reduce_leading(b: Builder, x: Value, rank: int, how: Combination = "sum") -> View:
    """Combine `x` along its first `rank` axes, into a row-major tensor."""
    length, size = math.prod(x.shape[:rank]), math.prod(x.shape[rank:])
    lanes = _lanes(b, length, 1 if length <= 64 else length // 16)
    threads = max(THREADS, lanes)
    expression, start = _COMBINATIONS[how]
    return b.launch(
        "reduce",
        {"source": Operand(b.tensor(x), (rank, x.ndim - rank))},
        (1,) * rank + x.shape[rank:],
        {
            "LENGTH": length,
            "SIZE": size,
            "LANES": lanes,
            "THREADS": threads,
            "COMBINE(a, b)": expression,
            "START": start,
        },
        groups=-(-size // (4 * threads // lanes)),
        iterations=length // lanes + 16,
    )


def along_rows(b: Builder, shader: str, x: Value, axes: Collection[int], **defines: Define) -> View:
    """Run a shader that makes up to three passes over each row, a row being the elements along `axes`."""
    order = sorted(b.tensor(x).memory_order(), key=lambda axis: axis in axes)
    rows = b.tensor(x).transpose(order)
    length = math.prod(x.shape[axis] for axis in axes)
    count, quads = rows.size // max(length, 1), -(-length // 4)
    lanes = _lanes(b, quads, quads // 3)
    threads = max(THREADS, lanes)
    return b.launch(
        shader,
        {"source": Operand(rows, (x.ndim - len(axes), len(axes)))},
        rows.shape,
        {"LENGTH": length, "ROWS": count, "LANES": lanes, "THREADS": threads, **defines},
        groups=-(-count // (threads // lanes)),
        is_aligned=length % 4 == 0,
        iterations=3 * (quads // lanes + 16),
    ).untranspose(order)


def _lanes(b: Builder, steps: int, worthwhile: int) -> int:
    """Return how many threads share one reduction. Only its length counts, so batching changes no result."""
    wanted = max(
        min(worthwhile, THREADS) if b.target.use_shared_memory else 1, steps // _MOST_SERIAL_STEPS, 1
    )
    return 1 << (min(wanted, b.target.limits.group_invocations).bit_length() - 1)
