"""Lists a stream's GOPs, and reads the packets of any one of them."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import NamedTuple

from reelgraph.mappers.bitstream import Picture, describer
from reelgraph.mappers.container import Container, Packet
from reelgraph.mappers.errors import Doubt

MAX_GAP_SECONDS = 10.0
"""A longer jump in a transport stream's clock is a splice, not a pause, as the ffmpeg command has it."""

# The containers that keep one picture in a packet, and give it the same place and time after any seek.
_FORMATS = {"mov", "matroska", "mpegts", "flv", "avi", "mxf", "ivf"}
# An MP4 this small is read whole, which finds damage anywhere. A larger one is listed from its index.
_SMALL_PACKETS, _SMALL_BYTES = 1000, 32 << 20
_REMEMBERED_GOPS = 256
_KEYFRAME, _DISCARD = 1, 2  # AVIndexEntry.flags


class Coded(NamedTuple):
    """What is known of one packet without decoding it."""

    pts: int
    duration: int
    hidden: bool
    picture: Picture


@dataclass
class _Table:
    """One entry for each GOP."""

    positions: "array[int]" = field(default_factory=lambda: array("q"))
    timestamps: "array[int]" = field(default_factory=lambda: array("q"))
    packets: "array[int]" = field(default_factory=lambda: array("q"))
    shown: "array[int]" = field(default_factory=lambda: array("q"))

    def add(self, position: int | None, timestamp: int, packets: int, shown: int) -> None:
        if position is None or (self.positions and position <= self.positions[-1]):
            raise Doubt("keyframes cannot be told apart by their place in the file")
        self.positions.append(position)
        self.timestamps.append(timestamp)
        self.packets.append(packets)
        self.shown.append(shown)


class GopReader:
    """Random access to GOPs. Any method raises `Doubt` once the file differs from its listing."""

    def __init__(self, container: Container) -> None:
        decoder, size = container.decoder, container.source.size
        if container.format not in _FORMATS or (container.format == "avi" and decoder.has_b_frames):
            raise Doubt("the container does not say in which order frames are shown")
        if container.format == "mpegts" and size % 188 and size % 192:
            raise Doubt("the file ends within a packet")
        self._container = container
        self._spare: Container | None = None
        self._describe = describer(container.codec, decoder.extradata, decoder.codec.intra_only)
        self._known: dict[int, list[Coded]] = {}
        self._table = _Table()
        self._stream, self._next = container.packets(), 0
        first = next(self._stream, None)
        if first is None:
            raise Doubt("there are no packets")
        self.first_packet = first
        self._stream = chain([first], self._stream)
        is_small = container.stream.frames <= _SMALL_PACKETS and size <= _SMALL_BYTES
        if container.format == "mov" and container.stream.frames and not is_small:
            self._list_from_index()
        else:
            self._list_by_reading()
        self.shown = self._table.shown
        """How many packets of each GOP are not hidden."""

    def describe(self, number: int) -> list[Coded]:
        """Return what each of a GOP's packets holds, in decoding order."""
        if number not in self._known:
            coded = [self._inspect(packet) for packet in self.read(number)]
            if sum(not packet.hidden for packet in coded) != self._table.shown[number]:
                raise Doubt("the packets do not match the index")
            self._remember(number, coded)
        return self._known[number]

    def read(self, number: int) -> Iterator[Packet]:
        """Yield a GOP's packets. Only the latest such iterator may be used."""
        if number != self._next:
            self._move_to(number)
        self._next, missing = -1, self._table.packets[number]
        for packet in islice(self._stream, missing):
            missing -= 1
            if not missing:
                self._next = number + 1
            yield packet
        if missing:
            raise Doubt("the file ends before its index does")

    def close(self) -> None:
        if self._spare:
            self._spare.close()

    def _list_by_reading(self) -> None:
        latest = None
        longest_gap = (
            MAX_GAP_SECONDS / self._container.tick if self._container.format == "mpegts" else 1 << 63
        )
        for number, (position, coded) in enumerate(self._split(self._stream)):
            times = sorted(packet.pts for packet in coded if not packet.hidden)
            steps = pairwise(times if latest is None else [latest, *times])
            if not all(0 < later - earlier < longest_gap for earlier, later in steps):
                raise Doubt("timestamps repeat or jump")
            latest = times[-1] if times else latest
            self._table.add(position, coded[0].pts, len(coded), len(times))
            self._remember(number, coded)
        self._next = -1

    def _split(self, packets: Iterable[Packet]) -> Iterator[tuple[int | None, list[Coded]]]:
        position, coded = self.first_packet.pos, list[Coded]()
        for packet in packets:
            if packet.is_keyframe and coded:
                yield position, coded
                position, coded = packet.pos, []
            coded.append(self._inspect(packet))
        yield position, coded

    def _list_from_index(self) -> None:
        entries = self._container.stream.index_entries
        flags = bytes([entry.flags for entry in entries])
        keys = flags.replace(bytes([_KEYFRAME | _DISCARD]), bytes([_KEYFRAME]))
        # The index holds decoding times, but seeking goes by presentation times.
        delay = (self.first_packet.pts or 0) - entries[0].timestamp
        start = 0
        while start < len(flags):
            stop = keys.find(_KEYFRAME, start + 1) % (len(flags) + 1)
            shown = flags.count(0, start, stop) + (flags[start] == _KEYFRAME)
            self._table.add(entries[start].pos, entries[start].timestamp + delay, stop - start, shown)
            start = stop
        self.describe(0)
        # A file that was cut short has less than its index says, and a fragmented one may have more.
        self.describe(len(self._table.packets) - 1)
        if next(self._stream, None) is not None:
            raise Doubt("the index does not cover the file")

    def _inspect(self, packet: Packet) -> Coded:
        if packet.pts is None or packet.is_corrupt:
            raise Doubt("a packet is damaged or has no time")
        if packet.is_keyframe:
            _refuse_new_parameters(packet)
        return Coded(packet.pts, packet.duration or 0, packet.is_discard, self._describe(memoryview(packet)))

    def _remember(self, number: int, coded: list[Coded]) -> None:
        if number and not coded[0].picture.intra:
            raise Doubt("a keyframe needs other frames")
        if len(self._known) >= _REMEMBERED_GOPS:
            del self._known[next(iter(self._known))]
        self._known[number] = coded

    def _move_to(self, number: int) -> None:
        # Seeks can overshoot, so the keyframe is recognised by its place in the file, and we aim ever earlier.
        table, container = self._table, self._spare or self._container
        before_start = table.timestamps[0] - round(1 / container.tick)
        for timestamp in (table.timestamps[number], table.timestamps[max(number - 2, 0)], before_start):
            try:
                container.seek(timestamp)
            except PermissionError:  # FFmpeg's "-1" for a time that it cannot find.
                continue
            if self._skip_to(number, container.packets()):
                return
        self.close()
        self._spare = self._container.reopen()
        if not self._skip_to(number, self._spare.packets()):
            raise Doubt("a keyframe cannot be found again")

    def _skip_to(self, number: int, packets: Iterator[Packet]) -> bool:
        position = self._table.positions[number]
        for packet in packets:
            if number:
                _refuse_new_parameters(packet)
            if packet.pos is not None and packet.pos >= position:
                self._stream = chain([packet], packets)
                return packet.pos == position
        return False


def _refuse_new_parameters(packet: Packet) -> None:
    # The demuxer hands a change over once, and it may be with a packet that we never decode.
    if packet.has_sidedata("new_extradata"):
        raise Doubt("the codec's parameters change within the file")
