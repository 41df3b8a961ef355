"""Compiles ONNX models to compute shaders, and runs them in a GL context.

For each set of input shapes: `tracing` lowers the `operators` to `kernels` over `tensors`, `fusion` merges
them, `codegen` writes the functions through which the `shaders` reach memory, `memory` shares buffers out by
lifetime, and `plan` records the GL calls that every later run replays.
"""

from reelgraph.models.gl.engine import GlEngine

__all__ = ["GlEngine"]
