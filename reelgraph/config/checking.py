"""Checks plain YAML data against type annotations, so that a dataclass or a signature is the schema."""

import dataclasses
import inspect
import math
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Union

from reelgraph.config.registry import Registry
from reelgraph.runtime.errors import UsageError, suggest

_KINDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "null",
    **dict.fromkeys([list, tuple, Sequence], "a list"),
    **dict.fromkeys([dict, Mapping], "a mapping"),
}
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class ConfigError(UsageError):
    """A fault in the value at one dotted key. `problem` continues the sentence "config key 'a.b' ..."."""

    def __init__(self, key: str, problem: str, origin: str = "") -> None:
        super().__init__(key, problem, origin)
        self.key, self.problem, self.origin = key, problem, origin

    def __str__(self) -> str:
        subject = f"config key {self.key!r}" if self.key else "the config"
        return f"{self.origin}{': ' if self.origin else ''}{subject} {self.problem}"

    def under(self, section: str) -> "ConfigError":
        """Return the same fault, for data that stands at `section` of a larger config."""
        problem = self.problem
        if problem.startswith("is unknown; did you mean"):
            problem = problem.replace("mean '", f"mean '{section}.", 1)
        return ConfigError(join_keys(section, self.key), problem, self.origin)


@dataclasses.dataclass(frozen=True)
class AtLeast:
    """In `Annotated[int, AtLeast(1)]`, the lowest value allowed."""

    low: float

    def __call__(self, value: float, key: str) -> None:
        if value < self.low:
            raise ConfigError(key, f"is {value}, but must be at least {self.low}")


@dataclasses.dataclass(frozen=True)
class AtMost:
    """In `Annotated[int, AtMost(9)]`, the highest value allowed."""

    high: float

    def __call__(self, value: float, key: str) -> None:
        if value > self.high:
            raise ConfigError(key, f"is {value}, but must be at most {self.high}")


def join_keys(parent: str, child: object) -> str:
    """Return the dotted key of `child` within `parent`; either may be empty."""
    return ".".join(part for part in (parent, str(child)) if part)


def parse(annotation: Any, value: Any, key: str = "") -> Any:
    """Return `value` as the annotated type, building dataclasses from mappings, or raise `ConfigError`.

    The extras of an `Annotated` type are further checks: a `Registry` that must hold the value, or a
    callable of the value and its key. Types that YAML cannot spell are taken on trust.
    """
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if not _has_kind(annotation, value):
        raise ConfigError(key, _mismatch(annotation, value))
    if origin is Annotated:
        value = parse(arguments[0], value, key)
        for rule in arguments[1:] if value is not None else ():
            _apply(rule, value, key)
        return value
    if origin in (Union, types.UnionType):
        return parse(next(choice for choice in arguments if _has_kind(choice, value)), value, key)
    if origin is Literal and value not in arguments:
        raise ConfigError(key, f"cannot be {value!r}; {suggest(str(value), map(str, arguments))}")
    if origin in (list, tuple, Sequence):
        fixed = origin is tuple and arguments[-1] is not Ellipsis
        if fixed and len(value) != len(arguments):
            raise ConfigError(key, f"has {len(value)} items, but needs {len(arguments)}")
        items = [parse(arguments[i if fixed else 0], item, join_keys(key, i)) for i, item in enumerate(value)]
        return tuple(items) if origin is tuple else items
    if origin in (dict, Mapping):
        return {name: parse(arguments[1], item, join_keys(key, name)) for name, item in value.items()}
    if _is_record(annotation) and isinstance(value, Mapping):
        return annotation(**parse_arguments(annotation, value, key))
    return float(value) if annotation is float else value


def parse_arguments(
    target: Callable[..., Any], given: Mapping[str, Any], key: str = "", *, partial: bool = False
) -> dict[str, Any]:
    """Check keyword arguments against the signature of a function or class. `partial` allows gaps."""
    parameters = inspect.signature(target, eval_str=True).parameters.values()
    named = {parameter.name: parameter for parameter in parameters if parameter.kind in _NAMED}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        refuse_unknown_keys(given, named, key)
    for name, parameter in named.items():
        if not partial and name not in given and parameter.default is parameter.empty:
            raise ConfigError(join_keys(key, name), "is missing")
    return {
        name: parse(named[name].annotation, value, join_keys(key, name)) if name in named else value
        for name, value in given.items()
    }


def refuse_unknown_keys(given: Iterable[Any], valid: Iterable[str], key: str = "") -> None:
    """Raise `ConfigError` for the first of the given names that is not valid, with the nearest that is."""
    valid = list(valid)
    for name in given:
        if name not in valid:
            hint = suggest(str(name), valid, prefix=f"{key}." if key else "")
            raise ConfigError(join_keys(key, name), f"is unknown; {hint}")


def _apply(rule: Any, value: Any, key: str) -> None:
    if isinstance(rule, Registry):
        if value not in rule:
            hint = suggest(value, (name for name, _ in rule))
            raise ConfigError(key, f"names the unknown {rule.name} {value!r}; {hint}")
    elif callable(rule):
        rule(value, key)


def _is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def _kinds(annotation: Any) -> list[Any]:
    """Return the outermost types that the annotation allows."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _kinds(arguments[0])
    if origin in (Union, types.UnionType):
        return [kind for choice in arguments for kind in _kinds(choice)]
    if origin is Literal:
        return [type(choice) for choice in arguments]
    return [origin or annotation]


def _has_kind(annotation: Any, value: Any) -> bool:
    def fits(kind: Any) -> bool:
        if _is_record(kind):
            return isinstance(value, (Mapping, kind))
        if kind in (int, float):
            return isinstance(value, (int, kind)) and not isinstance(value, bool) and not math.isnan(value)
        if kind in (list, tuple, Sequence):
            return isinstance(value, Sequence) and not isinstance(value, str)
        return kind not in _KINDS or isinstance(value, Mapping if kind is dict else kind)

    return any(map(fits, _kinds(annotation)))


def _mismatch(annotation: Any, value: Any) -> str:
    kinds = _kinds(annotation)
    wanted = " or ".join(dict.fromkeys(_KINDS.get(kind, "a mapping") for kind in kinds))
    hint = "; put it in quotes" if str in kinds and isinstance(value, (int, float)) else ""
    return f"must be {wanted}, not {'null' if value is None else reprlib.repr(value)}{hint}"
