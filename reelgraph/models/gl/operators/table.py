"""The table of operators. A function's signature says what it supports, so a model is checked as it loads.

After the builder come the node's inputs, in order, and its attributes, by name. An input that is not
annotated `Value` must be known from the weights and shapes alone. A `Literal` lists the values supported.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin

import numpy as np

from reelgraph.models.gl.kernels import Known, Value

Numbers = Known | Sequence[int]
"""An input, which older opsets have as an attribute of the same name."""
Lowering = TypeVar("Lowering", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    lower: Callable[..., Any]
    is_lazy: bool = False
    """Whether its result is a formula over its inputs, rather than the work of a kernel."""
    gives_integers: bool = False
    """Whether it is right for integers, which are held as floats."""

    def problems(self, inputs: Sequence[tuple[str, bool]], attributes: Mapping[str, Any]) -> Iterator[str]:
        """Say what is unsupported in a node with these attributes and (input name, whether it is known)."""
        parameters = dict(list(inspect.signature(self.lower).parameters.items())[1:])
        positional = [each for each in parameters.values() if each.kind != each.KEYWORD_ONLY]
        if positional[-1].kind == inspect.Parameter.VAR_POSITIONAL:
            positional += positional[-1:] * len(inputs)
        if len(inputs) > len(positional):
            yield f"{len(inputs)} inputs"
        for (name, is_known), parameter in zip(inputs, positional, strict=False):
            if name and not is_known and parameter.annotation not in (Value, Value | None):
                yield f"{parameter.name} computed from the input's values"
        for name, value in attributes.items():
            allowed = parameters[name].annotation if name in parameters else Literal[()]
            if get_origin(allowed) is Literal and value not in get_args(allowed):
                yield f"{name}={value!r}"


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, is_lazy: bool = False, gives_integers: bool = False
) -> Callable[[Lowering], Lowering]:
    def register(lower: Lowering) -> Lowering:
        OPERATORS.update(dict.fromkeys(names, Operator(lower, is_lazy, gives_integers)))
        return lower

    return register


def integers(numbers: Numbers | None) -> list[int]:
    return [] if numbers is None else [int(number) for number in np.ravel(numbers)]


def axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"there is no axis {axis} among {ndim}")
    return axis % ndim
