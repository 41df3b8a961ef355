"""Timestamps: integers that order the packets of a stream, with special values at both ends."""

from typing import ClassVar, Final

UNSET: Final = -(2**63)
UNSTARTED: Final = UNSET + 1
PRESTREAM: Final = UNSET + 2
MIN: Final = UNSET + 3
DONE: Final = 2**63 - 1
ONE_OVER_POSTSTREAM: Final = DONE - 1
POSTSTREAM: Final = DONE - 2
MAX: Final = DONE - 3

_NAMES = {
    UNSET: "UNSET",
    UNSTARTED: "UNSTARTED",
    PRESTREAM: "PRESTREAM",
    MIN: "MIN",
    MAX: "MAX",
    POSTSTREAM: "POSTSTREAM",
    ONE_OVER_POSTSTREAM: "ONE_OVER_POSTSTREAM",
    DONE: "DONE",
}
_TICKS_PER_SECOND = 1_000_000


class Timestamp(int):
    """An `int` that prints the special values by name. Any integer serves as a timestamp.

    Ordinary timestamps run from MIN to MAX, and are microseconds wherever a calculator speaks of seconds.
    A packet at PRESTREAM or POSTSTREAM is alone on its stream: a header, or a summary.
    """

    UNSET: ClassVar[int] = UNSET
    UNSTARTED: ClassVar[int] = UNSTARTED
    PRESTREAM: ClassVar[int] = PRESTREAM
    MIN: ClassVar[int] = MIN
    MAX: ClassVar[int] = MAX
    POSTSTREAM: ClassVar[int] = POSTSTREAM
    ONE_OVER_POSTSTREAM: ClassVar[int] = ONE_OVER_POSTSTREAM
    DONE: ClassVar[int] = DONE

    @classmethod
    def from_seconds(cls, seconds: float) -> "Timestamp":
        """Return the nearest microsecond."""
        return cls(round(seconds * _TICKS_PER_SECOND))

    @property
    def seconds(self) -> float:
        return self / _TICKS_PER_SECOND

    def __repr__(self) -> str:
        return f"Timestamp.{_NAMES[self]}" if self in _NAMES else int.__repr__(self)


def bound_after(timestamp: int) -> int:
    """Return the lowest timestamp that may follow a packet at `timestamp` on its stream."""
    if timestamp >= MAX or timestamp == PRESTREAM:
        return ONE_OVER_POSTSTREAM
    return max(timestamp + 1, MIN)


def last_settled(bound: int) -> int:
    """Return the highest timestamp that `bound` rules out, or UNSTARTED if a stream has yet to begin."""
    if bound <= MIN or bound == POSTSTREAM:
        return UNSTARTED
    return min(bound - 1, MAX)


def shifted(timestamp: int, offset: int) -> int:
    """Add `offset` to an ordinary timestamp, stopping at MIN and MAX. Special ones stay as they are."""
    return min(max(timestamp + offset, MIN), MAX) if MIN <= timestamp <= MAX else timestamp


def output_bound_after(timestamp: int, offset: int) -> int:
    """Return the bound that a node with this offset promises once it has processed `timestamp`."""
    if timestamp == MAX:
        return POSTSTREAM if offset >= 0 else bound_after(MAX + offset)
    if timestamp == PRESTREAM:
        return MIN
    return shifted(bound_after(timestamp), offset)
