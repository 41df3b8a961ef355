"""The memory that a value holds, for queues that are bounded in bytes."""

from collections import deque
from collections.abc import Iterable
from types import ModuleType

_SCALARS = frozenset({int, float, bool, type(None)})
_SCALAR_BYTES = 32
# Deep enough for any sample, yet a stray reference does not lead through the whole program.
_MAX_DEPTH = 8


def size_of(value: object) -> int:
    """Estimate a value's bytes from the arrays (`nbytes`), bytes and text in it, each counted once."""
    if type(value) in _SCALARS:
        return _SCALAR_BYTES
    return _total((value,), set(), _MAX_DEPTH)


def _total(values: Iterable[object], seen: set[int], depth: int) -> int:
    total = 0
    for value in values:
        if type(value) in _SCALARS:
            total += _SCALAR_BYTES
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, (str, bytes, bytearray)):
                total += len(value)
            elif isinstance(nbytes := _attribute(value, "nbytes"), int):
                total += nbytes
            elif depth:
                total += _total(_members(value), seen, depth - 1)
    return total


def _members(value: object) -> tuple[object, ...]:
    """Return a snapshot of what a value refers to, since another thread may be changing it."""
    if isinstance(value, (tuple, list, set, frozenset, deque)):
        return tuple(value)
    if isinstance(value, dict):
        return tuple(value.values())
    if callable(value) or isinstance(value, ModuleType):
        return ()
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    return (*_members(_attribute(value, "__dict__") or {}), *(_attribute(value, name) for name in slots))


def _attribute(value: object, name: str) -> object:
    try:
        return getattr(value, name, None)
    except Exception:  # Dictionaries that offer their keys as attributes often raise KeyError.
        return None
