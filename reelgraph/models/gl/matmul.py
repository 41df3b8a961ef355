"""Matrix products: which tile suits a size, and the kernel that computes one."""

import math
from dataclasses import dataclass

from reelgraph.gl.source import Define
from reelgraph.models.gl.kernels import Builder, Operand, Target
from reelgraph.models.gl.tensors import View


@dataclass(frozen=True)
class Tile:
    """A work group of `down` by `across` threads, each of which holds `rows` by `quads` vec4s of the result.

    The group takes `4 * steps` terms of the sums at a time. Every tile adds them in the same order, so the
    choice of tile, and with it the size of a batch, changes no result.
    """

    down: int
    across: int
    rows: int
    quads: int
    steps: int
    efficiency: float
    """The share of the best tile's rate that it is expected to reach, from its loads per multiplication."""

    @property
    def threads(self) -> int:
        return self.down * self.across

    @property
    def height(self) -> int:
        return self.down * self.rows

    @property
    def width(self) -> int:
        return 4 * self.across * self.quads

    def count(self, m: int, n: int) -> int:
        return -(-m // self.height) * -(-n // self.width)


# None needs over 16 KiB of shared memory, which every driver has.
SHARED_TILES = (
    Tile(16, 16, 8, 2, steps=4, efficiency=1.0),
    Tile(16, 8, 8, 2, steps=4, efficiency=0.9),
    Tile(16, 8, 4, 2, steps=4, efficiency=0.7),
    Tile(16, 8, 2, 1, steps=8, efficiency=0.35),
    Tile(16, 8, 1, 1, steps=16, efficiency=0.2),
)
DIRECT_TILES = (
    Tile(1, 8, 8, 2, steps=1, efficiency=1.0),
    Tile(2, 4, 4, 1, steps=1, efficiency=0.5),
    Tile(1, 8, 1, 1, steps=1, efficiency=0.25),
)
# About how many work groups a large GPU runs side by side. Fewer than this take no less time.
_GROUPS_AT_ONCE = 96


def choose_tile(target: Target, batch: int, m: int, n: int) -> Tile:
    tiles, at_once = (SHARED_TILES, _GROUPS_AT_ONCE) if target.use_shared_memory else (DIRECT_TILES, 1)

    def cost(tile: Tile) -> float:
        return max(batch * tile.count(m, n), at_once) * tile.height * tile.width / tile.efficiency

    return min((tile for tile in tiles if tile.threads <= target.limits.group_invocations), key=cost)


def multiply(b: Builder, left: Operand, right: Operand, *, batch_inside: bool = False) -> View:
    """Return `left(batch, m, k) @ right(batch, k, n)` as `[batch, m, n]`, or `[m, batch, n]`."""
    (batch, m, k), (_, depth, n) = _extents(left), _extents(right)
    if k != depth:
        raise ValueError(f"rows of {k} cannot be multiplied by columns of {depth}")
    tile = choose_tile(b.target, batch, m, n)
    defines: dict[str, Define] = {
        "M": m,
        "N": n,
        "K": k,
        "BATCH_STRIDE": n if batch_inside else m * n,
        "ROW_STRIDE": batch * n if batch_inside else n,
        "USE_SHARED_MEMORY": b.target.use_shared_memory,
        "THREADS": tile.threads,
        "DOWN": tile.down,
        "ACROSS": tile.across,
        "ROWS": tile.rows,
        "QUADS": tile.quads,
        "STEPS": tile.steps,
        "EACH_ROW(code)": _unrolled("r", tile.rows),
        "EACH_QUAD(code)": _unrolled("q", tile.quads),
        "EACH_STEP(code)": _unrolled("s", tile.steps),
        "EACH_LEFT_FETCH(code)": _unrolled("f", tile.height * tile.steps // tile.threads),
        "EACH_RIGHT_FETCH(code)": _unrolled("f", tile.width * tile.steps // tile.threads),
    }
    return b.launch(
        "matmul",
        {"left": left, "right": right},
        (m, batch, n) if batch_inside else (batch, m, n),
        defines,
        groups=batch * tile.count(m, n),
        is_aligned=n % 4 == 0,
        iterations=-(-k // (4 * tile.steps)),
    )


def _extents(operand: Operand) -> list[int]:
    sizes = iter(operand.tensor.shape)
    return [math.prod(next(sizes) for _ in range(rank)) for rank in operand.ranks]


def _unrolled(index: str, count: int) -> str:
    # An array stays in registers only if every index is a constant, and no driver promises to unroll a loop.
    return " ".join(f"{{ const int {index} = {value}; code }}" for value in range(count))
