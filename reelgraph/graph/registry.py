"""The names that a node's `calculator` key can take: calculators, functions and subgraphs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from reelgraph.config.registry import Registry
from reelgraph.graph.calculator import Calculator
from reelgraph.graph.functions import calculator_from_function
from reelgraph.runtime.errors import UsageError

Part = TypeVar("Part", bound=Callable[..., Any])
Subgraph = Callable[..., Mapping[str, Any] | str]

# Subgraphs share the table, so that one name cannot mean two things.
CALCULATORS: Registry[type[Calculator] | Subgraph] = Registry("calculator")


@overload
def register_calculator(part: Part, *, name: str | None = None) -> Part: ...
@overload
def register_calculator(part: str | None = None, *, name: str | None = None) -> Callable[[Part], Part]: ...
def register_calculator(part: Any = None, *, name: str | None = None) -> Any:
    """Register a `Calculator` subclass or a typed function, under `name` or its own, and return it as it is.

    See `calculator_from_function` for how a function's signature becomes a contract.
    """
    if part is None or isinstance(part, str):
        return lambda decorated: register_calculator(decorated, name=name or part)
    if inspect.isfunction(part):
        CALCULATORS.register(calculator_from_function(part), name=name)
    elif isinstance(part, type) and issubclass(part, Calculator):
        CALCULATORS.register(part, name=name)
    else:
        raise UsageError(f"register_calculator takes a function or a subclass of Calculator, not {part!r}")
    return part


@overload
def register_subgraph(part: Part) -> Part: ...
@overload
def register_subgraph(part: str, config: Mapping[str, Any] | str) -> None: ...
@overload
def register_subgraph(part: str) -> Callable[[Part], Part]: ...
def register_subgraph(part: Any, config: Mapping[str, Any] | str | None = None) -> Any:
    """Let nodes use a whole graph as their calculator.

    Call it with a name and a config, or decorate a function that takes the node's options as keyword
    arguments and returns a config.
    """
    if config is None:
        return CALCULATORS.register(part)
    CALCULATORS.register(lambda: config, name=part)
    return None
