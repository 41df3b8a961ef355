"""The unit that flows through a graph."""

import operator
from dataclasses import dataclass, field
from typing import Any

from reelgraph.graph.timestamp import UNSET, Timestamp


@dataclass(frozen=True, slots=True)
class Packet:
    """A value at a timestamp. Every consumer gets the same object, so none may change the value."""

    value: Any
    timestamp: int = UNSET
    is_empty: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if type(self.timestamp) is not int:
            object.__setattr__(self, "timestamp", as_timestamp(self.timestamp))

    @classmethod
    def empty(cls, timestamp: int = UNSET) -> "Packet":
        """Return the packet that says "nothing up to and including `timestamp`". Its value is None."""
        return cls(None, timestamp, is_empty=True)

    def at(self, timestamp: int) -> "Packet":
        """Return the same value at another timestamp."""
        return Packet(self.value, timestamp, is_empty=self.is_empty)

    def __repr__(self) -> str:
        timestamp = Timestamp(self.timestamp)
        return f"Packet.empty({timestamp!r})" if self.is_empty else f"Packet({self.value!r}, {timestamp!r})"


def as_timestamp(number: Any) -> int:
    """Return any kind of integer, NumPy's included, as a plain `int`."""
    try:
        return operator.index(number)
    except TypeError:
        hint = "; Timestamp.from_seconds() converts seconds" if isinstance(number, float) else ""
        raise TypeError(f"a timestamp must be an integer, not {number!r}{hint}") from None
