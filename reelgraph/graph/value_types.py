"""Turns the annotation on a port into something that `isinstance` can check."""

import numbers
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union

# As in type annotations, an int will do for a float. The abstract classes also admit NumPy's scalars.
_WIDER: dict[type, type] = {int: numbers.Integral, float: numbers.Real}


@dataclass(frozen=True)
class ValueType:
    """The classes that a port allows. Only the outermost type counts: `list[int]` allows any list."""

    classes: tuple[type, ...]
    name: str

    @classmethod
    def of(cls, annotation: Any) -> "ValueType":
        classes = _classes(annotation)
        name = " | ".join("None" if each is type(None) else each.__name__ for each in classes)
        return cls(tuple(_WIDER.get(each, each) for each in classes), name)

    def always_fits(self, wanted: "ValueType") -> bool:
        return all(issubclass(each, wanted.classes) for each in self.classes)

    def may_fit(self, wanted: "ValueType") -> bool:
        return any(issubclass(a, b) or issubclass(b, a) for a in self.classes for b in wanted.classes)


@dataclass(frozen=True)
class TypeCheck:
    """A type that the values of a stream or side packet must have, and who says so."""

    wanted: ValueType
    demand: str

    def __call__(self, value: object) -> None:
        if not isinstance(value, self.wanted.classes):
            found = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
            raise TypeError(f"{self.demand} must be {self.wanted.name}, not {found}")


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the alternatives of a union, or else the annotation alone."""
    is_union = typing.get_origin(annotation) in (Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _classes(annotation: Any) -> tuple[type, ...]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if len(members := union_members(annotation)) > 1:
        return tuple(each for member in members for each in _classes(member))
    if origin is Annotated:
        return _classes(arguments[0])
    if origin is Literal:
        return tuple(dict.fromkeys(map(type, arguments)))
    if annotation is None:
        return (type(None),)
    if typing.is_typeddict(annotation):
        return (dict,)
    outermost = origin or annotation
    is_checkable = isinstance(outermost, type) and not getattr(outermost, "_is_protocol", False)
    return (outermost,) if is_checkable and outermost is not Any else (object,)


ANY = ValueType.of(Any)
