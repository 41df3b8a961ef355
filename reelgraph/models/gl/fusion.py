"""Merges element-wise kernels into the kernels that make their input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from reelgraph.models.gl.kernels import Kernel
from reelgraph.models.gl.tensors import Storage


def fuse(kernels: Sequence[Kernel], buffers_per_shader: int) -> list[Kernel]:
    """Where a map alone reads a result, each element once, let the result's maker do the map as it stores.

    The merged kernel takes the map's place in the order, where everything that either reads is ready.
    """
    readers = Counter(view.storage for kernel in kernels for view in kernel.reads)
    makers = {kernel.own.storage: place for place, kernel in enumerate(kernels) if kernel.own}
    fused = dict(enumerate(kernels))
    for place, kernel in enumerate(kernels):
        if kernel.shader != "map":
            continue
        candidates: list[Storage] = [view.storage for view in kernel.reads if view.storage in makers]
        for storage in sorted(candidates, key=makers.__getitem__, reverse=True):
            merged = _merged(kernels[makers[storage]], kernel) if readers[storage] == 1 else None
            if merged and len(merged.reads) < buffers_per_shader:
                del fused[makers[storage]]
                fused[place] = merged
                break
    return list(fused.values())


def _merged(maker: Kernel, mapper: Kernel) -> Kernel | None:
    (view,) = (view for view in mapper.reads if view.storage is maker.output.storage)
    order = view.memory_order()
    own = view.transpose(order)
    if not own.is_whole:
        return None
    return replace(
        maker, own=own, epilogue=mapper.epilogue.transpose(order), output=mapper.output.transpose(order)
    )
