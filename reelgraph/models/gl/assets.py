"""What an engine's plans share: scratch buffers; and weights and programs, which go with their last plan."""

import hashlib
from collections.abc import Hashable, Sequence
from ctypes import c_uint
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from reelgraph.gl import Buffer, Context, Program
from reelgraph.gl.source import shader_source
from reelgraph.models.gl.codegen import write_accessors
from reelgraph.models.gl.kernels import Kernel, Known
from reelgraph.models.gl.onnx_file import OnnxFile

_SHADERS = Path(__file__).with_name("shaders")


class Assets:
    def __init__(self, context: Context, model: OnnxFile) -> None:
        self.context = context
        self._model = model
        self._weights: WeakValueDictionary[Hashable, Buffer] = WeakValueDictionary()
        self._programs: WeakValueDictionary[str, Program] = WeakValueDictionary()
        self._scratch: dict[int, tuple[c_uint, Buffer]] = {}

    def weight(self, values: Known) -> Buffer:
        """Return `values` on the GPU, as row-major float32, uploading them unless they are there."""
        key: Hashable
        if self._model.is_mapped(values):
            key = values.ctypes.data, values.shape, values.strides, values.dtype
        else:
            values = np.ascontiguousarray(values, np.float32)
            key = hashlib.blake2b(values.data).digest()
        if (buffer := self._weights.get(key)) is None:
            buffer = self.context.buffer(4 * values.size, pooled=False)
            self._weights[key] = buffer.write(np.ascontiguousarray(values, np.float32))
            self._model.release_pages()
        return buffer

    def scratch(self, number: int, size: int) -> c_uint:
        """Return the cell that names a scratch buffer of at least `size` floats.

        Plans run in turn, so they share these. One that grows is replaced, for the earlier plans too.
        """
        cell, buffer = self._scratch.get(number, (c_uint(), None))
        if buffer is None or buffer.nbytes < 4 * size:
            buffer = self.context.buffer(4 * size, pooled=False)
            cell.value, self._scratch[number] = buffer.name, (cell, buffer)
        return cell

    def free_scratch(self) -> None:
        self._scratch.clear()

    def program(self, kernel: Kernel, grid: Sequence[int]) -> Program:
        """Layers of one size have the same source, which is compiled once."""
        defines = {**kernel.defines, "GROUPS": kernel.groups, "GRID_X": grid[0], "GRID_Y": grid[1]}
        source = shader_source(_SHADERS / f"{kernel.shader}.glsl", defines, self.context.group.api)
        source = source.replace("#pragma accessors", write_accessors(kernel))
        if (program := self._programs.get(source)) is None:
            label = f"{kernel.shader}.glsl, for {kernel.node},"
            program = self._programs[source] = Program(self.context, source, label)
        return program
