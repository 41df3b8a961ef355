"""The fast decoder: it decodes only what the wanted frames depend on, and checks what comes out."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import chain, islice

import av

from reelgraph.mappers.container import Container
from reelgraph.mappers.decoder import Decoded
from reelgraph.mappers.errors import Doubt
from reelgraph.mappers.listing import Listing
from reelgraph.mappers.numbering import Numbering
from reelgraph.mappers.packets import PacketReader
from reelgraph.mappers.plan import HIDDEN, Run, cheapest_frames, plan_decode
from reelgraph.mappers.sequential import SequentialDecoder
from reelgraph.mappers.shortfall import shortfall
from reelgraph.runtime.cpu import spare_threads

# These read skip_frame for every packet. libdav1d reads it once, when it opens, and would lose wanted frames.
_CAN_SKIP = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}
# Not VP8, which on threads makes other pixels of a damaged frame, and flags nothing.
_CAN_THREAD = {"h264", "hevc", "vp9", "av1", "prores", "dnxhd"}
_USUAL_REORDER_DEPTH, _MAX_REORDER_DEPTH = 4, 16
# Threads cost CPU time and memory, and calls for a few frames are usually made many at once.
_MANY_FRAMES, _MOST_THREADS = 32, 8


class SparseDecoder:
    """A `Decoder` for well-formed files. It raises `Doubt` or an FFmpeg error for any other.

    Without `threads`, it takes the spare cores once it is asked for many frames at a time.
    """

    def __init__(self, container: Container, threads: int | None = None) -> None:
        self._container, self._threads = container, threads
        self.size = container.header_size
        self._is_size_sure = False
        self.warnings: list[str] = []
        self._reader = PacketReader(container)
        try:
            self._listing = Listing(container, self._reader)
            container.decoder.open()  # Only then does it say whether it reorders.
            self._survey_start()
            self._numbering = Numbering(self._listing, container)
            if shortfall(container, sum(self._listing.last) * self._listing.tick):
                raise Doubt("the file is cut short, so some of its packets may show nothing")
        except BaseException:
            self.close()
            raise

    def count(self, choose: object = None) -> int:
        return len(self._numbering) - 1

    def times(self) -> Sequence[float]:
        return self._numbering

    def cheapest(self, segments: Sequence[range], centres: Sequence[int]) -> list[int]:
        return cheapest_frames(self._numbering.frames, segments, centres)

    def frames(self, wanted: Sequence[int]) -> Iterator[Decoded]:
        wanted = wanted[: bisect_left(wanted, self.count())]
        is_wanted = bytearray(self.count() + 1)  # One more, for `HIDDEN`.
        for number in wanted:
            is_wanted[number] = True
        with self._decoding(len(wanted)) as container:
            for run in plan_decode(self._numbering.frames, wanted):
                yield from self._checked(container, run, is_wanted)

    def close(self) -> None:
        self._reader.close()

    def _decoding(self, wanted: int) -> AbstractContextManager[Container]:
        """Give the container whose decoder is to be used. Threads end with the read, so a fork is safe."""
        threads = self._threads or (spare_threads(_MOST_THREADS) if wanted >= _MANY_FRAMES else 1)
        if threads == 1 or self._container.codec not in _CAN_THREAD:
            return nullcontext(self._container)
        depth = max(self._numbering.gop(0).reorder_depth, _USUAL_REORDER_DEPTH)
        threaded = self._container.reopen(quick=True, threads=threads)
        threaded.decoder.reorder_depth = depth  # Its threads copy this as it opens, and see no later change.
        return closing(threaded)

    def _checked(self, container: Container, run: Run, is_wanted: bytearray) -> Iterator[Decoded]:
        first_sound = self._numbering.gop(run.first_gop).first_trailing if run.first_gop else 0
        due: set[int] = set()
        for frame in self._decode(container, run, is_wanted, first_sound, due):
            number = HIDDEN if frame.pts is None else frame.pts
            if number < first_sound:
                continue
            if number != min(due, default=None):
                raise Doubt("frames come out in another order than their timestamps say, or not at all")
            if frame.is_corrupt:
                raise Doubt("damage is concealed from earlier frames, which may have been skipped")
            due.remove(number)
            if is_wanted[number]:
                self._settle_size(frame)
                yield Decoded(number, self._numbering[number], frame)
        if due:
            raise Doubt("a packet showed no frame")

    def _decode(
        self, container: Container, run: Run, is_wanted: bytearray, first_sound: int, due: set[int]
    ) -> Iterator[av.VideoFrame]:
        """Yield the run's frames with their numbers for `pts`, noting in `due` those that must come out."""
        decoder, can_skip = container.decoder, container.codec in _CAN_SKIP
        if run.first_gop and can_skip and not container.has_begun:
            # The first packet may alone hold parameter sets, or name an encoder whose bugs need undoing.
            decoder.skip_frame = "ALL"
            decoder.decode(self._reader.first)
        container.has_begun = True
        gops = range(run.first_gop, run.last_gop + 1)
        # Loading a GOP may seek, which resets the decoder, so all of that comes first.
        depth = max(self._numbering.gop(number).reorder_depth for number in gops)
        decoder.flush_buffers()
        if self._container.codec == "h264":
            # Where the stream does not state this, the decoder learns it by dropping a frame.
            decoder.reorder_depth = min(max(decoder.reorder_depth, depth), _MAX_REORDER_DEPTH)
        for number in gops:
            gop = self._numbering.gop(number)
            packets = islice(self._listing.read(number), run.packets if number == run.last_gop else None)
            for packet, frame, disposable in zip(packets, gop.frames, gop.disposable, strict=False):
                skip = disposable and not is_wanted[frame]
                if can_skip:
                    decoder.skip_frame = "NONREF" if skip else "DEFAULT"
                elif skip:
                    continue
                if not skip and frame >= first_sound:
                    due.add(frame)
                packet.pts = frame
                for output in decoder.decode(packet):
                    if number and not can_skip and output.pts == gop.frames[0] and not output.key_frame:
                        raise Doubt("a keyframe needs other frames")
                    yield output
        yield from decoder.decode(None)

    def _settle_size(self, frame: av.VideoFrame) -> None:
        if not self._is_size_sure and (frame.width, frame.height) != self.size:
            with closing(SequentialDecoder(self._container)) as decoder:
                next(decoder.frames([0]))
                self.size = decoder.size
        self._is_size_sure = True

    def _survey_start(self) -> None:
        """Find which of the first packets show nothing, in a stream that was cut from a longer one."""
        listing, decoder = self._listing, self._container.decoder
        starts_well = self._reader.first.is_keyframe and listing.pictures[0].entry
        gops = range(min(1 if starts_well else 2, len(listing.shown)))
        numbers = [listing.load(gop) for gop in gops][-1]
        pts, pictures = listing.pts, listing.pictures
        # From a sound keyframe on, only the frames that are shown before it are in question.
        leading = [n for n in numbers if pictures[n].shown and pts[n] < pts[numbers[0]]]
        if starts_well and not leading:
            return
        stop = max(leading, default=numbers[0]) + 1 if pictures[numbers[0]].entry else numbers.stop
        stop += stop < numbers.stop and pictures[stop].second_field
        unshown, self._container.has_begun = set(range(stop)), True
        for number, packet in enumerate(islice(chain.from_iterable(map(listing.read, gops)), stop)):
            packet.pts = number
            unshown -= {frame.pts for frame in decoder.decode(packet)}
        unshown -= {frame.pts for frame in decoder.decode(None)}
        if pictures[numbers[0]].shown and numbers[0] in unshown:
            raise Doubt("the first keyframe shows nothing")
        for number in unshown:
            listing.hide(gops[-1] if number in numbers else 0, number)
