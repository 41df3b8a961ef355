"""The fast decoder: it decodes only what the wanted frames depend on, and checks what comes out."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import av
import numpy as np

from reelgraph.mappers.container import Container
from reelgraph.mappers.decoder import Decoded, shortfall
from reelgraph.mappers.errors import Doubt
from reelgraph.mappers.packets import Coded, GopReader
from reelgraph.mappers.plan import HIDDEN, FrameIndex, Gop, Run, cheapest_frames, plan_decode

# These read skip_frame for every packet. libdav1d reads it once, when it opens, and would lose wanted frames.
_CAN_SKIP = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}


class SparseDecoder:
    """A `Decoder` for well-formed files. It raises `Doubt` or an FFmpeg error for any other."""

    def __init__(self, container: Container) -> None:
        self.container = container
        self.size = container.header_size
        self._decoder = container.decoder
        self._gops = GopReader(container)
        self._unshown: set[int] = set()
        shown = list(self._gops.shown)
        self._survey_start(shown)
        self._index = FrameIndex([0, *accumulate(shown)], self._gop)
        if not self.count():
            raise Doubt("no packet shows a frame")
        self._zero = self._shown_packets(self._index.gop_of(0))[0].pts
        last = self._shown_packets(self._index.gop_of(self.count() - 1))[-1]
        self._end = self._seconds(last.pts) + (last.duration * container.tick or container.frame_seconds)
        self.warnings = shortfall(container, self._end)

    def count(self, choose: object = None) -> int:
        return self._index.first_frames[-1]

    def times(self) -> Sequence[float]:
        gops = range(len(self._gops.shown))
        starts = (self._seconds(packet.pts) for number in gops for packet in self._shown_packets(number))
        times = np.append(np.fromiter(starts, np.float64), self._end)
        if (np.diff(times) <= 0).any():
            raise Doubt("timestamps repeat or go back")
        return list(times.tolist())

    def cheapest(self, segments: Sequence[range], centres: Sequence[int]) -> list[int]:
        return cheapest_frames(self._index, segments, centres)

    def frames(self, wanted: Sequence[int]) -> Iterator[Decoded]:
        wanted_set = set(wanted)
        for run in plan_decode(self._index, [i for i in wanted if i < self.count()]):
            first_sound = self._gop(run.first_gop).first_trailing if run.first_gop else 0
            due: dict[int, float] = {}
            latest = HIDDEN
            for frame in self._decode(run, wanted_set, first_sound, due):
                number = HIDDEN if frame.pts is None else frame.pts
                if number < first_sound:
                    continue
                if number <= latest or number not in due:
                    raise Doubt("frames come out in another order than their timestamps say")
                self._check(frame)
                latest, seconds = number, due.pop(number)
                if due and min(due) < number:
                    raise Doubt("a packet showed no frame")
                if number in wanted_set:
                    yield Decoded(number, seconds, frame)
            if due:
                raise Doubt("a packet showed no frame")

    def close(self) -> None:
        self._gops.close()

    def _decode(
        self, run: Run, wanted: set[int], first_sound: int, due: dict[int, float]
    ) -> Iterator[av.VideoFrame]:
        """Yield the run's frames with their numbers for `pts`, noting in `due` those that must come out."""
        decoder, can_skip = self._decoder, self.container.codec in _CAN_SKIP
        if run.first_gop and can_skip and not decoder.is_open:
            # The first packet may alone hold parameter sets, or name an encoder whose bugs need undoing.
            decoder.skip_frame = "ALL"
            decoder.decode(self._gops.first_packet)
        # Describing a GOP may seek, which resets the decoder, so all of that comes first.
        gops = [(n, self._gop(n), self._gops.describe(n)) for n in range(run.first_gop, run.last_gop + 1)]
        decoder.flush_buffers()
        for number, gop, coded in gops:
            count = run.packets if number == run.last_gop else len(coded)
            for i, packet in zip(range(count), self._gops.read(number), strict=False):
                frame = gop.frames[i]
                skip = gop.disposable[i] and frame not in wanted
                if can_skip:
                    decoder.skip_frame = "NONREF" if skip else "DEFAULT"
                if not skip and frame >= first_sound:
                    due[frame] = self._seconds(coded[i].pts)
                packet.pts = frame
                for output in decoder.decode(packet):
                    if number and i == 0 and output.pts == frame != HIDDEN and not output.key_frame:
                        raise Doubt("a keyframe needs other frames")
                    yield output
        yield from decoder.decode(None)

    def _check(self, frame: av.VideoFrame) -> None:
        if frame.is_corrupt:
            raise Doubt("damage is concealed from earlier frames, which may have been skipped")
        if (frame.width, frame.height) != self.size:
            raise Doubt("the frame size changes, or is not the header's")
        if frame.interlaced_frame and self.container.codec == "h264":
            raise Doubt("a packet may be one field of a frame")

    def _gop(self, number: int) -> Gop:
        coded = self._gops.describe(number)
        first = self._index.first_frames[number]
        shown = self._shown_packets(number)
        numbers = {packet.pts: first + rank for rank, packet in enumerate(shown)}
        if len(numbers) != len(shown):
            raise Doubt("timestamps repeat")
        # Muxers that were given no presentation times write decoding times in their place.
        may_reorder = self._decoder.has_b_frames or any(packet.picture.reordered for packet in coded)
        ordered = not may_reorder or coded != sorted(coded)
        top_layer = max(packet.picture.layer for packet in coded)
        return Gop(
            frames=[HIDDEN if packet.hidden else numbers.get(packet.pts, HIDDEN) for packet in coded],
            disposable=[ordered and p.picture.disposable and p.picture.layer == top_layer for p in coded],
            first_trailing=first + sum(packet.pts < coded[0].pts for packet in shown),
            entry=coded[0].picture.entry,
            ordered=ordered,
        )

    def _shown_packets(self, number: int) -> list[Coded]:
        return sorted(p for p in self._gops.describe(number) if not p.hidden and p.pts not in self._unshown)

    def _seconds(self, pts: int) -> float:
        return (pts - self._zero) * self.container.tick

    def _survey_start(self, shown: list[int]) -> None:
        """Find which of the first packets show nothing, in a stream that was cut from a longer one."""
        coded = self._gops.describe(0)
        starts_well = self._gops.first_packet.is_keyframe and coded[0].picture.entry
        if starts_well and all(packet.hidden or packet.pts >= coded[0].pts for packet in coded):
            return
        numbers = range(min(1 if starts_well else 2, len(shown)))
        self._unshown = {p.pts for number in numbers for p in self._gops.describe(number)}
        for packet in [*(packet for number in numbers for packet in self._gops.read(number)), None]:
            self._unshown -= {frame.pts for frame in self._decoder.decode(packet)}
        for number in numbers:
            shown[number] = len(self._shown_packets(number))
        if not shown[numbers[-1]]:
            raise Doubt("the first keyframe shows nothing")
