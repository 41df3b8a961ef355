"""The compiler's decisions, which need no driver."""

import math

import numpy as np
import pytest

from reelgraph.gl import Limits
from reelgraph.models.gl.kernels import Target
from reelgraph.models.gl.matmul import SHARED_TILES, choose_tile
from reelgraph.models.gl.memory import Step, place_barriers, share_buffers
from reelgraph.models.gl.plan import fit_grid
from reelgraph.models.gl.tensors import NeedsCopyError, Storage, View


def addresses(view):
    return np.tensordot(view.address.strides, np.indices(view.shape), 1) + view.address.offset


def test_a_view_moves_as_numpy_does_and_copies_only_when_numpy_must():
    rng = np.random.default_rng(0)
    for _ in range(500):
        shape = rng.integers(1, 5, 4).tolist()
        order, step = rng.permutation(4).tolist(), int(rng.choice([1, 1, 2, -1]))
        array = np.arange(math.prod(shape)).reshape(shape).transpose(order)[:, ::step]
        view = View.new(shape).transpose(order).slice({1: range(shape[order[1]])[::step]})
        np.testing.assert_array_equal(addresses(view), array)
        cut = int(rng.integers(5))
        new = [math.prod(array.shape[:cut]), *rng.permutation(array.shape[cut:]).tolist()]
        if np.shares_memory(array, array.reshape(new)):
            np.testing.assert_array_equal(addresses(view.reshape(new)), array.reshape(new))
        else:
            with pytest.raises(NeedsCopyError):
                view.reshape(new)


def test_no_step_reads_what_was_overwritten_or_races_with_another():
    rng = np.random.default_rng(0)
    for _ in range(200):
        made, steps = [Storage(1)], []
        for _ in range(20):
            reads = [made[-min(len(made), back)] for back in rng.geometric(0.4, 2)]
            made.append(Storage(int(rng.integers(1, 100))))
            steps.append(Step(reads, made[-1]))
        numbers, sizes = share_buffers(steps, made[:1])
        assert len(sizes) < 15
        numbers[made[0]] = -1
        uses = [([numbers[each] for each in reads], numbers[writes]) for reads, writes in steps]
        held, running = {-1: made[0]}, []
        for step, (reads, writes), is_barrier in zip(steps, uses, place_barriers(uses), strict=True):
            held[writes] = step.writes
            assert sizes[writes] >= step.writes.size
            assert [held[number] for number in reads] == step.reads
            running = [] if is_barrier else running
            assert not any(writes in (*read, written) or written in reads for read, written in running)
            running.append((reads, writes))


def test_independent_dispatches_need_no_barrier():
    assert place_barriers([("x", "q"), ("x", "k"), ("qk", "s")]) == [False, False, True]


def test_a_grid_covers_its_groups_within_the_limit():
    for groups in range(1, 400):
        grid = fit_grid(groups, (5, 7, 65535))
        assert grid[0] <= 5 and grid[1] <= 7
        assert groups <= math.prod(grid) < groups + 35


def test_tiles_fit_the_least_of_drivers_and_fill_a_large_gpu():
    least, large = Target(Limits(), True), Target(Limits(group_invocations=1024), True)
    for tile in SHARED_TILES:
        assert 16 * tile.steps * (tile.height + tile.width) <= least.limits.shared_bytes
    assert choose_tile(least, 1, 4096, 4096).threads <= 128
    assert choose_tile(large, 1, 4096, 4096) == SHARED_TILES[0]
    for rows in (64, 400, 3200):
        assert choose_tile(large, 1, rows, 768).count(rows, 768) >= 64
