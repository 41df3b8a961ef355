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
        return make_packet(None, timestamp, True)

    def at(self, timestamp: int) -> "Packet":
        """Return the same value at another timestamp."""
        return make_packet(self.value, timestamp, self.is_empty)

    def __repr__(self) -> str:
        timestamp = Timestamp(self.timestamp)
        return f"Packet.empty({timestamp!r})" if self.is_empty else f"Packet({self.value!r}, {timestamp!r})"


class _Draft:
    __slots__ = ("is_empty", "timestamp", "value")


def make_packet(value: Any, timestamp: int, is_empty: bool) -> Packet:
    """Return a packet in a third of the constructor's time, which would be a quarter of a whole hop."""
    # A frozen class pays a call for each field that it sets. A draft with the same slots does not.
    packet: Any = _Draft()
    packet.value = value
    packet.timestamp = timestamp if type(timestamp) is int else as_timestamp(timestamp)
    packet.is_empty = is_empty
    packet.__class__ = Packet
    return packet  # type: ignore[no-any-return]


def as_timestamp(number: Any) -> int:
    """Return any kind of integer, NumPy's included, as a plain `int`."""
    try:
        return operator.index(number)
    except TypeError:
        hint = "; Timestamp.from_seconds() converts seconds" if isinstance(number, float) else ""
        raise TypeError(f"a timestamp must be an integer, not {number!r}{hint}") from None
