"""Decides which intermediate results share a buffer, and which dispatches must wait for earlier ones."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from reelgraph.models.gl.tensors import Storage


class Step(NamedTuple):
    reads: Collection[Storage]
    writes: Storage


def share_buffers(
    steps: Sequence[Step], outside: Collection[Storage]
) -> tuple[dict[Storage, int], list[int]]:
    """Return a buffer number for each storage written, other than those `outside`, and the buffers' sizes.

    Two storages share a buffer only if no step falls within the lives of both.
    """
    lives: dict[Storage, range] = {}
    for time, (reads, writes) in enumerate(steps):
        if writes not in outside:
            lives.setdefault(writes, range(time, time))
        for storage in (*reads, writes):
            if storage in lives:
                lives[storage] = range(lives[storage].start, time + 1)
    numbers: dict[Storage, int] = {}
    sizes: list[int] = []
    busy: list[set[int]] = []
    # The largest go first, so that no buffer has to grow, and the small fill the gaps between them.
    for storage in sorted(lives, key=lambda storage: -storage.size):
        free = [number for number, times in enumerate(busy) if times.isdisjoint(lives[storage])]
        if not free:
            free.append(len(sizes))
            sizes.append(storage.size)
            busy.append(set())
        numbers[storage] = free[-1]
        busy[free[-1]].update(lives[storage])
    return numbers, sizes


def place_barriers(uses: Sequence[tuple[Collection[Hashable], Hashable]]) -> list[bool]:
    """For each dispatch's (buffers read, buffer written), say whether a barrier must come before it.

    Dispatches with no barrier between them can overlap, so that small ones do not leave the GPU idle.
    """
    barriers = []
    read: set[Hashable] = set()
    written: set[Hashable] = set()
    for reads, writes in uses:
        barriers.append(writes in read or writes in written or not written.isdisjoint(reads))
        if barriers[-1]:
            read, written = set(), set()
        read.update(reads)
        written.add(writes)
    return barriers
