"""Runs an ONNX model as compute shaders."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reelgraph.gl import Buffer, Context, GlError
from reelgraph.models.gl.assets import Assets
from reelgraph.models.gl.kernels import Target
from reelgraph.models.gl.onnx_file import OnnxFile
from reelgraph.models.gl.plan import Plan
from reelgraph.models.gl.tensors import Shape
from reelgraph.models.gl.tracing import Tracer
from reelgraph.runtime.errors import UsageError

Input = NDArray[Any] | Buffer
_MOST_PLANS = 16


class GlEngine:
    """A model in one context, which any thread may call. What it does not support raises `UsageError` here.

    An input is an array, or a float32 `Buffer` with its `shape` set, from any context of the share group,
    which is read in place. `constants` are inputs that are uploaded once and given in every run.
    `use_shared_memory` chooses the shaders meant for hardware, and is by default true just there.
    """

    def __init__(
        self,
        onnx_file: Path,
        context: Context,
        constants: Mapping[str, NDArray[Any]] | None = None,
        *,
        use_shared_memory: bool | None = None,
    ) -> None:
        self.context = context
        self._tracer = Tracer(OnnxFile(onnx_file))
        self._assets = Assets(context, self._tracer.model)
        if use_shared_memory is None:
            use_shared_memory = not context.group.device.is_software
        self._target = Target(context.limits, use_shared_memory)
        self._plans: dict[frozenset[tuple[str, Shape]], Plan] = {}
        self._is_open = True
        self._constants = {
            name: context.run(self._upload, values, pooled=False)
            for name, values in (constants or {}).items()
        }

    def __call__(self, inputs: Mapping[str, Input]) -> NDArray[np.float32]:
        """Return the model's first output, which is all that is read back."""
        return self.context.run(lambda: (scores := self._start(inputs)).read().reshape(scores.shape))

    def start(self, inputs: Mapping[str, Input]) -> Buffer:
        """Queue a run and return the buffer of its first output, without waiting for the GPU."""
        return self.context.run(self._start, inputs)

    def prepare(self, shapes: Mapping[str, Sequence[int]]) -> Plan:
        """Compile for these input shapes and upload the weights now, rather than in the first such run."""
        return self.context.run(self._plan, shapes)

    def close(self) -> None:
        """Delete the engine's buffers and programs."""
        with suppress(GlError):  # A context that has closed has taken them with it.
            self.context.run(self._close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, inputs: Mapping[str, Input]) -> Buffer:
        for name, value in inputs.items():
            if isinstance(value, Buffer) and value.nbytes < 4 * math.prod(value.shape):
                raise UsageError(f"input {name!r} has {value.nbytes} bytes, too few for {list(value.shape)}")
        plan = self._plan({name: value.shape for name, value in inputs.items()})
        given = {
            name: each if isinstance(each, Buffer) else self._upload(each) for name, each in inputs.items()
        }
        return plan.run(self._constants | given)

    def _plan(self, given: Mapping[str, Sequence[int]]) -> Plan:
        if not self._is_open:
            raise GlError("the engine is closed")
        shapes = {name: buffer.shape for name, buffer in self._constants.items()}
        shapes |= {name: tuple(map(int, shape)) for name, shape in given.items()}
        key = frozenset(shapes.items())
        if (plan := self._plans.pop(key, None)) is None:
            self._require_declared(shapes)
            plan = Plan(self._tracer.trace(shapes, self._target), self._assets)
        self._plans[key] = plan
        if len(self._plans) > _MOST_PLANS:
            del self._plans[next(iter(self._plans))]
        return plan

    def _require_declared(self, shapes: Mapping[str, Shape]) -> None:
        model = self._tracer.model
        if shapes.keys() != model.inputs.keys():
            raise UsageError(f"{model.path} takes the inputs {sorted(model.inputs)}, not {sorted(shapes)}")
        for name, shape in shapes.items():
            declared = model.inputs[name]
            if 0 in shape:
                raise UsageError(f"input {name!r} of {model.path} is empty: its shape is {list(shape)}")
            if declared is not None and (
                len(shape) != len(declared)
                or any(
                    isinstance(size, int) and size != got for size, got in zip(declared, shape, strict=True)
                )
            ):
                raise UsageError(f"input {name!r} of {model.path} must be {declared}, not {list(shape)}")

    def _upload(self, values: NDArray[Any], *, pooled: bool = True) -> Buffer:
        buffer = self.context.buffer(4 * values.size, pooled=pooled).write(np.asarray(values, np.float32))
        buffer.shape = values.shape
        return buffer

    def _close(self) -> None:
        self._is_open = False
        self._plans.clear()
        self._constants.clear()
        self.context.group.objects.collect()
