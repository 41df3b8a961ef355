"""Reads the values of Paddle's configs, and keeps a fault to the one mode that it is in."""

import ast
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any

from reelgraph.config.checking import AtLeast, ConfigError, join_keys, parse
from reelgraph.runtime.cpu import cpu_budget

Count = Annotated[int, AtLeast(1)]
Triple = tuple[float, float, float]
Keys = dict[str, Any]

_REQUIRED: Any = object()
_LONGEST_LITERAL = 1000


class Section:
    """A mapping at a dotted `key`, whose values are checked as they are asked for."""

    def __init__(self, values: Any, key: str = "") -> None:
        self.values: dict[str, Any] = parse(dict[str, Any], values, key)
        self.key = key

    def get(self, name: str, annotation: Any, default: Any = _REQUIRED) -> Any:
        if (value := self.values.get(name)) is not None:
            return parse(
                annotation, value if annotation is str else literal(value), join_keys(self.key, name)
            )
        if default is _REQUIRED:
            raise ConfigError(join_keys(self.key, name), "is missing")
        return default

    def section(self, name: str, default: Any = _REQUIRED) -> "Section":
        return Section(self.get(name, Mapping[str, Any], default), join_keys(self.key, name))

    def workers(self, name: str) -> int | None:
        """Theirs are threads, or counted for a large server. Ours are processes that each fill a core."""
        return min(self.get(name, Annotated[int, AtLeast(0)], 0), cpu_budget()) or None


def literal(value: Any) -> Any:
    """Their loaders read text such as "(0.08, 1.0)" as a Python literal. That runs nothing."""
    if isinstance(value, str) and len(value) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return ast.literal_eval(value)
    return value


def by_mode(reader_keys: Callable[[str], Keys]) -> Keys:
    """Return a `reader` section whose own keys are for "infer". A mode that cannot be followed says why.

    So a training step that we lack does not keep anyone from tagging, and yet is never skipped.
    """
    modes: dict[str, Keys] = {}
    for mode in ("infer", "train", "valid", "test"):
        try:
            modes[mode] = reader_keys(mode) | {"unsupported": None}
        except ConfigError as error:
            modes[mode] = {"unsupported": f'the config cannot be followed in "{mode}" mode: {error}'}
    return modes.pop("infer") | modes
