"""What the decoders have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import av

from reelgraph.mappers.container import Container

Choose = Callable[[int], Sequence[int]]
"""Gives the wanted frames, from the number of frames."""


class Decoded(NamedTuple):
    number: int
    seconds: float
    frame: av.VideoFrame


class Decoder(Protocol):
    """Gives frames by number. Frame `i` is the `i`-th that a plain sequential decode shows."""

    size: tuple[int, int]
    """The stored width and height of frame 0; sure only once a frame has been given."""
    warnings: list[str]

    def count(self, choose: Choose | None = None) -> int:
        """Return the number of frames. `choose` tells which will be asked for next."""

    def times(self) -> Sequence[float]:
        """Return when each frame starts, and then when the last one ends, in seconds from the first."""

    def cheapest(self, segments: Sequence[range], centres: Sequence[int]) -> list[int]:
        """Return the frame of each segment that is quickest to decode."""

    def frames(self, wanted: Sequence[int]) -> Iterator[Decoded]:
        """Yield those of the wanted frames that exist. `wanted` rises, with no repeats."""


def shortfall(container: Container, seconds: float) -> list[str]:
    """Return a warning if the frames end well before the header says that they do."""
    promised = container.promised_seconds()
    if promised and promised - seconds > max(0.5, 5 * container.frame_seconds):
        return [f"the video ends at {seconds:.1f} s, but its header promises {promised:.1f} s"]
    return []
